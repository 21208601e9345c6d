"""Which settings are drawn, under what name and with what pen."""

from dataclasses import dataclass
from functools import cached_property

from pipeline.network import Array
from pipeline.report.drawing import MOST_OVERLAID, Pen, pen
from pipeline.report.groups import METRIC_NAMES, Group
from pipeline.report.settings import Setting


@dataclass(frozen=True, eq=False)
class Series:
    label: str
    setting: Setting
    pen: Pen

    @cached_property
    def histories(self) -> list[dict[str, Array]]:
        return [run.history() for run in self.setting.runs]

    @property
    def label_with_losses(self) -> str:
        lost, runs = self.setting.diverged, len(self.setting.runs)
        if not lost:
            return self.label
        return f"{self.label}, {f'{lost} of {runs} ' * (runs > 1)}diverged"


def series_of(group: Group) -> list[Series]:
    """Every setting if there are few, else each optimizer's best; best first."""
    settings = group.best
    if _draws_all(group):
        settings = [setting for ranking in group.rankings for setting in ranking]
    name = group.label if _draws_all(group) else group.contender
    return [
        Series(name(setting), setting, look)
        for setting, look in zip(
            settings, pens(group, [s.optimizer for s in settings]), strict=True
        )
    ]


def pens(group: Group, optimizers: list[str]) -> list[Pen]:
    """A pen for each entry. An optimizer has one colour in all figures, unless it is alone."""
    names = sorted({*group.optimizers, *optimizers})
    if len(names) > MOST_OVERLAID:
        return [pen(0)] * len(optimizers)  # each has a panel or a row to itself
    if len(names) == 1:
        return [pen(index) for index in range(len(optimizers))]
    repeats = len(set(optimizers)) < len(optimizers)
    return [pen(names.index(name), i if repeats else None) for i, name in enumerate(optimizers)]


def which(group: Group) -> str:
    """The sentence that a caption owes its reader when settings were chosen."""
    if _draws_all(group) or not group.tuned:
        return ""
    return f" Each optimizer is at its best setting by {METRIC_NAMES[group.criterion]}."


def _draws_all(group: Group) -> bool:
    return len(group.settings) <= MOST_OVERLAID
