"""Puts a report together, from ordinary sweeps, comparisons or both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pipeline.analysis import Analysis, analyse
from pipeline.compare.summary import Comparison
from pipeline.report.document import Document, Section
from pipeline.report.provenance import provenance
from pipeline.report.sweep.sections import sweep_sections
from pipeline.report.verdict.sections import verdict_sections
from pipeline.text import count, listing
from pipeline.tracking import Run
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
        _title(results.runs),
        _subtitle(results),
        results.warnings,
        _joined(parts),
        lambda: provenance(analyse(results.runs), ids),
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


def _title(runs: Sequence[Run]) -> str:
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
    return " ".join(sentences)


def _runs_missing(sweep: StoredSweep) -> str:
    held = count(len(sweep.runs), "run")
    if sweep.planned is not None:
        held = f"{len(sweep.runs):,} of its {count(sweep.planned, 'run')}"
    return (
        f"Runs are missing: the sweep {sweep.id} has not finished, and holds {held}.\n"
        f"What follows rests on those alone. This command trains the rest:\n  {sweep.command}"
    )
