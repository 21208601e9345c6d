"""Moves artifacts to and from wherever MLflow keeps them: a folder, a server or a bucket."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipeline.tracking.calls import calling_mlflow
from pipeline.tracking.store import write_files


def upload(artifact_uri: str, store_uri: str, files: Mapping[str, bytes], scratch: Path) -> None:
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        write_files(Path(folder), files)
        with calling_mlflow(store_uri):
            _repository(artifact_uri, store_uri).log_artifacts(folder)


def download(artifact_uri: str, store_uri: str, name: str) -> bytes:
    with calling_mlflow(store_uri), tempfile.TemporaryDirectory() as folder:
        repository = _repository(artifact_uri, store_uri)
        return Path(repository.download_artifacts(name, folder)).read_bytes()


def _repository(artifact_uri: str, store_uri: str) -> Any:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return get_artifact_repository(artifact_uri, tracking_uri=store_uri)
