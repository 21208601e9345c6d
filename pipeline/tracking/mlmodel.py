"""The `MLmodel` file, by which MLflow loads a model. `log_model` would take up to 2 s for it."""

import json
import platform
from functools import lru_cache

import yaml


@lru_cache(maxsize=32)
def mlmodel_file(inputs: tuple[str, ...], outputs: tuple[tuple[str, str], ...]) -> bytes:
    """It lists no requirements: this project is not on PyPI, so its name there is a stranger's.

    MLflow passes on only the columns that a signature lists, and calls an array's columns 0, 1, …
    So each input is listed by its place and by its name, and either will do. Its type is `any`,
    since a cell may be a whole number or a mark such as `<0.1`, which MLflow refuses as a double.
    """
    names = (*range(len(inputs)), *inputs)
    columns = [{"type": "any", "name": name, "required": False} for name in names]
    results = [{"type": kind, "name": name, "required": True} for name, kind in outputs]
    content = {
        "flavors": {
            "python_function": {
                "loader_module": "pipeline.tracking.pyfunc",
                "data": "model.json",
                "python_version": platform.python_version(),
            }
        },
        "signature": {"inputs": json.dumps(columns), "outputs": json.dumps(results)},
    }
    return yaml.safe_dump(content, sort_keys=False).encode()
