"""The SQLite file: creating it safely, and explaining its errors."""

import os
import sqlite3
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import product
from pathlib import Path

from pipeline.errors import PipelineError

# Marks an experiment whose artifacts lie in `artifacts/<id>` beside the database.
PORTABLE_TAG = "artifacts_beside_store"
NETWORK_DISKS = ("nfs", "cifs", "smb", "afp", "lustre", "gpfs", "beegfs", "ceph", "sshfs", "9p")

# MLflow builds its schema in memory, so a kill leaves nothing half-made. It runs in a process of
# its own, which spares the caller MLflow's import and leaves it free to do other work.
_BUILD = """
import gc, os, sys
gc.disable()
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
store = SqlAlchemyStore("sqlite:///:memory:", sys.argv[1])
with store.engine.connect() as connection:
    sys.stdout.buffer.write("".join(connection.connection.driver_connection.iterdump()).encode())
sys.stdout.flush()
os._exit(0)
"""


def artifact_folder(database: Path, experiment_id: int) -> Path:
    return database.parent / "artifacts" / str(experiment_id)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's errors into a message."""
    try:
        yield
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise PipelineError(
                f"The store {path} is damaged, or was copied in part: {error}. Put back a whole "
                "copy of it. Or move it aside, and the next sweep starts a new store."
            ) from error
        raise PipelineError(
            f"Cannot use the store {path}: {error}. Check that its disk has room and that you may "
            "write to its folder, or name another store with tracking.uri. Runs that were "
            "recorded are kept."
        ) from error


def create_database(path: Path, meanwhile: Callable[[], None] | None) -> None:
    """Create an empty store atomically. Of several processes that try, one does the work."""
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if path.is_file() and path.stat().st_size:
            return
        command = [sys.executable, "-P", "-c", _BUILD, artifact_folder(path, 0).parent.as_uri()]
        quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_LOGGING_LEVEL": "ERROR"}
        pipe = subprocess.PIPE
        with subprocess.Popen(command, env=os.environ | quiet, stdout=pipe, stderr=pipe) as build:
            try:
                if meanwhile:
                    meanwhile()
                script, errors = build.communicate()
            finally:
                build.kill()
        if build.returncode:
            cause = errors.decode(errors="replace").strip().rpartition("\n")[2]
            raise PipelineError(f"MLflow could not create a store ({cause}). Reinstall mlflow.")
        draft = Path(f"{path}.new")
        # SQLite would replay the journal of a deleted store, or of a killed attempt, into this one.
        for stale, suffix in product((path, draft), ("", "-journal", "-wal", "-shm")):
            Path(f"{stale}{suffix}").unlink(missing_ok=True)
        with explained(path), closing(sqlite3.connect(draft, isolation_level=None)) as db:
            db.execute("PRAGMA page_size = 16384")  # Curves go in a fifth faster.
            db.executescript(script.decode())
            db.execute("INSERT INTO experiment_tags VALUES (?, 'true', 0)", [PORTABLE_TAG])
            # Without WAL the UI fails while a sweep writes, but WAL corrupts on a network disk.
            if not _is_on_network(path):
                db.execute("PRAGMA journal_mode = WAL")
        draft.replace(path)


def _is_on_network(path: Path) -> bool:
    import psutil

    disks = [
        disk for disk in psutil.disk_partitions(all=True) if path.is_relative_to(disk.mountpoint)
    ]
    if not disks:
        return path.drive.startswith("\\\\")
    disk = max(disks, key=lambda disk: len(disk.mountpoint))
    return "remote" in disk.opts.split(",") or any(kind in disk.fstype for kind in NETWORK_DISKS)
