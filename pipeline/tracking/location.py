"""Chooses how to reach a store."""

import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from pipeline.errors import PipelineError
from pipeline.passwords import SCHEME, encode_password, redact_address
from pipeline.tracking.database import create_database
from pipeline.tracking.sqlite import SqliteStore
from pipeline.tracking.store import Store

SQLITE = "sqlite:///"


def resolve_uri(uri: str | None, outputs: Path) -> str:
    """The store's address, in a form that means the same to us, to MLflow and in any folder."""
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI")
    if not uri:
        return _sqlite_uri(outputs / "mlflow.db")
    if uri.startswith(SQLITE):
        # A path that was not escaped for a URI still names its file, if that exists.
        if (literal := Path(uri.removeprefix(SQLITE)).expanduser()).is_file():
            return _sqlite_uri(literal)
        return _sqlite_uri(_sqlite_path(uri)) + "".join(uri.partition("?")[1:])
    if uri.startswith(("file:", "sqlite:")) or not (SCHEME.match(uri) or uri == "databricks"):
        raise PipelineError(
            f"'{redact_address(uri)}' is not the address of a store. Give tracking.uri (or "
            "MLFLOW_TRACKING_URI) as sqlite:///path/to/mlflow.db, http://host:port or "
            "postgresql://user@host/database."
        )
    return encode_password(uri)


def _sqlite_uri(path: Path) -> str:
    """SQLAlchemy ends the path at a `?` and percent-decodes it, so those two signs are escaped."""
    return SQLITE + path.expanduser().resolve().as_posix().replace("%", "%25").replace("?", "%3F")


def _sqlite_path(uri: str) -> Path:
    return Path(unquote(uri.removeprefix(SQLITE).partition("?")[0]))


def open_store(
    uri: str | None,
    outputs: Path,
    create: bool = False,
    meanwhile: Callable[[], None] | None = None,
) -> Store:
    """Open a store. Creating one takes seconds, during which `meanwhile` is called."""
    uri = resolve_uri(uri, outputs)
    if uri.startswith(SQLITE):
        path = _sqlite_path(uri)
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
