"""Keeps records on disk until a remote store has them."""

import hashlib
import json
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from pipeline.errors import redact
from pipeline.tracking.record import Record


class Outbox:
    """A command locks its own files while it lives, so that no other delivers them too."""

    def __init__(self, outputs: Path, uri: str) -> None:
        self.folder = outputs / "pending" / hashlib.sha256(redact(uri).encode()).hexdigest()[:12]
        self._owner = uuid.uuid4().hex
        self._lock: FileLock | None = None

    def put(self, experiment_id: str, record: Record) -> Path:
        if self._lock is None:
            self._lock = self._acquire(self._owner)
        curves = {key: [part.tolist() for part in curve] for key, curve in record.curves.items()}
        head = {**vars(record), "curves": curves, "files": list(record.files)}
        draft = self.folder / f"{self._owner}-{uuid.uuid4().hex}.new"
        with zipfile.ZipFile(draft, "w") as archive:
            archive.writestr("record.json", json.dumps([experiment_id, head]))
            for name, content in record.files.items():
                archive.writestr(f"artifacts/{name}", content)
        return draft.replace(draft.with_suffix(".zip"))

    @staticmethod
    def read(path: Path) -> tuple[str, Record]:
        with zipfile.ZipFile(path) as archive:
            experiment_id, head = json.loads(archive.read("record.json"))
            head["files"] = {name: archive.read(f"artifacts/{name}") for name in head["files"]}
        head["curves"] = {key: tuple(map(np.array, curve)) for key, curve in head["curves"].items()}
        return experiment_id, Record(**head)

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
