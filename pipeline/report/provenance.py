"""The sections that close a report: its data, settings, versions and commands."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from pipeline.errors import count, redact
from pipeline.report.analysis import Analysis
from pipeline.report.groups import Group, Splits
from pipeline.report.page import Section
from pipeline.report.settings import grouped, in_order, short, versions
from pipeline.report.table import Table
from pipeline.tracking.run import Run


def provenance(analysis: Analysis) -> list[Section]:
    runs = analysis.runs
    return [
        Section("Data", paragraphs=[text for part in analysis.parts for text in _data(part)]),
        Section("Settings", tables=_settings(runs)),
        Section("Versions", paragraphs=[_versions(runs)]),
        Section("To reproduce", commands=_commands(analysis)),
    ]


def _data(part: Group | Splits) -> list[str]:
    first = part if isinstance(part, Group) else next(iter(part.groups.values()))
    data = first.data
    identity = f"Hash of the data and its split: {first.runs[0].tags['data.hash']}."
    if isinstance(part, Splits):
        identity = f"Split in {len(part.groups)} ways."
    summary = data["summary"].removeprefix(f"{first.runs[0].params['data']}: ").rstrip(".")
    return [f"{part.name}: {summary}. {identity}", *data["notes"]]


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
    own = []
    for name, same in grouped(runs, lambda run: run.params["optimizer"]).items():
        values = _values(run.params for run in same).items()
        pairs = (f"{short(key)} = {text}" for key, text in values if key.startswith("optimizer."))
        own.append([name, "; ".join(pairs)])
    shared = [
        [key, text]
        for key, text in _values(run.params for run in runs).items()
        if not key.startswith("optimizer") and text not in ("null", "[]")
    ]
    return [
        Table(
            "optimizers",
            "The values that each optimizer ran at.",
            ["optimizer", "settings"],
            own,
            2,
        ),
        Table("configuration", "All other keys that are set.", ["key", "values"], shared, 2),
    ]


def _versions(runs: Sequence[Run]) -> str:
    return "; ".join(f"{name} {text}" for name, text in _values(map(versions, runs)).items())


def _commands(analysis: Analysis) -> list[str]:
    """The reported sweeps' commands; for a filter, that of the sweep that trained each run."""
    commands = analysis.commands
    ids = analysis.sweeps or sorted({min(run.sweeps) for run in analysis.runs if run.sweeps})
    return list(dict.fromkeys(redact(commands[id_]) for id_ in ids if id_ in commands))
