"""Who enters a comparison, and under what name. One that cannot be fair is refused here."""

from collections.abc import Collection, Mapping, Sequence

from pipeline.compare.spec import SearchSpace
from pipeline.errors import PipelineError
from pipeline.grouping import grouped
from pipeline.text import listing
from pipeline.training import RunSpec

Typed = Mapping[RunSpec, Sequence[str]]  # The overrides that select each run.

_NAMES_THE_RULE = ("optimizer", "optimizer.name", "optimizer.function")
_NOT_ENTRANTS = {
    "seed": "compare.seeds sets the number of seeds",
    "data.split_seed": "compare.repeats sets the number of splits",
}


def entrant_names(runs: Typed) -> dict[RunSpec, str]:
    """The optimizer's name, and the value of every other key that is swept."""
    names: dict[RunSpec, str] = {}
    for data, specs in grouped(runs, lambda spec: spec.data.name).items():
        if len({spec.data.train for spec in specs}) > 1:
            raise PipelineError(f"Two data sets are called {data}. Rename one file.")
        settings = [dict(_assignment(word) for word in runs[spec]) for spec in specs]
        swept = [
            key
            for key in dict.fromkeys(key for each in settings for key in each)
            if len({each[key] for each in settings if key in each}) > 1
            and key not in _NAMES_THE_RULE
        ]
        for key in _NOT_ENTRANTS.keys() & swept:
            raise PipelineError(f"Give {key} one value: {_NOT_ENTRANTS[key]}.")
        if len(specs) < 2:
            raise PipelineError(
                "compare needs two or more optimizers, as in optimizer=rmsprop,adamax,nadam, or "
                "two values of another key, as in model.hidden=8,64."
            )
        for spec, own in zip(specs, settings, strict=True):
            labels = [f"{key.removeprefix('optimizer.')}={own[key]}" for key in swept if key in own]
            names[spec] = " ".join([spec.optimizer.name, *labels])
        if len({names[spec] for spec in specs}) < len(specs):
            raise PipelineError("Two entrants have the same name. Set optimizer.name for each.")
    return names


def check_baseline(baseline: str | None, names: Mapping[RunSpec, str]) -> None:
    if baseline is None:
        return
    entrants = dict.fromkeys(names.values())
    if baseline not in entrants:
        raise PipelineError(
            f"compare.baseline={baseline} is not among the entrants, which are "
            f"{listing(entrants, 10)}. Name one of them, or enter it too."
        )


def check_weight_decay(specs: Collection[RunSpec], search: Mapping[str, SearchSpace]) -> None:
    tuned = grouped(specs, lambda spec: "weight_decay" in search[spec.optimizer.name])
    if len(tuned) > 1:
        names = listing(dict.fromkeys(spec.optimizer.name for spec in tuned[True]))
        raise PipelineError(
            f"Weight decay would be tuned only for {names}. Tune it for all, as in "
            '"optimizer.search.weight_decay=[1e-6,0.1]", or for none, with '
            "optimizer.search.weight_decay=null."
        )


def _assignment(word: str) -> tuple[str, str]:
    key, _, value = word.lstrip("+").partition("=")
    return key, value.strip("'")
