"""Runs a comparison, for the command line and for Python callers alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.api.call import Call, python_call
from pipeline.api.marking import write_summary
from pipeline.api.results import Sweep
from pipeline.api.running import conclude, load_data, started
from pipeline.compare.cache import CACHE_FILE, CachedRunner
from pipeline.compare.entrants import check_baseline, entrant_names
from pipeline.compare.overall import make_verdict
from pipeline.compare.plan import make_entries, with_validation
from pipeline.compare.protocol import Evidence, cross_validate
from pipeline.compare.summary import TRIALS, VERDICT, Commands, Comparison, Details, summary_files
from pipeline.compare.timing import announcement, rows_in_all_folds, seconds_for_all_folds
from pipeline.compare.verdict import Verdict
from pipeline.errors import PipelineError
from pipeline.report import Results, make_document
from pipeline.text import listing
from pipeline.tracking import RunUpdate, as_param, sweeps
from pipeline.tracking.store import now_ms
from pipeline.training import RunSpec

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
    began, given = now_ms(), call.reader.request()
    names = entrant_names(given.runs)
    check_baseline(given.compare.baseline, names)
    originals = {with_validation(spec, given.compare): spec for spec in given.runs}
    request = replace(given, runs={spec: given.runs[old] for spec, old in originals.items()})
    sources = load_data(call, request)
    if unused := call.reader.expansion.hydra_file_settings:
        call.console.say(f"Note: compare launches its own runs, without {listing(unused, 3)}.")
    if request.compare.baseline and len(sources) == 1:
        call.console.say("Note: compare.baseline applies only across several data sets.")
    entrants = {spec: names[old] for spec, old in originals.items()}
    entries = make_entries(entrants, request.search, request.compare, sources)
    with started(call, request) as (recorder, runner):
        trainer = CachedRunner(runner, call.outputs / CACHE_FILE, request.tracking.reuse)
        seconds = seconds_for_all_folds(entries)
        call.console.say(announcement(entries, request.compare, sum(seconds) / runner.workers))
        evidence = cross_validate(entries, request.compare, trainer)
        if (reused := len(trainer.asked) - trainer.trained) > 0:
            call.console.say(f"Reused {reused:,} of {len(trainer.asked):,} trials and retrains.")
        recorder.record([each.final for each in evidence], sources, runner)
    runner.raise_failures()

    commands: Commands = {}
    details: Details = {}
    test_errors = {}
    for each, own_seconds in zip(evidence, seconds, strict=True):
        entry, run = each.entry, recorder.stored_run(each.final)
        data, original = entry.spec.data.name, originals[entry.spec]
        command = _repeat_command(call, given.runs[original], original, each)
        commands.setdefault(data, {})[entry.name] = command
        step_seconds = own_seconds / rows_in_all_folds(entry)
        details.setdefault(data, {})[entry.name] = {"run": run.id, "step_seconds": step_seconds}
        test_errors[entry] = run.metrics.get(run.task.test_error.key)
    verdict = make_verdict(evidence, request.compare, test_errors)
    recorder.store.update(_cross_validated_errors(verdict, details))
    finals = sweeps.read_sweep(recorder.store, recorder.id)
    files = summary_files(verdict, commands, details, evidence)
    comparison = Comparison(finals.id, verdict, files[VERDICT], commands, finals.runs, details)
    # All its runs are there, although it is not yet marked as finished.
    results = Results(None, [comparison], [replace(finals, planned=len(finals.runs))])
    write_summary(recorder.store, results, make_document(results), files, began, tables=[TRIALS])
    return conclude(recorder, runner)


def _cross_validated_errors(verdict: Verdict, details: Details) -> dict[str, RunUpdate]:
    """For each final run, the error by which its entrant was judged."""
    return {
        details[data][name]["run"]: RunUpdate(
            metrics={part.task.cross_validated_error.key: standing.error}
        )
        for data, part in verdict.data_sets.items()
        for name, standing in part.optimizers.items()
    }


def _repeat_command(call: Call, typed: Sequence[str], given: RunSpec, evidence: Evidence) -> str:
    """The command that trains an entry's final run alone. `typed` selects the `given` spec."""
    before, final = given.params(), evidence.final.spec.params()
    words = {word.partition("=")[0]: word for word in typed}
    tuned = {f"optimizer.{key}" for key in evidence.entry.space}
    for key, value in final.items():
        # An interpolation was resolved before tuning, and would now give another value.
        if key in tuned or value != before[key] or "${" in words.get(key, ""):
            words[key] = f"{key}={as_param(value)}"
    kept = [w for key, w in words.items() if not key.startswith(("compare.", "optimizer.search"))]
    reader = call.reader
    return call.command_for([*kept, *reader.expansion.hydra_overrides, *reader.flags])
