"""Writes a table of predictions as a CSV file that a spreadsheet opens safely."""

import codecs
import re
from itertools import count
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import compute, csv

from pipeline.errors import PipelineError
from pipeline.files import whole_file
from pipeline.tables import Dialect
from pipeline.text import FORMULA, NUMBER

# How our own files start. A spreadsheet that saves one again leaves the quotation marks out.
_OUR_HEADER = re.compile(
    codecs.BOM_UTF8 + rb'("([^"]|"")*"[,;])+"predicted_([^"]|"")*"([,;]"([^"]|"")*")*\n'
)


def output_path(wanted: Path | None, source: Path, folder: Path, force: bool) -> Path:
    """`wanted`, if it may be written, or else a new file in `folder` named after `source`."""
    if wanted is None:
        names = (f"{source.stem}{f'-{number}' if number > 1 else ''}.csv" for number in count(1))
        return next(folder / name for name in names if not (folder / name).exists())
    if wanted.exists() and source.exists() and wanted.samefile(source):
        raise PipelineError(f"--output would overwrite {source}. Give it another name.")
    if wanted.suffix.lower() != ".csv":
        raise PipelineError(f"Predictions are written as CSV. Name the output {wanted.stem}.csv.")
    if wanted.exists() and not force and not _is_our_output(wanted):
        raise PipelineError(
            f"{wanted} exists, and is not an earlier output of predict. Give --output another "
            "name, or add --force to replace that file."
        )
    return wanted


def write_table(table: pd.DataFrame, path: Path, dialect: Dialect) -> None:
    columns = [_column(values, dialect) for _, values in table.items()]
    header = _without_formulas(pa.array([str(name) for name in table.columns])).to_pylist()
    with whole_file(path) as file:
        file.write(codecs.BOM_UTF8)  # Without it, Excel misreads all but ASCII.
        options = csv.WriteOptions(delimiter=dialect.separator)
        csv.write_csv(pa.table(columns, names=header), file, options)


def _is_our_output(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_OUR_HEADER.match(file.read(2**20)))


def _column(values: pd.Series, dialect: Dialect) -> pa.Array:
    """Cells that were read as text stay as they were written. Numbers get the decimal mark."""
    if values.dtype == object and dialect.decimal != ".":  # A workbook's cells
        values = values.map(lambda c: str(c).replace(".", ",") if isinstance(c, float) else c)
    if values.dtype.kind not in "biuf":
        return _without_formulas(pa.array(values.astype("string")))
    numbers = pa.array(values)
    if dialect.decimal == ".":
        return numbers
    return compute.replace_substring(numbers.cast(pa.string()), ".", dialect.decimal)


def _without_formulas(column: pa.Array) -> pa.Array:
    try:
        column.cast(pa.float64(), safe=False)  # Far quicker than searching numbers for formulas.
    except pa.ArrowInvalid:
        is_number = compute.match_substring_regex(column, NUMBER)
        quoted = compute.replace_substring_regex(column, FORMULA, r"'\0")
        return compute.if_else(is_number, column, quoted)
    return column
