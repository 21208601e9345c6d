"""Tells the user's own code from Python's, ours and that of installed packages."""

import os
import sys
from pathlib import Path

import pipeline

# What a plug-in's file is called while it is loaded.
MODULE_NAME = "_pipeline_plugin"
_LIBRARIES = tuple(
    os.path.normcase(folder) + os.sep
    for folder in (str(Path(os.__file__).parent), *pipeline.__path__)
)
_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")


def is_in_library(path: str) -> bool:
    path = os.path.normcase(path)
    return path.startswith(_LIBRARIES) or any(part in path for part in _INSTALLED)


def is_users(module_name: str) -> bool:
    """Whether a module is the user's own, which a worker cannot be expected to have."""
    if module_name in ("__main__", MODULE_NAME) or module_name not in sys.modules:
        return True
    found = getattr(sys.modules[module_name], "__dict__", {})
    file = found.get("__file__")
    folders = getattr(found.get("__spec__"), "submodule_search_locations", None) or [""]
    place = file or next(iter(folders))
    return bool(place) and not is_in_library(place) and (not file or file.endswith(".py"))
