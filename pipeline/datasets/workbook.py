"""Reads one sheet of an Excel workbook as a grid."""

from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from pipeline.datasets.cells import Cells, as_text
from pipeline.datasets.files import HEAD, FileRequest, Grid, check_size, library_errors
from pipeline.datasets.notation import is_number
from pipeline.errors import PipelineError

SheetRows = dict[int, list[Any]]  # by row number, without the blank ones


def read_workbook(path: Path, request: FileRequest) -> Grid:
    with path.open("rb") as file, library_errors(path, "a workbook"):
        book = CalamineWorkbook.from_filelike(file)
        known = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
        known |= {name.strip().casefold(): name for name in book.sheet_names}
        if name := known.get((request.sheet or request.usual_sheet or "").strip().casefold()):
            return _grid(_rows(book, name), name)
        if request.sheet:
            raise PipelineError(
                f"{path} has no sheet {request.sheet}. Its sheets: {', '.join(book.sheet_names)}."
            )
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        name, rows = _first_with_data(book, names)
    note = f"read sheet {name}, of {', '.join(names)}; data.sheet=NAME chooses another."
    return _grid(rows, name, (note,) if len(names) > 1 else ())


def _first_with_data(book: CalamineWorkbook, names: list[str]) -> tuple[str, SheetRows]:
    """Passes over covers and notes. If no sheet has numbers, the longest is taken."""
    sheets = {}
    for name in names:
        sheets[name] = rows = _rows(book, name)
        head = list(rows.values())[:HEAD]
        if sum(any(is_number(as_text(cell)) for cell in cells) for cells in head) > 2:
            return name, rows
    return max(sheets.items(), key=lambda sheet: len(sheet[1]))


def _rows(book: CalamineWorkbook, name: str) -> SheetRows:
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    check_size(f"The sheet {name}", sheet.total_height, sheet.total_width)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    filled = [sum(bool(str(cell).strip()) for cell in cells) for cells in rows]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if top >= len(rows) or left >= len(rows[top]):
            continue
        if filled[top] <= 1 and left < right:  # a title or a footnote across the table
            continue
        for number in range(top, min(bottom + 1, len(rows))):
            for place in range(left, min(right + 1, len(rows[number]))):
                rows[number][place] = rows[top][left]
    return {number: cells for number, cells in enumerate(rows, 1) if filled[number - 1]}


def _grid(rows: SheetRows, sheet: str, notes: tuple[str, ...] = ()) -> Grid:
    objects = np.array(list(rows.values()), dtype=object)
    columns = [Cells.of_objects(column.tolist()) for column in objects.T]
    lines, lengths = np.array(list(rows), np.int64), np.full(len(rows), len(columns))
    return Grid(columns, lines, lengths, sheet=sheet, notes=notes, objects=objects)
