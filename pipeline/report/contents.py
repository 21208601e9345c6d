"""Puts a report together, from ordinary sweeps, comparisons or both.

It closes with the data, equations, settings, versions and commands that the results came from.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from pipeline.analysis import Analysis, Group, Splits, analyse
from pipeline.analysis.groups import groups_of
from pipeline.analysis.settings import in_order, short, versions
from pipeline.compare.summary import Comparison
from pipeline.grouping import grouped
from pipeline.optimizers import RULES
from pipeline.optimizers.catalogue import describe, key_to
from pipeline.passwords import redact
from pipeline.paths import ARTICLES_TABLE
from pipeline.report.document import Document, Section
from pipeline.report.sweep.sections import sweep_sections
from pipeline.report.table import Table
from pipeline.report.verdict.sections import verdict_sections
from pipeline.text import count, listing, shell_command
from pipeline.tracking import Run
from pipeline.tracking.run import DOCSTRING_TAG
from pipeline.tracking.sweeps import StoredSweep


@dataclass(frozen=True)
class Results:
    """What is reported. `analysis` covers the runs that belong to no comparison, if any do.

    `sweeps` is empty if a filter chose the runs.
    """

    analysis: Analysis | None
    comparisons: Sequence[Comparison] = ()
    sweeps: Sequence[StoredSweep] = ()

    @property
    def runs(self) -> list[Run]:
        finals = [run for comparison in self.comparisons for run in comparison.runs]
        return [*finals, *(self.analysis.runs if self.analysis else ())]

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before any result."""
        if self.sweeps:
            return [_runs_missing(sweep) for sweep in self.sweeps if not sweep.is_complete]
        ids = {id_ for run in self.runs for id_ in run.sweeps if run.origin(id_).is_comparison}
        return [
            f"The filter took final runs of the comparison {id_}. Single runs do not decide it: "
            f"`report {id_}` gives its verdict."
            for id_ in sorted(ids)
        ]


def make_document(results: Results) -> Document:
    parts = {
        f"Comparison {comparison.id}": verdict_sections(comparison)
        for comparison in results.comparisons
    }
    if results.analysis:
        parts["Sweep"] = sweep_sections(results.analysis)
    ids = [sweep.id for sweep in results.sweeps]
    return Document(
        title_of(results.runs),
        _subtitle(results),
        results.warnings,
        _joined(parts),
        lambda: _closing_sections(analyse(results.runs), ids),
        shell_command(["report", *(ids or ["--filter", "FILTER"])]),
        results.comparisons[0].stored_page if len(ids) == 1 and results.comparisons else None,
    )


def _joined(parts: dict[str, list[Section]]) -> list[Section]:
    """Where there are several parts, each section says to which it belongs."""
    if len(parts) == 1:
        return next(iter(parts.values()))
    return [
        replace(section.prefixed(number, name.split()[0]), title=f"{name}: {section.title}")
        for number, (name, sections) in enumerate(parts.items(), start=1)
        for section in sections
    ]


def title_of(runs: Sequence[Run]) -> str:
    optimizers = sorted({run.params["optimizer"] for run in runs})
    entrants = listing(optimizers) if len(optimizers) <= 4 else count(len(optimizers), "optimizer")
    return f"{entrants} on {listing(dict.fromkeys(run.params['data'] for run in runs), 4)}"


def _subtitle(results: Results) -> str:
    sentences = [f"Comparison {comparison.id}." for comparison in results.comparisons]
    if results.analysis:
        ids = [sweep.id for sweep in results.sweeps if not sweep.is_comparison]
        noun = "sweep" if len(ids) == 1 else "sweeps"
        source = f"from {noun} {listing(ids)}" if ids else "chosen by a filter"
        sentences.append(f"{count(len(results.analysis.runs), 'run')} {source}.")
    if any(run.params.get("data.train") == ARTICLES_TABLE for run in results.runs):
        sentences.append(
            "The rows of soil are a stand-in for the articles' own: real topsoil from another "
            "region, so the numbers differ from theirs."
        )
    return " ".join(sentences)


def _runs_missing(sweep: StoredSweep) -> str:
    held = count(len(sweep.runs), "run")
    if sweep.planned is not None:
        held = f"{len(sweep.runs):,} of its {count(sweep.planned, 'run')}"
    return (
        f"Runs are missing: the sweep {sweep.id} has not finished, and holds {held}.\n"
        f"What follows rests on those alone. This command trains the rest:\n  {sweep.command}"
    )


def _closing_sections(analysis: Analysis, sweeps: Sequence[str]) -> list[Section]:
    """`sweeps` are the ids that are reported. There are none if a filter chose the runs."""
    runs = analysis.runs
    return [
        Section("Data", paragraphs=[text for part in analysis.parts for text in _data(part)]),
        *_equations(runs),
        Section("Settings", tables=_settings(runs)),
        Section("Versions", paragraphs=[_versions(runs)]),
        Section(
            "To reproduce",
            commands_label="Run this in the same folder, with the same data:",
            commands=_commands(runs, sweeps),
        ),
    ]


def _equations(runs: Sequence[Run]) -> list[Section]:
    """Those of the built-in rules, and the docstrings of plug-ins."""
    sections: dict[tuple[str, str], Section] = {}
    of_built_in_rules = ""
    for run in runs:
        name = run.params["optimizer"]
        if (name, rule := run.params.get("optimizer.function", name)) in sections:
            continue
        if rule in RULES:
            about = describe(rule)
            texts = [f"{about.summary}. Paper: {about.paper} ({about.source})."]
            equations = "\n".join(about.equations)
            of_built_in_rules += equations
        elif equations := run.tags.get(DOCSTRING_TAG, ""):
            texts = []
        else:
            continue
        sections[name, rule] = Section(
            name, paragraphs=texts, commands=[equations], is_subsection=True
        )
    key = [key_to(of_built_in_rules)] if of_built_in_rules else []
    return [Section("Equations", paragraphs=key), *sections.values()] if sections else []


def _data(part: Group | Splits) -> list[str]:
    first = groups_of(part)[0]
    data = first.data
    identity = f"Hash of the data and its split: {first.runs[0].tags['data.hash']}."
    if isinstance(part, Splits):
        identity = f"Split in {len(part.groups)} ways."
    summary = _contents(first.runs[0]).rstrip(".")
    # Runs of format 1 list their inputs only if the user named them.
    inputs = first.runs[0].params.get("data.features", "").removeprefix("[").removesuffix("]")
    columns = f" Inputs: {inputs.replace(',', ', ')}." if inputs else ""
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
    return {key: _summarised(in_order(seen[key])) for key in sorted(seen)}


def _summarised(values: list[str]) -> str:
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
