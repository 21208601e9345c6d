"""The executor for a Dask cluster. Workers need this package, but no shared disk and no MLflow."""

import io
import itertools
import pickle
import warnings
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import cloudpickle

from pipeline.datasets import Rows
from pipeline.errors import PipelineError
from pipeline.optimizers import Rule
from pipeline.sweep.console import Console
from pipeline.sweep.identity import code_digest
from pipeline.sweep.workers import Progress, Work, now_and_then

CONNECT_SECONDS = 5


class DaskExecutor:
    def __init__(self, address: str, console: Console) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise PipelineError("engine=dask needs this project's `dask` extra.") from error
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise PipelineError(
                f"No Dask scheduler answers at {address}. Start it, or correct engine.address."
            ) from error
        # The object stays in the entry, so that its id is not used again.
        self._shared: dict[int, tuple[object, Any]] = {}
        self._running: set[Any] = set()
        self._task_numbers, self._topic = itertools.count(), f"progress-{self._client.id}"
        self._listeners: dict[int, Progress] = {}
        self._client.subscribe_topic(self._topic, self._pass_on_progress)
        if not self._client.nthreads():
            console.say(f"The cluster at {address} has no workers yet. Waiting for them.")

    @property
    def workers(self) -> int:
        with self._connection():
            return max(1, sum(self._client.nthreads().values()))

    def submit(self, task: Work, progress: Progress) -> Future[Any]:
        number = next(self._task_numbers)
        self._listeners[number] = progress
        payload = io.BytesIO()
        pickler = _TaskPickler(payload)
        pickler.dump(task)
        with self._connection():
            parts = [self._share(part) for part in pickler.parts.values()]
            remote = self._client.submit(
                _run, code_digest(), (self._topic, number), payload.getvalue(), *parts, pure=False
            )
        local: Future[Any] = Future()

        def settle(_: Any) -> None:
            try:
                local.set_result(remote.result())
            except BaseException as error:  # Cancellation is not an Exception.
                local.set_exception(PipelineError(f"The Dask cluster failed a task: {error}"))
            self._running.discard(remote)
            del self._listeners[number]

        self._running.add(remote)
        remote.add_done_callback(settle)
        return local

    def close(self) -> None:
        self._client.close()

    def _pass_on_progress(self, event: tuple[float, tuple[int, float]]) -> None:
        _, (number, done) = event
        if listener := self._listeners.get(number):
            listener(done)

    @contextmanager
    def _connection(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # What Dask raises depends on how far its reconnection has got.
            raise PipelineError(
                "The Dask scheduler has gone. Finished runs are kept: start it again, and repeat "
                "the command."
            ) from error

    def _share(self, part: object) -> Any:
        """Send a table or a rule once. The scheduler keeps it, so it outlives any worker."""
        if id(part) not in self._shared:
            with warnings.catch_warnings(action="ignore"):  # Dask would advise `scatter`.
                remote = self._client.submit(pickle.loads, cloudpickle.dumps(part), pure=False)
            self._shared[id(part)] = (part, remote)
        return self._shared[id(part)][1]


class _TaskPickler(cloudpickle.Pickler):
    """Leaves tables and rules out of a task, and numbers them in `parts`."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.parts: dict[int, object] = {}

    def persistent_id(self, value: object) -> int | None:
        if not isinstance(value, Rows | Rule):
            return None
        self.parts.setdefault(id(value), value)
        return list(self.parts).index(id(value))


def _run(digest: str, address: tuple[str, int], payload: bytes, *parts: object) -> Any:
    """Run a task on a worker. `address` is the topic and the number for its progress."""
    from distributed import get_worker

    if digest != code_digest():
        raise PipelineError("its workers have another version of this project. Install this one.")

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> object:
            return parts[number]

    (topic, number), worker = address, get_worker()
    progress = now_and_then(lambda done: worker.log_event(topic, (number, done)))
    return Unpickler(io.BytesIO(payload)).load()(progress)
