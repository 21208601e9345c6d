"""The sections that close a report: its data, settings, versions and commands."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from pipeline.analysis import Analysis, Group, Splits
from pipeline.analysis.groups import groups_of
from pipeline.analysis.settings import in_order, short, versions
from pipeline.grouping import grouped
from pipeline.passwords import redact
from pipeline.report.document import Section
from pipeline.report.table import Table
from pipeline.text import count
from pipeline.tracking import Run


def provenance(analysis: Analysis, sweeps: Sequence[str]) -> list[Section]:
    """`sweeps` are the ids that are reported. There are none if a filter chose the runs."""
    runs = analysis.runs
    return [
        Section("Data", paragraphs=[text for part in analysis.parts for text in _data(part)]),
        Section("Settings", tables=_settings(runs)),
        Section("Versions", paragraphs=[_versions(runs)]),
        Section(
            "To reproduce",
            commands_label="Run this in the same folder, with the same data:",
            commands=_commands(runs, sweeps),
        ),
    ]


def _data(part: Group | Splits) -> list[str]:
    first = groups_of(part)[0]
    data = first.data
    identity = f"Hash of the data and its split: {first.runs[0].tags['data.hash']}."
    if isinstance(part, Splits):
        identity = f"Split in {len(part.groups)} ways."
    summary = _contents(first.runs[0]).rstrip(".")
    # Runs of format 1 list their inputs only if the user named them.
    inputs = first.runs[0].params.get("data.features", "").removeprefix("[").removesuffix("]")
    columns = f" Input columns: {inputs.replace(',', ', ')}." if inputs else ""
    return [f"{part.name}: {summary}.{columns} {identity}", *data["notes"]]


def _contents(run: Run) -> str:
    """Runs of formats 1 and 2 have only a `summary`, which starts with the table's name."""
    if "contents" in run.data:
        return str(run.data["contents"])
    named: str = run.data["summary"]
    return re.sub(r"^.*?: (?=[\d,]+ rows?, )", "", named)


def _values(mappings: Iterable[dict[str, str]]) -> dict[str, str]:
    """Each key, with all the values that it takes."""
    seen = defaultdict(set)
    for mapping in mappings:
        for key, value in mapping.items():
            seen[key].add(value)
    return {key: _joined(in_order(seen[key])) for key in sorted(seen)}


def _joined(values: list[str]) -> str:
    if len(values) > 3 and values[0].isdecimal():
        first = int(values[0])
        if values == [str(first + step) for step in range(len(values))]:
            return f"{values[0]} to {values[-1]}"
    if len(values) > 24:
        return f"{count(len(values), 'value')} from {values[0]} to {values[-1]}"
    return ", ".join(values)


def _settings(runs: Sequence[Run]) -> list[Table]:
    by_optimizer = []
    for name, same in grouped(runs, lambda run: run.params["optimizer"]).items():
        values = _values(run.params for run in same).items()
        pairs = (f"{short(key)} = {text}" for key, text in values if key.startswith("optimizer."))
        by_optimizer.append([name, "; ".join(pairs)])
    shared = [
        [key, text]
        for key, text in _values(run.params for run in runs).items()
        if not key.startswith(("optimizer", "data.features")) and text not in ("null", "[]")
    ]
    return [
        Table(
            "optimizers",
            "The values that each optimizer ran at.",
            ["optimizer", "settings"],
            by_optimizer,
            2,
        ),
        Table("configuration", "All other keys that are set.", ["key", "values"], shared, 2),
    ]


def _versions(runs: Sequence[Run]) -> str:
    return "; ".join(f"{name} {text}" for name, text in _values(map(versions, runs)).items())


def _commands(runs: Sequence[Run], sweeps: Sequence[str]) -> list[str]:
    """The reported sweeps' commands. For a filter, that of the sweep that trained each run."""
    commands = {id_: command for run in runs for id_, command in run.sweeps.items()}
    ids = sweeps or sorted({min(run.sweeps) for run in runs if run.sweeps})
    return list(dict.fromkeys(redact(commands[id_]) for id_ in ids if id_ in commands))
