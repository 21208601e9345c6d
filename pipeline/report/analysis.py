"""From stored runs to what can be said about them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.errors import PipelineError, count
from pipeline.report.cautions import cautions
from pipeline.report.findings import findings
from pipeline.report.groups import METRIC_NAMES, Group, Splits, arrange
from pipeline.report.settings import assignments
from pipeline.report.wording import listing
from pipeline.tracking.run import Run


@dataclass(frozen=True, eq=False)
class Analysis:
    """`parts` has one entry for each data set; `findings` and `cautions` are by part's name."""

    sweeps: tuple[str, ...]
    commands: dict[str, str]  # by sweep id
    parts: list[Group | Splits]
    findings: dict[str, list[str]]
    cautions: dict[str, list[str]]

    @property
    def groups(self) -> list[Group]:
        """The runs of each data hash."""
        nested = ([p] if isinstance(p, Group) else p.groups.values() for p in self.parts)
        return [group for groups in nested for group in groups]

    @property
    def runs(self) -> list[Run]:
        """The runs that count: each setting and seed once."""
        return [run for part in self.parts for run in part.runs]

    def best_run(self) -> tuple[Run, str]:
        """The best seed of the best setting, and a phrase that says how it was chosen."""
        candidates = [
            (group, top, top.best_run(group.criterion))
            for group in self.groups
            for top, *_ in group.rankings
            if top.finished
        ]
        if not candidates:
            raise PipelineError(
                "Every run diverged, so there is no model. Train again with a lower optimizer.lr."
            )
        group, _, run = candidates[0]
        if len(candidates) > 1 or len(self.groups) > 1:
            cause = "are on different data sets or splits"
            if len(self.groups) == 1:
                cause = f"differ in {listing(group.apart)} and have no validation rows"
            choices = "".join(
                f"\n  --run {run.id}  {group.name} {assignments(top.params, group.apart)}".rstrip()
                for group, top, run in candidates
            )
            raise PipelineError(
                f"These runs {cause}, so none is best overall. Choose one with --run ID. "
                f"The best of each:{choices}"
            )
        criterion = METRIC_NAMES[group.criterion]
        if len(group.runs) == 1:
            return run, "the only run"
        if len(group.settings) == 1 or all(len(s.runs) == 1 for s in group.settings):
            return run, f"the lowest {criterion} of {len(group.runs)} runs"
        return (
            run,
            f"the best seed of the best of {count(len(group.settings), 'setting')}, by {criterion}",
        )


def analyse(runs: Sequence[Run], sweeps: Sequence[str] = ()) -> Analysis:
    """`sweeps` are the ids being reported; there are none when a filter found the runs."""
    if not runs:
        raise PipelineError("There are no runs to report. Run a sweep, or widen the filter.")
    parts = arrange(runs)
    return Analysis(
        tuple(sweeps),
        {sweep: command for run in runs for sweep, command in run.sweeps.items()},
        parts,
        {part.name: findings(part) for part in parts},
        {part.name: cautions(part) for part in parts},
    )
