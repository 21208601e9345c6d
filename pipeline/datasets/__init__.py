"""From a user's table to scaled training, validation and test rows.

files, text_file, workbook, layout, table    a file as named columns of cells, read as text
notation, numerals, cells                    what a cell says
relations, choice, targets                   each column's role
column, quantities, labels, dates            a column, cast by its role
problems, advice                             one message for all that is unsettled
rows, splitter, source, loader               the numbers, split
scaling, preprocessor                        what the training rows teach, saved with each model
"""

from pipeline.datasets.loader import Loader, TableFacts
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
    "TableFacts",
    "row_hashes",
]
