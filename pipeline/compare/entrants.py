"""Who enters a comparison, and under what name. One that cannot be fair is refused here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from pipeline.compare.space import SearchSpace
from pipeline.errors import PipelineError
from pipeline.grouping import grouped
from pipeline.text import listing
from pipeline.training import RunSpec

REFERENCE = "untuned Adam"  # What a user would train with, without a comparison.
_NAMES_THE_RULE = ("optimizer", "optimizer.name", "optimizer.function")
_NOT_ENTRANTS = {
    "seed": "compare.seeds sets the number of seeds",
    "data.split_seed": "compare.repeats sets the number of splits",
}


@dataclass(frozen=True, eq=False)
class Entrant:
    """One optimizer, with the other settings that it was entered with, on one data set."""

    name: str
    spec: RunSpec
    is_patience_given: bool
    trials: int = 0
    are_trials_auto: bool = False
    space: SearchSpace = field(default_factory=dict)  # empty if there are no trials
    overrides: Mapping[str, str] = field(default_factory=dict)  # that select it alone, by key

    @property
    def data(self) -> str:
        return self.spec.data.name


@dataclass(frozen=True)
class Field:
    """The entrants, untuned Adam on each data set, and the `compare.*` keys that are `auto`."""

    entrants: list[Entrant]
    references: list[Entrant]
    auto_keys: frozenset[str] = frozenset()


def named(entrants: Sequence[Entrant]) -> list[Entrant]:
    """Each with a name that tells it from its rivals: the optimizer's, and what else is swept."""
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
        found += rivals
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
