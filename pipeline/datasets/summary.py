"""Say what was read, and how its rows were split."""

from pathlib import Path

import numpy as np

from pipeline.datasets.content import Content
from pipeline.datasets.spec import DataSpec, IntArray
from pipeline.datasets.targets import suits_logarithm
from pipeline.datasets.wording import first_few, places
from pipeline.paths import data_file
from pipeline.text import count


def summary(content: Content, spec: DataSpec, rest: IntArray, test: IntArray) -> str:
    rows = content.rows
    inputs = count(len(rows.inputs), "input")
    if categorical := len(content.choice.categorical):
        inputs += f" ({categorical} categorical)"
    target = f"target{'s' if rows.targets[1:] else ''} {first_few(rows.targets)}"
    details = [] if spec.target else ["the last column"]
    if classes := rows.labels.get(rows.targets[0]):
        details.append(count(len(classes), "class"))
    if spec.transform == "log":
        details.append("trained as its logarithm")
    if details:
        target += f" ({', '.join(details)})"

    kept, held = content.splitter.take(rest).hold_out(spec.validation, spec.validation_seed)
    parts = f"{len(kept):,} training" + (f", {len(held):,} validation" if len(held) else "")
    return "; ".join(
        [
            f"{spec.name}: {count(len(rest) + len(test), 'row')}, {inputs}, {target}",
            f"{parts} and {count(len(test), 'test row')} ({_how_split(content, spec, rest, test)})",
            *content.changes,
        ]
    )


def split_notes(
    content: Content, spec: DataSpec, rest: IntArray, test: IntArray
) -> tuple[str, ...]:
    rows, splitter, choice = content.rows, content.splitter, content.choice
    notes = []
    if spec.test:
        train, other = content.tables
        shared = {"also stand": rows.copies()}
        if choice.group:
            shared[f"have a {choice.group} that also stands"] = splitter.units
        for how, units in shared.items():
            if len(twins := test[np.isin(units[test], units[rest])]):
                notes.append(
                    f"Warning: {len(twins):,} of {count(len(test), 'test row')} {how} in "
                    f"{train.label} ({other.label}, {places(other.unit, rows.lines[twins])}), "
                    "so the test errors may look better than they are."
                )
    elif splitter.times is not None and splitter.times[test].min() < splitter.times[rest].max():
        notes.append(
            f"The groups of {choice.group} overlap in {choice.time}, so some training rows are "
            "later than some test rows. Without data.group, all test rows are the latest."
        )
    quantities = [name for name in rows.targets if name not in rows.labels]
    is_skewed = [suits_logarithm(rows.values[name][rest]) for name in quantities]
    if spec.transform == "none" and is_skewed and all(is_skewed):
        notes.append(
            f"{first_few(quantities)} is positive with a long tail, so a few rows dominate the "
            "training. data.transform=log trains on its logarithm."
        )
    return tuple(notes)


def _how_split(content: Content, spec: DataSpec, rest: IntArray, test: IntArray) -> str:
    splitter, group, time = content.splitter, content.choice.group, content.choice.time
    units = splitter.units[rest if spec.test else np.r_[rest, test]]
    # Sorting is much quicker than `np.unique`, which hashes.
    different, ways = 1 + int(np.count_nonzero(np.diff(np.sort(units)))), []
    if group:
        ways.append(f"whole groups of {group}, of {different:,}")
    if time:
        ways.append(f"the latest to start by {time}" if group else f"the latest by {time}")
    elif splitter.classes is not None:
        ways.append("stratified by class")
    if not group and not time and (copies := len(units) - different):
        ways.append(f"{count(copies, 'repeated row')} kept on one side with the original")
    if spec.test:
        origin = f"from {Path(data_file(spec.test)).name}"
        return f"{origin}; validation: {', '.join(ways)}" if ways and spec.validation else origin
    return "; ".join(ways if time else [*ways, f"split seed {spec.split_seed}"])
