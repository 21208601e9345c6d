"""Chooses how to reach a store."""

import os
from collections.abc import Callable
from pathlib import Path

from pipeline.errors import PipelineError
from pipeline.tracking.database import create_database
from pipeline.tracking.sqlite import SqliteStore
from pipeline.tracking.store import Store

SQLITE = "sqlite:///"


def resolve_uri(uri: str | None, outputs: Path) -> str:
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}{outputs / 'mlflow.db'}"
    if uri.startswith(SQLITE):
        return SQLITE + Path(uri.removeprefix(SQLITE)).expanduser().resolve().as_posix()
    if uri.startswith(("file:", "sqlite:")) or not ("://" in uri or uri == "databricks"):
        raise PipelineError(
            f"'{uri}' is not the address of a store. Give tracking.uri (or MLFLOW_TRACKING_URI) "
            "as sqlite:///path/to/mlflow.db, http://host:port or postgresql://user@host/database."
        )
    return uri


def open_store(
    uri: str | None,
    outputs: Path,
    create: bool = False,
    meanwhile: Callable[[], None] | None = None,
) -> Store:
    """Open a store. Creating one takes seconds, during which `meanwhile` is called."""
    uri = resolve_uri(uri, outputs)
    if uri.startswith(SQLITE):
        path = Path(uri.removeprefix(SQLITE))
        if not path.is_file() or not path.stat().st_size:
            if not create:
                raise PipelineError(
                    f"There is no store at {path}. Run a sweep in this folder first, or name the "
                    "store with tracking.uri=URI."
                )
            create_database(path, meanwhile)
        if (store := SqliteStore(uri, path, outputs)).is_familiar:
            return store
    from pipeline.tracking.client import ClientStore

    return ClientStore(uri, outputs)
