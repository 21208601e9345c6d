"""The conditions under which MLflow's own code runs."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.errors import PipelineError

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
