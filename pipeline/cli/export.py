"""Writes a table of predictions as a CSV file that a spreadsheet opens safely."""

import codecs
from itertools import count
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import compute, csv

from pipeline.errors import PipelineError
from pipeline.report.table import FORMULA, NUMBER


def write_table(table: pd.DataFrame, wanted: Path | None, source: Path, folder: Path) -> Path:
    """Write to `wanted`, or to a new file in `folder` that is named after `source`."""
    if wanted and wanted.exists() and source.exists() and wanted.samefile(source):
        raise PipelineError(f"--output would overwrite {source}. Give it another name.")
    if wanted and wanted.suffix.lower() != ".csv":
        raise PipelineError(f"Predictions are written as CSV. Name the output {wanted.stem}.csv.")
    names = (f"{source.stem}{f'-{number}' if number > 1 else ''}.csv" for number in count(1))
    path = wanted or next(folder / name for name in names if not (folder / name).exists())
    path.parent.mkdir(parents=True, exist_ok=True)
    columns = [_as_text(_column(values)) for _, values in table.items()]
    header = _as_text(pa.array([str(name) for name in table.columns])).to_pylist()
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8)  # Without it, Excel misreads all but ASCII.
        csv.write_csv(pa.table(columns, names=header), file)
    return path


def _column(values: pd.Series) -> pa.Array:
    return pa.array(values if values.dtype.kind in "biuf" else values.astype("string"))


def _as_text(column: pa.Array) -> pa.Array:
    try:
        column.cast(pa.float64(), safe=False)  # Far quicker than searching numbers for formulas.
    except pa.ArrowInvalid:
        is_number = compute.match_substring_regex(column, NUMBER)
        quoted = compute.replace_substring_regex(column, FORMULA, r"'\0")
        return compute.if_else(is_number, column, quoted)
    return column
