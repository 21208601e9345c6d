"""Who enters a comparison, and under what name. One that cannot be fair is refused here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from pipeline.compare.space import SearchSpace
from pipeline.errors import PipelineError
from pipeline.grouping import grouped
from pipeline.text import count, listing
from pipeline.training import RunSpec

REFERENCE = "untuned Adam"  # What a user would train with, without a comparison.
_NAMES_THE_RULE = ("optimizer", "optimizer.name", "optimizer.function")
_TRIALS = "compare.trials"
_NOT_ENTRANTS = {
    "seed": "compare.seeds sets the number of seeds",
    "data.split_seed": "compare.repeats sets the number of splits",
}


@dataclass(frozen=True, eq=False)
class Entrant:
    """One optimizer, with the other settings that it was entered with, on one data set.

    Tables and figures show its short `label`. Those of one `family` differ only in their trials.
    """

    name: str
    spec: RunSpec
    is_patience_given: bool
    trials: int = 0
    are_trials_auto: bool = False
    space: SearchSpace = field(default_factory=dict)  # empty if there are no trials
    overrides: Mapping[str, str] = field(default_factory=dict)  # that select it alone, by key
    label: str = ""
    family: str = ""

    @property
    def data(self) -> str:
        return self.spec.data.name


@dataclass(frozen=True)
class Field:
    """The entrants, untuned Adam on each data set, and the `compare.*` keys that are `auto`."""

    entrants: list[Entrant]
    references: list[Entrant]
    auto_keys: frozenset[str] = frozenset()


def named(entrants: Sequence[Entrant], labels: Sequence[str] = ()) -> list[Entrant]:
    """Each with a name that tells it from its rivals: the optimizer's, and what else is swept.

    `labels` are the user's own, in the order of the entrants.
    """
    found = []
    for data, rivals in grouped(entrants, lambda entrant: entrant.data).items():
        if len({entrant.spec.data.train for entrant in rivals}) > 1:
            raise PipelineError(f"Two data sets are called {data}. Rename one file.")
        swept = _swept_keys(rivals)
        for key in _NOT_ENTRANTS.keys() & swept:
            raise PipelineError(f"Give {key} one value: {_NOT_ENTRANTS[key]}.")
        if len(rivals) < 2:
            raise PipelineError(
                "compare needs two or more optimizers, as in optimizer=rmsprop,adamax,nadam, or "
                "two values of another key, as in model.hidden=8,64 or compare.trials=0,16."
            )
        rivals = [replace(entrant, name=_name(entrant, swept)) for entrant in rivals]
        if len({entrant.name for entrant in rivals}) < len(rivals):
            raise PipelineError("Two entrants have the same name. Set optimizer.name for each.")
        rivals = _with_short_labels(rivals, swept)
        found += _with_labels(rivals, labels) if labels else rivals
    return found


def check_baseline(baseline: str | None, entrants: Sequence[Entrant]) -> None:
    names = dict.fromkeys(entrant.name for entrant in entrants)
    if baseline is not None and baseline not in names:
        raise PipelineError(
            f"compare.baseline={baseline} is not among the entrants, which are "
            f"{listing(names, 10)}. Name one of them, or enter it too."
        )


def check_weight_decay(entrants: Sequence[Entrant]) -> None:
    tuned = grouped((e for e in entrants if e.trials), lambda e: "weight_decay" in e.space)
    if len(tuned) > 1:
        names = listing(dict.fromkeys(entrant.spec.optimizer.name for entrant in tuned[True]))
        raise PipelineError(
            f"Weight decay would be tuned only for {names}. Tune it for all, as in "
            '"optimizer.search.weight_decay=[1e-6,0.1]", or for none, with '
            "optimizer.search.weight_decay=null."
        )


def _swept_keys(rivals: Sequence[Entrant]) -> list[str]:
    overrides = (pair for entrant in rivals for pair in entrant.overrides.items())
    by_key = grouped(dict.fromkeys(overrides), lambda pair: pair[0])
    return [key for key, values in by_key.items() if values[1:] and key not in _NAMES_THE_RULE]


def _name(entrant: Entrant, swept: Sequence[str]) -> str:
    words = (entrant.overrides[key].lstrip("+") for key in swept if key in entrant.overrides)
    short = (word.removeprefix("optimizer.").removeprefix("compare.") for word in words)
    return " ".join([entrant.spec.optimizer.name, *short])


def _with_short_labels(rivals: Sequence[Entrant], swept: Sequence[str]) -> list[Entrant]:
    """As in `adam cosine`, `hidden=8` or `sgd untuned`. What all of them share is left out."""
    is_one_rule = len({entrant.spec.optimizer.name for entrant in rivals}) == 1

    def label(entrant: Entrant, keys: Sequence[str]) -> str:
        rule = entrant.spec.optimizer.name
        words = [_short_setting(entrant, key) for key in keys if key in entrant.overrides]
        stands_alone = is_one_rule and any("=" in word for word in words)
        return " ".join(words if stands_alone else [rule, *words])

    besides_trials = [key for key in swept if key != _TRIALS]
    short = [replace(e, label=label(e, swept), family=label(e, besides_trials)) for e in rivals]
    if len({entrant.label for entrant in short}) == len(short):
        return short
    return [replace(e, label=e.name, family=_name(e, besides_trials)) for e in rivals]


def _short_setting(entrant: Entrant, key: str) -> str:
    if key == _TRIALS and not entrant.are_trials_auto:
        return count(entrant.trials, "trial") if entrant.trials else "untuned"
    _, dot, setting = key.rpartition(".")
    value = entrant.overrides[key].partition("=")[2]
    return f"{setting}={value}" if dot else value


def _with_labels(rivals: Sequence[Entrant], given: Sequence[str]) -> list[Entrant]:
    labels = [" ".join(label.split()) for label in given]
    if len(labels) != len(rivals) or len(set(labels) - {""}) < len(labels):
        raise PipelineError(
            f"compare.names needs {len(rivals)} different names, one for each entrant in this "
            f"order: {', '.join(entrant.name for entrant in rivals)}."
        )
    return [replace(entrant, label=label) for entrant, label in zip(rivals, labels, strict=True)]
