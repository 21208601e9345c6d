"""From a user's table to scaled training, validation and test rows.

files, layout, cells, table    a file as named columns of parsed cells
choice, cleaning, problems     the `data.*` settings applied to them, or one message
rows, loader, source           the numbers, split
scaling, preprocessor          what the training rows teach, saved with each model
"""

from pipeline.datasets.loader import Loader
from pipeline.datasets.preprocessor import Dialect, Prepared, Preprocessor
from pipeline.datasets.rows import Rows, row_hashes
from pipeline.datasets.source import Dataset, Source, Split
from pipeline.datasets.spec import DataSpec

__all__ = [
    "DataSpec",
    "Dataset",
    "Dialect",
    "Loader",
    "Prepared",
    "Preprocessor",
    "Rows",
    "Source",
    "Split",
    "row_hashes",
]
