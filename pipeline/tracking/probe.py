"""Checks a store before MLflow's client opens it, which would retry for minutes or migrate it."""

from importlib.resources import files

from pipeline.errors import PipelineError
from pipeline.tracking.calls import calling_mlflow

SECONDS = 5


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://", "databricks"))


def probe(uri: str) -> None:
    with calling_mlflow(uri):
        if not is_server(uri):
            _require_own_schema(uri)
        elif uri.startswith("http"):
            from mlflow.utils.credentials import get_default_host_creds
            from mlflow.utils.rest_utils import http_request

            try:
                credentials = get_default_host_creds(uri)
                http_request(credentials, "/health", "GET", max_retries=0, timeout=SECONDS)
            except Exception as error:
                raise PipelineError(
                    f"No MLflow server answers at {uri}. Start it, or correct tracking.uri."
                ) from error


def _require_own_schema(uri: str) -> None:
    import sqlalchemy
    from alembic.migration import MigrationContext
    from alembic.script import ScriptDirectory

    options = {"connect_timeout": SECONDS} if uri.startswith(("postgres", "mysql")) else {}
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
            f"if it is older, back the store up and run `mlflow db upgrade {uri}`."
        )
