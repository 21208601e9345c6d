"""Keeps records on disk until a remote store has them."""

import hashlib
import json
import os
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock, Timeout

from pipeline.errors import PipelineError
from pipeline.files import whole_file
from pipeline.passwords import redact
from pipeline.tracking.record import Record


class Destination(NamedTuple):
    """An experiment. Its id alone will not do: MLflow uses a purged experiment's id again."""

    id: str
    created: int  # in ms


class Outbox:
    """A command locks its own files while it lives, so that no other delivers them too."""

    def __init__(self, outputs: Path, uri: str) -> None:
        # A server may have workspaces whether or not they are turned on here.
        store = redact(uri) + os.environ.get("MLFLOW_WORKSPACE", "")
        self.folder = outputs / "pending" / hashlib.sha256(store.encode()).hexdigest()[:12]
        self.refused_folder = self.folder / "refused"
        self._owner = uuid.uuid4().hex
        self._lock: FileLock | None = None

    def put(self, destination: Destination, record: Record) -> Path:
        if self._lock is None:
            self._lock = self._acquire(self._owner)
        curves = {key: [part.tolist() for part in curve] for key, curve in record.curves.items()}
        head = {**vars(record), "curves": curves, "files": list(record.files)}
        path = self.folder / f"{self._owner}-{uuid.uuid4().hex}.zip"
        with whole_file(path) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr("record.json", json.dumps([destination.id, head, destination.created]))
            for name, content in record.files.items():
                archive.writestr(f"artifacts/{name}", content)
        return path

    @staticmethod
    def read(path: Path) -> tuple[Destination, Record]:
        """Format 1 did not note when the experiment was created, but it was before this file."""
        try:
            with zipfile.ZipFile(path) as archive:
                experiment_id, head, *created = json.loads(archive.read("record.json"))
                head["files"] = {name: archive.read(f"artifacts/{name}") for name in head["files"]}
        except (zipfile.BadZipFile, KeyError, ValueError) as error:
            raise PipelineError(f"Its file is damaged ({error}).") from error
        head["curves"] = {key: tuple(map(np.array, curve)) for key, curve in head["curves"].items()}
        created = created or [path.stat().st_mtime_ns // 1_000_000]
        return Destination(experiment_id, created[0]), Record(**head)

    def set_aside(self, path: Path) -> None:
        """Keep a run that the store will not take, where it holds up no later command."""
        self.refused_folder.mkdir(exist_ok=True)
        path.replace(self.refused_folder / path.name)

    def release(self) -> None:
        """Leave whatever is undelivered to the next command."""
        if self._lock is not None:
            self._unlock(self._lock)
            self._lock = None

    def abandoned(self) -> Iterator[list[Path]]:
        """The files of each command that has ended, locked for as long as the caller has them."""
        for owner in {path.name.partition("-")[0] for path in self.folder.glob("*.zip")}:
            try:
                lock = self._acquire(owner)
            except Timeout:
                continue
            try:
                yield sorted(self.folder.glob(f"{owner}-*.zip"))
            finally:
                self._unlock(lock)

    def _acquire(self, owner: str) -> FileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / f"{owner}.lock", timeout=0, thread_local=False)
        lock.acquire()
        return lock

    @staticmethod
    def _unlock(lock: FileLock) -> None:
        lock.release()
        path = Path(lock.lock_file)
        if not any(path.parent.glob(f"{path.stem}-*.zip")):
            with suppress(OSError):
                path.unlink()
