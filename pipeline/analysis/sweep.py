"""The analysis of some stored runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pipeline.analysis.groups import Group, Splits, arrange, groups_of
from pipeline.analysis.settings import Setting
from pipeline.errors import PipelineError
from pipeline.tracking import Run


class BestRun(NamedTuple):
    """The best seed of a group's best setting."""

    run: Run
    setting: Setting
    group: Group


@dataclass(frozen=True, eq=False)
class Analysis:
    """`parts` has one entry for each data set."""

    parts: list[Group | Splits]

    @property
    def groups(self) -> list[Group]:
        return [group for part in self.parts for group in groups_of(part)]

    @property
    def runs(self) -> list[Run]:
        """The runs that count: each setting and seed once."""
        return [run for part in self.parts for run in part.runs]

    def best_runs(self) -> list[BestRun]:
        """One for each set of runs that can be ranked together. Test error has no say."""
        return [
            BestRun(top.best_run(group.criterion), top, group)
            for group in self.groups
            for top, *_ in group.rankings
            if top.finished
        ]


def analyse(runs: Sequence[Run]) -> Analysis:
    if not runs:
        raise PipelineError("There are no runs to report. Run a sweep, or widen the filter.")
    return Analysis(arrange(runs))
