"""From a user's table to scaled training, validation and test rows."""

from pipeline.datasets.loader import Loader
from pipeline.datasets.preprocessor import Prepared, Preprocessor
from pipeline.datasets.source import Dataset, Source, Split
from pipeline.datasets.spec import DataSpec

__all__ = ["DataSpec", "Dataset", "Loader", "Prepared", "Preprocessor", "Source", "Split"]
