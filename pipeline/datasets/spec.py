"""Temporary, until all importers take these from pipeline.datasets."""

from pipeline.datasets.preprocessor import MAX_CELLS, Scaling

__all__ = ["MAX_CELLS", "Scaling"]
