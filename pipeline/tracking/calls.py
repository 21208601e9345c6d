"""The conditions under which MLflow's own code runs, and the check of a store before it does."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files

from pipeline.errors import PipelineError
from pipeline.text import quoted_if_needed

# MLflow takes these from the environment only. By default it retries a dead server for minutes.
SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # The UI would fetch it from the internet.
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "60",
}
PROBE_SECONDS = 5
_lock, _added, _callers = threading.Lock(), set[str](), list[int]()


@contextmanager
def calling_mlflow(uri: str) -> Iterator[None]:
    """Apply SETTINGS that the user has not set, for as long as any thread is calling."""
    with _lock:
        _callers.append(threading.get_ident())
        _added.update(SETTINGS.keys() - os.environ.keys())
        os.environ.update({name: SETTINGS[name] for name in _added})
    try:
        yield
    except PipelineError:
        raise
    except Exception as error:  # MLflow passes on whatever its drivers raise.
        cause = str(error).strip().partition("\n")[0][:400]
        raise PipelineError(
            f"The MLflow store at {uri} failed: {cause}\n"
            "Check that it is running and that tracking.uri is right."
        ) from error
    finally:
        with _lock:
            _callers.remove(threading.get_ident())
            while _added and not _callers:
                os.environ.pop(_added.pop(), None)


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://", "databricks"))


def probe(uri: str) -> None:
    """Refuse a store that MLflow's client would retry for minutes, or would migrate."""
    with calling_mlflow(uri):
        if not is_server(uri):
            _require_current_schema(uri)
        elif uri.startswith("http"):
            from mlflow.utils.credentials import get_default_host_creds
            from mlflow.utils.rest_utils import http_request

            try:
                credentials = get_default_host_creds(uri)
                http_request(credentials, "/health", "GET", max_retries=0, timeout=PROBE_SECONDS)
            except Exception as error:
                raise PipelineError(
                    f"No MLflow server answers at {uri}. Start it, or correct tracking.uri."
                ) from error


def _require_current_schema(uri: str) -> None:
    import sqlalchemy
    from alembic.migration import MigrationContext
    from alembic.script import ScriptDirectory

    options = {"connect_timeout": PROBE_SECONDS} if uri.startswith(("postgres", "mysql")) else {}
    try:
        engine = sqlalchemy.create_engine(uri, connect_args=options, poolclass=sqlalchemy.NullPool)
    except ImportError as error:
        raise PipelineError(
            f"The database driver {error.name} is not installed. For PostgreSQL, install this "
            "project with its `postgres` extra."
        ) from error
    with engine.connect() as connection:
        revision = MigrationContext.configure(connection).get_current_revision()
    migrations = ScriptDirectory(str(files("mlflow") / "store" / "db_migrations"))
    if revision not in (None, migrations.get_current_head()):
        raise PipelineError(
            f"Another version of MLflow made the store at {uri} (schema {revision}). It was left "
            "as it is, so that its owner can still read it. Install that version of MLflow, or, "
            "if it is older, back the store up and run "
            f"`mlflow db upgrade {quoted_if_needed(uri)}`."
        )
