"""The runs that may be compared with each other, and the choice among their settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pipeline.analysis.settings import (
    LOSS_SCALE_KEYS,
    LR,
    Setting,
    assignments,
    settings_of,
    swept_keys,
)
from pipeline.errors import PipelineError
from pipeline.grouping import grouped
from pipeline.tasks import Task
from pipeline.tracking import Run

SPLIT_SEED = "data.split_seed"


class Group:
    """The runs on one split of one data set."""

    def __init__(self, name: str, runs: Sequence[Run]) -> None:
        self.name = name
        self.data: dict[str, Any] = runs[0].data
        self.settings = settings_of(runs)
        self.runs = [run for setting in self.settings for run in setting.runs]
        self.repeats = len({run.id for run in runs}) - len(self.runs)
        self.swept = swept_keys([setting.params for setting in self.settings])
        self.optimizers = grouped(self.settings, lambda setting: setting.optimizer)
        self.task = runs[0].task
        self.has_validation = bool(self.data["rows"]["validation"])
        self.has_test_rows = runs[0].has_test_rows
        # What settings are ranked on.
        self.criterion = self.task.validation_error if self.has_validation else self.task.final_loss
        # The keys that give the training loss more than one scale here.
        self.scale_keys = [
            key for key in LOSS_SCALE_KEYS if len({s.params.get(key) for s in self.settings}) > 1
        ]
        # The keys between whose values the criterion cannot choose.
        self.unranked_keys = [] if self.has_validation else self.scale_keys

    @cached_property
    def rankings(self) -> list[list[Setting]]:
        """Settings, best first: one list for each scale that the criterion is measured on."""
        scales = grouped(self.settings, lambda setting: setting.pick(self.unranked_keys))
        return [sorted(same, key=lambda s: s.rank(self.criterion)) for same in scales.values()]

    @property
    def ranked(self) -> list[Setting]:
        return [setting for ranking in self.rankings for setting in ranking]

    @property
    def chosen(self) -> Setting | None:
        """The setting that ranks first of all, if there are several and they can be ranked."""
        has_choice = len(self.rankings) == 1 and len(self.settings) > 1
        return self.ranked[0] if has_choice and self.ranked[0].finished else None

    def members(self, setting: Setting) -> list[Run]:
        """The runs that a setting's model averages. Earlier versions picked one seed instead."""
        if any(run.is_of_earlier_format for run in setting.runs):
            return setting.ranked_runs(self.criterion)[:1]
        return setting.finished

    @cached_property
    def offered(self) -> list[Run]:
        """The members of the model on offer. There are none unless there is one such model."""
        has_model = len(self.rankings) == 1 and self.ranked[0].finished
        return self.members(self.ranked[0]) if has_model else []

    @cached_property
    def best(self) -> list[Setting]:
        """Each optimizer's best setting in each ranking, best first."""
        return [
            settings[0]
            for ranking in self.rankings
            for settings in grouped(ranking, lambda setting: setting.optimizer).values()
        ]

    @property
    def finished_best(self) -> list[Setting]:
        return [setting for setting in self.best if setting.finished]

    @property
    def tuned(self) -> bool:
        """Whether any optimizer had several settings to choose from."""
        return len(self.best) < len(self.settings) and bool(self.finished_best)

    @property
    def columns(self) -> list[str]:
        """The keys that tell settings apart, and the learning rate in any case."""
        has_lr = any(LR in setting.params for setting in self.settings)
        return [LR, *self.swept] if has_lr and LR not in self.swept else self.swept

    def baseline(self, name: str, key: str | None = None) -> float | None:
        """A baseline's test metric: by default, the task's error."""
        return self.data["baselines"][name].get(key or self.task.error.key)

    def contender(self, setting: Setting) -> str:
        """The shortest name that tells a best setting from the other best ones."""
        keys = [key for key in self.swept if key in ("model", *self.unranked_keys)]
        return named(setting, keys if self.unranked_keys else [])

    def label(self, setting: Setting) -> str:
        return named(setting, self.swept)


def named(setting: Setting, keys: Sequence[str]) -> str:
    detail = assignments(setting.params, keys)
    return f"{setting.optimizer} ({detail})" if detail else setting.optimizer


@dataclass(frozen=True, eq=False)
class Splits:
    """One table, split in several ways. Only each split's means are ever brought together."""

    name: str
    groups: dict[str, Group]  # by split seed

    @cached_property
    def settings(self) -> list[list[Setting]]:
        """Each setting, as it ran on each split."""
        every = (setting for group in self.groups.values() for setting in group.settings)
        return list(grouped(every, lambda s: frozenset(s.params.items())).values())

    @cached_property
    def contenders(self) -> dict[str, list[Setting]]:
        """Each optimizer's best setting on each split."""
        best = ((group.contender(s), s) for group in self.groups.values() for s in group.best)
        by_name = grouped(best, lambda pair: pair[0])
        return {name: [setting for _, setting in pairs] for name, pairs in by_name.items()}

    @cached_property
    def swept(self) -> list[str]:
        return swept_keys([across[0].params for across in self.settings])

    @property
    def task(self) -> Task:
        return next(iter(self.groups.values())).task

    @property
    def runs(self) -> list[Run]:
        return [run for group in self.groups.values() for run in group.runs]

    def label(self, setting: Setting) -> str:
        return named(setting, self.swept)


def groups_of(part: Group | Splits) -> list[Group]:
    return [part] if isinstance(part, Group) else list(part.groups.values())


def split_means(on_each_split: list[Setting], key: str) -> list[float]:
    """One setting's mean on each split where it has the metric."""
    return [setting.mean(key) for setting in on_each_split if setting.values(key)]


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


def analyse(runs: Sequence[Run]) -> Analysis:
    if not runs:
        raise PipelineError("There are no runs to report. Run a sweep, or widen the filter.")
    return Analysis(_arrange(runs))


def _arrange(runs: Sequence[Run]) -> list[Group | Splits]:
    """One group for each data hash; those that differ only in the split seed go together."""
    by_hash = list(grouped(runs, lambda run: run.tags["data.hash"]).values())
    keys = _telling_keys([_data_params(same[0]) for same in by_hash])
    names = [_name(same[0], keys) for same in by_hash]
    groups = [
        # Equal settings with unequal hashes: the file changed between sweeps.
        Group(name if names.count(name) == 1 else f"{name} #{same[0].tags['data.hash'][:8]}", same)
        for name, same in zip(names, by_hash, strict=True)
    ]
    others = [key for key in keys if key != SPLIT_SEED]
    parts: list[Group | Splits] = []
    for name, family in grouped(groups, lambda group: _name(group.runs[0], others)).items():
        seeds = {group.runs[0].params.get(SPLIT_SEED, "0"): group for group in family}
        if 1 < len(seeds) == len(family):
            parts.append(Splits(name, {seed: seeds[seed] for seed in sorted(seeds, key=int)}))
        else:
            parts.extend(family)
    return parts


def _telling_keys(params: Sequence[dict[str, str]]) -> list[str]:
    """The inputs usually follow from the other keys, and would only make names long."""
    keys = swept_keys(params)
    others = [key for key in keys if key != "data.features"]
    is_enough = len({tuple(map(each.get, others)) for each in params}) == len(params)
    return others if is_enough else keys


def _data_params(run: Run) -> dict[str, str]:
    return {key: value for key, value in run.params.items() if key.partition(".")[0] == "data"}


def _name(run: Run, keys: Sequence[str]) -> str:
    detail = assignments(run.params, (key for key in keys if key != "data"))
    return f"{run.params['data']} ({detail})" if detail else run.params["data"]
