"""The files by which MLflow loads a model. Its `log_model` would take up to 2 s to write them."""

import json
import platform
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import yaml

from pipeline.datasets import Preprocessor
from pipeline.paths import PACKAGE
from pipeline.training import prediction_columns

# MLflow makes every kind of environment from this one file, and a sweep writes it for each run.
ENVIRONMENT = "conda.yaml"


def pyfunc_files(preprocessor: Preprocessor, versions: Mapping[str, str]) -> dict[str, bytes]:
    """`versions` are those of the libraries that the model needs besides ours."""
    inputs = () if preprocessor.takes_arrays else preprocessor.inputs
    no_rows = np.empty((0, len(preprocessor.outputs)))
    columns = prediction_columns(preprocessor, no_rows, prefix="").items()
    outputs = tuple((name, "string" if c.dtype == object else "double") for name, c in columns)
    return {"MLmodel": _mlmodel(inputs, outputs), ENVIRONMENT: _environment(*versions.items())}


def mlflow_version() -> str | None:
    """Importing MLflow, or even importlib.metadata, would cost more than a small sweep."""
    if (mlflow := find_spec("mlflow")) and mlflow.origin:
        for folder in Path(mlflow.origin).parents[1].glob("mlflow-*.dist-info"):
            return folder.stem.partition("-")[2]
    return None


@lru_cache(maxsize=32)
def _mlmodel(inputs: tuple[str, ...], outputs: tuple[tuple[str, str], ...]) -> bytes:
    """MLflow passes on only the columns that a signature lists, and calls an array's 0, 1, …

    So each input is listed by its place and by its name, and either will do. Its type is `any`,
    since a cell may be a whole number or a mark such as `<0.1`, which MLflow refuses as a double.
    A model of arrays lists no inputs, since MLflow would insist on one number type.
    """
    names = (*range(len(inputs)), *inputs)
    columns = [{"type": "any", "name": name, "required": False} for name in names]
    results = [{"type": kind, "name": name, "required": True} for name, kind in outputs]
    content = {
        "flavors": {
            "python_function": {
                "loader_module": "pipeline.tracking.pyfunc",
                "data": "model.json",
                "env": ENVIRONMENT,
                "python_version": platform.python_version(),
            }
        },
        "signature": {
            "inputs": json.dumps(columns) if inputs else None,
            "outputs": json.dumps(results),
        },
    }
    return yaml.safe_dump(content, sort_keys=False).encode()


@cache
def _environment(*libraries: tuple[str, str]) -> bytes:
    versions = {"mlflow": mlflow_version(), "numpy": np.__version__} | dict(libraries)
    # PyPI knows no local versions, such as the `+cpu` of PyTorch's own index.
    requirements = [f"{name}=={v.partition('+')[0]}" for name, v in versions.items() if v]
    if origin := _origin_of_this_project():
        requirements.append(origin)
    content = {
        "name": "mlflow-env",
        "channels": ["conda-forge"],
        "dependencies": [f"python={platform.python_version()}", "pip", {"pip": requirements}],
    }
    return yaml.safe_dump(content, sort_keys=False).encode()


def _origin_of_this_project() -> str | None:
    """The URL of its checkout, or that which it was installed from.

    Never its name: it is not on PyPI, where that could only install a stranger's package.
    """
    for record in PACKAGE.parent.glob("optimizer_pipeline-*.dist-info/direct_url.json"):
        origin = json.loads(record.read_bytes())
        if repository := origin.get("vcs_info"):
            return f"{repository['vcs']}+{origin['url']}@{repository['commit_id']}"
        return str(origin["url"])
    return PACKAGE.parent.as_uri() if (PACKAGE.parent / "pyproject.toml").is_file() else None
