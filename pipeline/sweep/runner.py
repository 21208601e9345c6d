"""Trains jobs on the chosen engine, and hands over results as they finish."""

import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, Self, TypeVar

from pipeline.errors import PipelineError
from pipeline.sweep.console import Console
from pipeline.sweep.request import EngineSpec
from pipeline.sweep.stacks import estimate_seconds, make_stacks
from pipeline.sweep.workers import Executor, LocalExecutor, usable_cores
from pipeline.training import Job, RunResult, run_stack

T = TypeVar("T")
WORTH_WORKERS = 0.4  # Seconds of training below which starting workers would cost more.


class Runner:
    """Keeps its workers from one `run` to the next. `failures` counts the runs lost, by cause."""

    def __init__(self, engine: EngineSpec, console: Console) -> None:
        self._engine, self._console = engine, console
        self._executor: Executor | None = None
        self.failures: Counter[str] = Counter()

    def __enter__(self) -> Self:
        if self._engine.address:
            from pipeline.sweep.cluster import DaskExecutor

            self._executor = DaskExecutor(self._engine.address, self._console)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._executor:
            self._executor.close()

    def estimate(self, jobs: Sequence[Job]) -> float:
        """Roughly how many seconds `run` would take."""
        stacks = make_stacks(jobs, self._workers())
        return estimate_seconds(jobs, stacks) / max(1, min(self._workers(), len(stacks)))

    def run(
        self,
        jobs: Sequence[Job],
        summarise: Callable[[Job, RunResult], T],
        keep: Callable[[dict[int, T]], None],
    ) -> None:
        """`summarise` runs where the job trained; `keep` gets its results here, by job index."""
        done = 0

        def deliver(stack: list[int], results: list[Any]) -> None:
            nonlocal done
            pairs = zip(stack, results, strict=True)
            self.failures.update(str(r) for r in results if isinstance(r, PipelineError))
            keep({index: r for index, r in pairs if not isinstance(r, PipelineError)})
            done += len(stack)
            self._console.progress(done, len(jobs))

        def show(runs: int, share: float) -> None:
            self._console.progress(done + runs * share, len(jobs))

        stacks, workers = make_stacks(jobs), self._workers()
        wanted = self._engine.workers or estimate_seconds(jobs, stacks) > WORTH_WORKERS
        if self._executor is None and wanted and workers > 1 and len(jobs) > 1:
            self._executor = LocalExecutor(workers)
        try:
            if self._executor:
                _spread(self._executor, jobs, summarise, deliver)
                return
            for stack in stacks:
                results = _train([jobs[i] for i in stack], summarise, partial(show, len(stack)))
                with _uninterrupted():
                    deliver(stack, results)
        finally:
            self._console.progress(len(jobs), len(jobs))

    def raise_failures(self) -> None:
        if self.failures:
            causes = "".join(f"\n  {n} × {cause}" for cause, n in self.failures.items())
            raise PipelineError(
                f"{self.failures.total()} of the runs failed:{causes}\n"
                "The others are kept. The same command trains only the missing ones."
            )

    def _workers(self) -> int:
        return self._executor.workers if self._executor else self._engine.workers or usable_cores()


def _spread(
    executor: Executor,
    jobs: Sequence[Job],
    summarise: Callable[[Job, RunResult], Any],
    deliver: Callable[[list[int], list[Any]], None],
) -> None:
    waiting = iter(make_stacks(jobs, executor.workers))
    running: dict[Future[Any], list[int]] = {}

    def collect(future: Future[Any]) -> None:
        with _uninterrupted():
            stack = running.pop(future)
            try:
                results = future.result()
            except PipelineError as error:
                results = [error] * len(stack)
            deliver(stack, results)

    try:
        while True:
            # A short queue keeps workers busy while results are recorded, and memory flat.
            for stack in islice(waiting, max(0, 3 * executor.workers - len(running))):
                task = partial(_train, [jobs[index] for index in stack], summarise)
                running[executor.submit(task)] = stack
            if not running:
                return
            # The timeout lets Ctrl-C through on Windows, and new cluster workers get work.
            if finished := wait(running, 1, FIRST_COMPLETED).done:
                collect(finished.pop())
    except KeyboardInterrupt:
        for future in [future for future in running if future.done()]:
            collect(future)
        raise


def _train(
    jobs: list[Job],
    summarise: Callable[[Job, RunResult], T],
    progress: Callable[[float], None] | None = None,
) -> list[T | PipelineError]:
    try:
        results = run_stack(jobs, progress)
    except PipelineError as error:
        return [error] * len(jobs)
    except (Exception, SystemExit) as error:  # A plug-in may raise anything.
        if len(jobs) == 1:
            return [PipelineError(_describe(jobs[0], error))]
        # Perhaps only some settings fail. Halving finds them and lets the rest finish.
        half = len(jobs) // 2
        return _train(jobs[:half], summarise) + _train(jobs[half:], summarise)
    return [summarise(job, result) for job, result in zip(jobs, results, strict=True)]


def _describe(job: Job, error: BaseException) -> str:
    from pipeline.optimizers.plugins.blame import describe_error

    optimizer = job.spec.optimizer
    if isinstance(error, MemoryError):
        return f"{optimizer.name} ran out of memory. Lower model.hidden or engine.workers."
    return f"{optimizer.name} raised {describe_error(error)}"


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until finished runs are safe."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    previous = signal.signal(signal.SIGINT, lambda number, frame: held.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if held:
        signal.raise_signal(signal.SIGINT)
