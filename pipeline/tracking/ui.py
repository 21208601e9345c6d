"""Starts MLflow's UI, and makes links into it."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, urlencode

from pipeline.errors import PipelineError
from pipeline.passwords import redact
from pipeline.tracking.calls import SETTINGS
from pipeline.tracking.probe import probe
from pipeline.tracking.run import SWEEP_TAG
from pipeline.tracking.store import LATEST_TAG, Store
from pipeline.tracking.sweeps import latest_sweep

HOST = "127.0.0.1"
START_SECONDS = 120


def latest_page(store: Store, address: str) -> str:
    """A line with the link to the latest sweep's charts."""
    # Without `workflowType`, a fresh browser opens the GenAI view, which shows no runs.
    query = {"workflowType": "machine_learning"}
    if name := os.environ.get("MLFLOW_WORKSPACE"):
        query["workspace"] = name
    page = f"{redact(address).replace(':***@', '@').rstrip('/')}/#/experiments"
    sweep = store.experiment_tags(LATEST_TAG) and latest_sweep(store)
    # There may be no sweep yet, or its runs may have been deleted.
    if not (sweep and (runs := store.tagged(SWEEP_TAG + sweep))):
        return f"There is no latest sweep to show. The experiments: {page}?{urlencode(query)}"
    query |= {"compareRunsMode": "CHART", "searchFilter": f"tags.`{SWEEP_TAG}{sweep}` != ''"}
    page += f"/{runs[0].experiment_id}/runs"
    return f"Charts of the latest sweep: {page}?{urlencode(query, quote_via=quote)}"


@contextmanager
def serve(
    uri: str, outputs: Path, port: int | None
) -> Iterator[tuple[str, "subprocess.Popen[bytes]"]]:
    """Run the UI on this machine only. Yields its address, once it answers, and its process."""
    import psutil

    probe(uri)
    port = _free_port(port)
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--workers", "1"]
    command += ["--host", HOST, "--port", str(port), "--no-serve-artifacts"]
    command += ["--default-artifact-root", (outputs.resolve() / "artifacts").as_uri()]
    # The URI goes through the environment, where other users cannot read its password.
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    environment = SETTINGS | dict(os.environ) | settings
    silent = subprocess.DEVNULL
    server = subprocess.Popen(command, env=environment, stdout=silent, stderr=silent)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _wait_for(server, port, uri)
        yield f"http://{HOST}:{port}", server
    finally:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(server.pid).children(recursive=True):
                child.kill()
        server.kill()
        server.wait()


def _free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else range(5000, 5100):
        with suppress(OSError, OverflowError), socket.create_server((HOST, port)):
            return port
    raise PipelineError(f"Port {wanted or 5000} is not free. Choose another with --port.")


def _wait_for(server: "subprocess.Popen[bytes]", port: int, uri: str) -> None:
    from http.client import HTTPConnection

    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            connection = HTTPConnection(HOST, port, timeout=START_SECONDS)
            connection.request("GET", "/health")
            connection.getresponse().close()
            return
        time.sleep(0.1)
    raise PipelineError(
        f"MLflow's UI did not start. `mlflow server --backend-store-uri {uri}` shows why."
    )
