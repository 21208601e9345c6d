"""Numbers only: rows, their splits and their scaling. A run's identity covers this code.

Whoever has arrays makes `Rows`, a `Splitter` and from them a `Source`, which gives a `Dataset`.
What they decided on the way reaches a run's identity through the data set's `digest`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from pipeline.datasets.preprocessor import (
    MAX_CATEGORIES,
    MAX_CELLS,
    Category,
    Preprocessor,
    Quantity,
    Scaling,
)
from pipeline.datasets.rows import BoolArray, IntArray, Rows, recode, row_hashes
from pipeline.datasets.source import Dataset, Source, Split
from pipeline.datasets.splitter import Splitter

# Temporary, until all importers take these from pipeline.tables.
if TYPE_CHECKING:
    from pipeline.tables import DataSpec, Loader, TableFacts
else:

    def __getattr__(name):
        if name in ("DataSpec", "Loader", "TableFacts"):
            return getattr(import_module("pipeline.tables"), name)
        raise AttributeError(name)


__all__ = [
    "MAX_CATEGORIES",
    "MAX_CELLS",
    "BoolArray",
    "Category",
    "DataSpec",
    "Dataset",
    "IntArray",
    "Loader",
    "Preprocessor",
    "Quantity",
    "Rows",
    "Scaling",
    "Source",
    "Split",
    "Splitter",
    "TableFacts",
    "recode",
    "row_hashes",
]
