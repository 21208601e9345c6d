"""Runs a comparison, for the command line and for Python callers alike."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.api.results import Sweep
from pipeline.api.running import Call, conclude, prepare, python_call, shell_command, started
from pipeline.compare.cache import CACHE_FILE, CachedRunner
from pipeline.compare.plan import make_entries
from pipeline.compare.protocol import Evidence, cross_validate
from pipeline.compare.summary import Comparison
from pipeline.errors import PipelineError, redact
from pipeline.tracking import SWEEP_TAG, as_param

if TYPE_CHECKING:
    from pipeline.api.running import Table


def run_compare(
    *overrides: str,
    data: "Table | None" = None,
    test: "Table | None" = None,
    optimizers: Sequence[str | Callable[..., Any]] = (),
    outputs: str | Path = "outputs",
    config_dir: str | Path | None = None,
) -> Sweep:
    """Tune and cross-validate each optimizer. The arguments are those of `run_sweep`.

    The result holds the final runs, and its `verdict` is the content of verdict.json.
    """
    return compare(python_call("compare", overrides, data, test, optimizers, outputs, config_dir))


def compare(call: Call) -> Sweep:
    if call.reader.expansion.needs_hydra:
        raise PipelineError(
            "compare chooses and launches its own runs, so it takes no hydra.* settings or "
            "plug-ins. Leave them out; engine.workers and engine=dask spread the work."
        )
    request, sources = prepare(call)
    entries = make_entries(request, sources)
    with started(call, request) as (recorder, runner):
        cache = call.outputs / CACHE_FILE
        trainer = CachedRunner(runner, cache, request.tracking.reuse, call.console)
        evidence = cross_validate(entries, request.compare, trainer)
        recorder.record([each.final for each in evidence], sources, runner)
    runner.raise_failures()
    from pipeline.compare.verdict import make_verdict  # SciPy, which a refusal need not wait for.

    tests = {
        (run.params["data"], run.params["optimizer"]): run.metrics["test_rmse"]
        for run in recorder.store.tagged(SWEEP_TAG + recorder.id)
        if "test_rmse" in run.metrics
    }
    commands: dict[str, dict[str, str]] = {}
    for each in evidence:
        spec = each.entry.spec
        command = _repeat_command(call, request.runs[spec], each)
        commands.setdefault(spec.data.name, {})[spec.optimizer.name] = redact(command)
    comparison = Comparison(make_verdict(evidence, request.compare, tests), commands)
    comparison.save(recorder.store, recorder.experiment_id, recorder.id, evidence)
    return conclude(recorder, runner)


def _repeat_command(call: Call, typed: Sequence[str], evidence: Evidence) -> str:
    """The command that trains an entry's final run alone. `typed` selects the entry."""
    before, final = evidence.entry.spec.params(), evidence.final.spec.params()
    words = {word.partition("=")[0]: word for word in typed}
    tuned = {f"optimizer.{key}" for key in evidence.entry.space}
    for key, value in final.items():
        # An interpolation was resolved before tuning, and would now give another value.
        if key in tuned or value != before[key] or "${" in words.get(key, ""):
            words[key] = f"{key}={as_param(value)}"
    kept = {
        k: word for k, word in words.items() if not k.startswith(("compare.", "optimizer.search"))
    }
    reader = call.reader
    if call.frames or "=<" in kept.get("optimizer", ""):
        return _python_call(call, kept, evidence)
    flags = ["--config-dir", str(reader.config_dir)] * bool(reader.config_dir)
    flags += ["--config-name", reader.config_name] * (reader.config_name != "config")
    return shell_command([*kept.values(), *flags])


def _python_call(call: Call, words: dict[str, str], evidence: Evidence) -> str:
    """Objects have no name in a shell, so their runs are repeated from Python."""
    objects = {"data.train": "data=data", "data.test": "test=test"}
    objects = {
        k: text for k, text in objects.items() if evidence.entry.spec.params()[k] in call.frames
    }
    if "=<" in words.get("optimizer", ""):
        objects["optimizer"] = f"optimizers=[{evidence.entry.spec.optimizer.rule.name}]"
    if folder := call.reader.config_dir:
        objects["--config-dir"] = f"config_dir={str(folder)!r}"
    arguments = [repr(word) for key, word in words.items() if key not in objects]
    return f"pipeline.run_sweep({', '.join([*arguments, *objects.values()])})"
