"""From the overrides of `paths` to its function and its optimizers."""

from collections.abc import Sequence
from pathlib import Path

from pipeline.config.reader import Reader
from pipeline.config.values import coerce, field_types
from pipeline.errors import PipelineError
from pipeline.landscape import PathPlan, PathsSpec
from pipeline.text import did_you_mean
from pipeline.tracking import as_param
from pipeline.training import OptimizerSpec

USUAL_OPTIMIZERS = "optimizer=sgd,momentum,rmsprop,adam"
MOST_PATHS = 60


def read_paths(
    overrides: Sequence[str], config_dir: Path | None
) -> tuple[PathsSpec, list[PathPlan], list[str]]:
    """What to draw, and notes on it. Optimizers are read as they are for a sweep."""
    reader, types = Reader([USUAL_OPTIMIZERS, *overrides], True, config_dir), field_types(PathsSpec)
    given, swept = {}, []
    for axis in reader.expansion.axes:
        group, _, setting = axis.key.partition(".")
        if group == "optimizer" and not setting.startswith("search"):
            swept += [setting] if len(axis.choices) > 1 and setting != "lr" else []
        elif axis.key not in types:
            raise PipelineError(
                f"paths has no setting {axis.key}.{did_you_mean(axis.key, types)} It takes "
                f"optimizer, the optimizers' settings, {', '.join(types)}, and the flag --format."
            )
        elif len(axis.choices) > 1:
            example = ', as in "start=[1,2]"' if axis.key == "start" else ""
            raise PipelineError(f"A picture has one {axis.key}. Give one value{example}.")
        elif not axis.is_delete:
            given[axis.key] = coerce(axis.key, types[axis.key], axis.choices[0].value)
    spec = PathsSpec(**given)
    if spec.start is not None and len(spec.start) != 2:
        raise PipelineError('start must be two numbers, as in "start=[1,2]".')
    plans: dict[OptimizerSpec, PathPlan] = {}
    for job in reader.expansion:
        optimizer = reader.builder.section(job.config, "optimizer")
        settings = dict(optimizer.settings)
        shown = (f"{key}={as_param(settings[key])}" for key in swept if key in settings)
        scans = isinstance(settings.get("lr"), float) and "lr" not in job.config["optimizer"]
        plans[optimizer] = PathPlan(optimizer, " ".join([optimizer.name, *shown]), scans)
        if len(plans) > MOST_PATHS:
            raise PipelineError(f"A picture holds up to {MOST_PATHS} paths. Name fewer.")
    return spec, list(plans.values()), reader.skip_notes()
