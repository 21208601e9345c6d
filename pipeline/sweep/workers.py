"""Executors: the interface, and worker processes on this machine."""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, Protocol

from pipeline.errors import PipelineError

ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"], "1")


class Executor(Protocol):
    @property
    def workers(self) -> int: ...

    def submit(self, task: Callable[[], Any]) -> Future[Any]:
        """If the task's worker is lost for good, the future raises PipelineError."""

    def close(self) -> None:
        """Stop whatever is still running."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalExecutor:
    """Each worker is a pool of its own, so one that dies takes only its own stack with it."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self._pools: list[Any] = []
        self._idle: SimpleQueue[Any] = SimpleQueue()
        self._threads = ThreadPoolExecutor(workers)
        for _ in range(workers):
            self._idle.put(self._new_pool())

    def submit(self, task: Callable[[], Any]) -> Future[Any]:
        return self._threads.submit(self._run, task)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for pool in self._pools:
            pool.shutdown(kill_workers=True)

    def _new_pool(self) -> Any:
        # Unlike multiprocessing, loky needs no `__main__` guard in a user's script or notebook.
        from loky import ProcessPoolExecutor

        pool = ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=ONE_THREAD)
        self._pools.append(pool)
        return pool

    def _run(self, task: Callable[[], Any]) -> Any:
        from loky import BrokenProcessPool

        if hasattr(signal, "pthread_sigmask"):
            # A worker inherits this, so Ctrl-C cannot hit it while it starts.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        pool = self._idle.get()
        try:
            return pool.submit(task).result()
        except BrokenProcessPool as error:
            pool = self._new_pool()
            raise PipelineError(
                "A worker process died. If memory ran out, lower engine.workers."
            ) from error
        finally:
            self._idle.put(pool)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""
    import psutil

    def watch(process: psutil.Process) -> None:
        while process.is_running() and os.getppid() == launcher:
            time.sleep(0.25)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    launcher = os.getppid()  # Not `parent` where a virtual environment starts Python by a stub.
    threading.Thread(target=watch, args=(psutil.Process(parent),), daemon=True).start()
