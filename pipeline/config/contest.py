"""From overrides to a comparison's entrants, and untuned Adam on each of its data sets."""

from dataclasses import dataclass, replace

from pipeline.compare.entrants import REFERENCE, Entrant, Field, named
from pipeline.compare.spec import SIZED_KEYS
from pipeline.config.reader import Reader, Request
from pipeline.config.recipe import AUTO
from pipeline.config.search import search_space
from pipeline.config.tree import Tree

# Four kinds of rule whose steps are all cheap: adaptive, plain, without momentum, and averaging.
DEFAULT_FIELD = ("adam", "nesterov", "rmsprop", "schedule_free_adamw")
_MAKE_NO_RIVALS = {"data", "data.train", "data.name", "problem", "compare.trials"}


@dataclass(frozen=True)
class Lineup:
    request: Request
    field: Field


def read_lineup(reader: Reader) -> Lineup:
    if _names_no_rivals(reader):
        reader.add_override(f"optimizer={','.join(DEFAULT_FIELD)}")
    request, builder = reader.request(), reader.builder
    entrants: dict[object, Entrant] = {}
    references: dict[str, Entrant] = {}
    auto_keys: set[str] = set()
    for job, resolve in reader.jobs():
        config = resolve(job.config)
        spec, trials = builder.run_spec(config), builder.section(config, "compare").trials
        # A value on the command line fixes a setting. One in a file is only its default.
        keys = [axis.key for axis in reader.expansion.axes]
        fixed = [key.removeprefix("optimizer.") for key in keys if key.startswith("optimizer.")]
        space = search_space(spec.optimizer.rule, config["optimizer"], fixed) if trials else {}
        kept = reader.applicable(spec, job.typed)
        overrides = {key: word for key, word in zip(keys, job.typed, strict=True) if word in kept}
        is_patience_given = job.config["train"].get("patience") not in (AUTO, None)
        auto = {key for key in SIZED_KEYS if config["compare"].get(key) == AUTO}
        auto_keys |= auto
        entrant = Entrant(
            spec.optimizer.name, spec, is_patience_given, trials, "trials" in auto, space, overrides
        )
        entrants.setdefault((spec, trials, *space.items()), entrant)
        if entrant.data not in references:
            adam = builder.run_spec(resolve(_with_adam(job.config)))
            references[entrant.data] = replace(
                entrant, name=REFERENCE, spec=adam, trials=0, are_trials_auto=False, space={}
            )
    rivals = named(list(entrants.values()), request.compare.names)
    field = Field(rivals, list(references.values()), frozenset(auto_keys))
    return Lineup(request, field)


def _with_adam(config: Tree) -> Tree:
    return config | {"optimizer": {"name": "adam"}}


def _names_no_rivals(reader: Reader) -> bool:
    """Whether the command chooses no optimizer, and sweeps no other key that makes entrants."""
    axes = reader.expansion.axes
    swept = {axis.key for axis in axes if len(axis.choices) > 1}
    names_one = any(
        axis.key in ("optimizer", "optimizer.name", "optimizer.function") for axis in axes
    )
    return not names_one and swept <= _MAKE_NO_RIVALS
