"""Runs a sweep, for the command line and for Python callers alike."""

import os
import shlex
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline import report
from pipeline.api.results import Sweep
from pipeline.config import Reader, quote
from pipeline.datasets import DataSpec, Source
from pipeline.errors import PipelineError
from pipeline.sweep import Console, Recorder, Request, Runner, check_jobs, load_sources, make_jobs
from pipeline.tracking import SWEEP_TAG
from pipeline.training import RunSpec

if TYPE_CHECKING:
    from pandas import DataFrame

    Table = str | Path | DataFrame


@dataclass(frozen=True)
class Call:
    """A command, before it is checked. `frames` holds the tables that have no file."""

    reader: Reader
    command: str
    outputs: Path = Path("outputs")
    console: Console = field(default_factory=Console)
    frames: Mapping[str, Any] = field(default_factory=dict)


def run_sweep(
    *overrides: str,
    data: "Table | None" = None,
    test: "Table | None" = None,
    optimizers: Sequence[str | Callable[..., Any]] = (),
    outputs: str | Path = "outputs",
    config_dir: str | Path | None = None,
) -> Sweep:
    """Run a sweep. `overrides` are those of the command line, such as `"seed=range(20)"`.

    `data` and `test` are DataFrames or paths, and `optimizers` are names or rule functions.
    """
    return sweep(python_call("-m", overrides, data, test, optimizers, outputs, config_dir))


def python_call(
    verb: str,
    overrides: Sequence[str],
    data: "Table | None",
    test: "Table | None",
    optimizers: Sequence[str | Callable[..., Any]],
    outputs: str | Path,
    config_dir: str | Path | None,
) -> Call:
    """Express a caller's objects as overrides, so that all else works as on the command line."""
    overrides, frames, functions = list(overrides), {}, {}
    if not all(isinstance(override, str) for override in overrides):
        raise PipelineError('Overrides are text, such as "seed=0,1". Pass a table as data=TABLE.')
    for key, table, label in (("train", data, "DataFrame"), ("test", test, "test DataFrame")):
        if table is not None and not isinstance(table, str | Path):
            frames[label], table = table, label
        if table is not None:
            overrides.append(f"data.{key}={quote(str(table))}")
    if optimizers:
        names = [
            each if isinstance(each, str) else f"<{number}:{getattr(each, '__name__', 'rule')}>"
            for number, each in enumerate(optimizers)
        ]
        functions = {name: f for name, f in zip(names, optimizers, strict=True) if callable(f)}
        overrides.append(f"optimizer={','.join(names)}")
    folder = Path(config_dir) if config_dir else None
    command = shell_command([verb, *overrides, *(["--config-dir", str(folder)] if folder else [])])
    reader = Reader(overrides, config_dir=folder, functions=functions)
    return Call(reader, command, Path(outputs).resolve(), frames=frames)


def sweep(call: Call) -> Sweep:
    request, sources = prepare(call)
    jobs = make_jobs(request.runs, sources)
    check_jobs(jobs)
    with started(call, request) as (recorder, runner):
        if call.reader.expansion.needs_hydra:
            _launch_with_hydra(call, recorder, sources)
        else:
            recorder.record(jobs, sources, runner)
    return conclude(recorder, runner)


def prepare(call: Call) -> tuple[Request, dict[DataSpec, Source]]:
    request = call.reader.request()
    sources = load_sources(request.runs, call.frames, call.console)
    for note in request.notes:
        call.console.say(f"Note: {note}")
    return request, sources


@contextmanager
def started(call: Call, request: Request) -> Iterator[tuple[Recorder, Runner]]:
    with Runner(request.engine, call.console) as runner:
        meanwhile = report.preload if request.report else None
        yield Recorder(request, call.command, call.outputs, call.console, None, meanwhile), runner


def conclude(recorder: Recorder, runner: Runner) -> Sweep:
    """Write and say what the store now holds of the sweep. Then report the runs that failed."""
    if not (runs := recorder.store.tagged(SWEEP_TAG + recorder.id)):
        runner.raise_failures()
    result = Sweep(recorder.store, recorder.outputs, [recorder.id], runs)
    recorder.console.say(f"\n{result}")
    if recorder.request.report:
        for note in result.write_report().notes:
            recorder.console.say(f"Note: {note}")
    else:
        result.write_runs()
    runner.raise_failures()
    return result


def shell_command(arguments: Sequence[str]) -> str:
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(["python", "-m", "pipeline", *arguments])


def _launch_with_hydra(call: Call, recorder: Recorder, sources: Mapping[DataSpec, Source]) -> None:
    from pipeline.config import stock

    outputs = call.outputs.resolve()
    join = partial(Recorder, recorder.request, call.command, outputs, Console(), recorder.id)
    stock.launch(call.reader, recorder.folder / "hydra", partial(_hydra_job, join, sources))


def _hydra_job(
    join: Callable[[], Recorder], sources: Mapping[DataSpec, Source], spec: RunSpec
) -> None:
    recorder = join()
    with Runner(recorder.request.engine, recorder.console) as runner:
        recorder.record(make_jobs([spec], sources), sources, runner)
    runner.raise_failures()
