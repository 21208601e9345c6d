"""Reads and writes a run's files: directly in a folder, and through MLflow anywhere else."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from pipeline.errors import PipelineError
from pipeline.tracking.calls import calling_mlflow


def local_path(uri: str) -> Path | None:
    """The folder that an artifact URI names, if it is on this machine."""
    if uri.startswith("file:"):
        _, host, path, _, _ = urlsplit(uri)
        if os.name == "nt":
            path = f"//{host}{path}" if host else path.lstrip("/")
        return Path(unquote(path))
    return Path(uri) if Path(uri).is_absolute() else None


def write(artifact_uri: str, store_uri: str, files: Mapping[str, bytes], scratch: Path) -> None:
    if folder := local_path(artifact_uri):
        _write_folder(folder, files)
        return
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as staged:
        _write_folder(Path(staged), files)
        with calling_mlflow(store_uri):
            _repository(artifact_uri, store_uri).log_artifacts(staged)


def read(artifact_uri: str, store_uri: str, name: str) -> bytes:
    if (folder := local_path(artifact_uri)) is None:
        with calling_mlflow(store_uri), tempfile.TemporaryDirectory() as staged:
            repository = _repository(artifact_uri, store_uri)
            return Path(repository.download_artifacts(name, staged)).read_bytes()
    if not (folder / name).is_file():
        raise PipelineError(
            f"The artifact {folder / name} is missing. Bring the artifacts folder back, or repeat "
            "the sweep with tracking.reuse=false."
        )
    return (folder / name).read_bytes()


def _write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    for parent in sorted({name.rpartition("/")[0] for name in files}):
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


def _repository(artifact_uri: str, store_uri: str) -> Any:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return get_artifact_repository(artifact_uri, tracking_uri=store_uri)
