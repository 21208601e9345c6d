"""Runs a comparison, for the command line and for Python callers alike."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.api.call import Call, python_call
from pipeline.api.results import Sweep
from pipeline.api.running import conclude, prepare, started
from pipeline.compare.cache import CACHE_FILE, CachedRunner
from pipeline.compare.judging import make_verdict
from pipeline.compare.plan import make_entries
from pipeline.compare.protocol import Evidence, cross_validate
from pipeline.compare.summary import Commands, save_comparison
from pipeline.errors import PipelineError
from pipeline.text import listing
from pipeline.tracking import as_param, sweeps

if TYPE_CHECKING:
    from pipeline.api.call import TableOrPath


def run_compare(
    *overrides: str,
    data: "TableOrPath | None" = None,
    test: "TableOrPath | None" = None,
    optimizers: Sequence[str | Callable[..., Any]] = (),
    outputs: str | Path = "outputs",
    config_dir: str | Path | None = None,
) -> Sweep:
    """Tune and cross-validate each optimizer. The arguments are those of `run_sweep`.

    The result holds the final runs, and its `verdict` is the content of verdict.json.
    """
    return compare(python_call("compare", overrides, data, test, optimizers, outputs, config_dir))


def compare(call: Call) -> Sweep:
    if call.reader.expansion.hydra_plugins_or_overrides:
        raise PipelineError(
            "compare chooses and launches its own runs, so it takes no hydra.* settings or "
            "plug-ins. Leave them out; engine.workers and engine=dask spread the work."
        )
    request, sources = prepare(call)
    if unused := call.reader.expansion.hydra_file_settings:
        call.console.say(f"Note: compare launches its own runs, without {listing(unused, 3)}.")
    entries = make_entries(request.runs, request.search, request.compare, sources)
    with started(call, request) as (recorder, runner):
        trainer = CachedRunner(runner, call.outputs / CACHE_FILE, request.tracking.reuse)
        evidence = cross_validate(entries, request.compare, trainer)
        recorder.record([each.final for each in evidence], sources, runner)
    runner.raise_failures()
    commands: Commands = {}
    for each in evidence:
        spec = each.entry.spec
        command = _repeat_command(call, request.runs[spec], each)
        commands.setdefault(spec.data.name, {})[spec.optimizer.name] = command
    finals = sweeps.read_sweep(recorder.store, recorder.id)
    verdict = make_verdict(evidence, request.compare, finals.runs)
    save_comparison(recorder.store, finals, verdict, commands, evidence)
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
    kept = [w for key, w in words.items() if not key.startswith(("compare.", "optimizer.search"))]
    reader = call.reader
    return call.command_for([*kept, *reader.expansion.hydra_overrides, *reader.flags])
