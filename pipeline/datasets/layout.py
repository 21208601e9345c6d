"""Find the table among titles, units, totals and footnotes."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from pipeline.datasets.cells import GAPS, TEXT, as_text, read_cell
from pipeline.datasets.files import HEAD, FileRequest, Grid, Row, is_number
from pipeline.datasets.wording import key, places
from pipeline.errors import PipelineError

BATCH = 512  # rows; more would not fit the processor's cache
MOST_FOOTER_ROWS = 20
_AMOUNT = re.compile(r"(^|\s)\W?\d+([.,]\d+)?($|[\s%])")
_TOTAL = re.compile(
    r"((grand )?totals?|sum|mean|average|median|sd|std|stdev|min|max|合计|总计|平均值?|均值):?",
    re.IGNORECASE,
)


class Kinds(NamedTuple):
    """The positions of a row's numbers, of its words, and of all its filled cells."""

    numbers: frozenset[int]
    words: frozenset[int]
    filled: frozenset[int]

    @classmethod
    def of(cls, cells: list[Any]) -> "Kinds":
        filled = frozenset(i for i, cell in enumerate(cells) if as_text(cell))
        numbers = frozenset(i for i in filled if is_number(cells[i]))
        words = (i for i in filled - numbers if read_cell(cells[i])[1] == TEXT)
        return cls(numbers, frozenset(i for i in words if key(cells[i]) not in GAPS), filled)


class TableFinder:
    """A grid's column names and data rows. Whatever else it skips goes into `notes`."""

    def __init__(self, grid: Grid, request: FileRequest) -> None:
        self._rows, self.separator = grid.rows, grid.separator
        self.label = f"{request.path} (sheet {grid.sheet})" if grid.sheet else request.path
        self.unit = "line" if grid.separator else "row"
        self.notes = list(grid.notes)
        head = list(islice(grid.rows, HEAD + (request.header or 0)))
        if not head:
            raise PipelineError(f"{self.label} is empty. It needs a row for each sample.")

        body = islice((k for _, cells in reversed(head) if (k := Kinds.of(cells)).numbers), 20)
        sample = list(body) or [Kinds.of(cells) for _, cells in head[-20:]]
        self._used = frozenset().union(*(row.filled for row in sample))
        self._numeric = frozenset(
            i
            for i in self._used
            if sum(i in row.numbers for row in sample) >= max(1, sum(i in r.words for r in sample))
        )

        at = self._find_header(head, request)
        if at is None:
            start = next((i for i, row in enumerate(head) if self._is_data(row[1])), 0)
            self._skipped(head[:start], "above the table")
            self.names = None
            self.width = max(len(cells) for _, cells in head[start:])
        else:
            start = at + 1
            while start < min(at + 3, len(head) - 1) and self._is_units(head[start:]):
                start += 1
            self._skipped(head[:at], "above the column names")
            self._skipped(head[at + 1 : start], "as units")
            self.names = [as_text(cell) for cell in head[at][1]]
            if not request.header and any(map(is_number, self.names)):
                self.notes.append(
                    f"took {self.unit} {head[at][0]} for column names, though it holds numbers; "
                    "data.header=0 reads it as a sample."
                )
            if self._lacks_first_name(head[start:]):
                self.names.insert(0, "")
            self.width = len(self.names)
        self._first = head[start:]

    def _find_header(self, head: list[Row], request: FileRequest) -> int | None:
        if request.header == 0:
            return None
        if request.header:
            if request.header not in (lines := [line for line, _ in head]):
                raise PipelineError(
                    f"{self.label}: data.header={request.header} names an empty {self.unit}."
                )
            return lines.index(request.header)
        usual = set(map(key, request.usual_names))
        scores = {}
        for at, (line, cells) in enumerate(head):
            names, kinds = [key(cell) for cell in cells], Kinds.of(cells)
            counted = [name for name in names if name] == list(map(str, range(len(kinds.filled))))
            if counted and len(kinds.filled) > 2:
                return at  # how pandas names columns that have no names
            wide = 2 * len(kinds.filled & self._used) > len(self._used)
            if wide and ((usual and usual <= set(names)) or not self._numeric):
                return at
            if wide and kinds.words & self._numeric:
                # Names are words, and differ. A blank line sets titles apart from them.
                distinct = [{names[i] for i in s & self._used} for s in (kinds.words, kinds.filled)]
                scores[at] = sum(map(len, distinct)), line - at
            elif wide and self._is_data(cells):
                if not scores and at and len(Kinds.of(head[at - 1][1]).words) > 1:
                    return at - 1  # too few names for the cells below, which is then reported
                break
        return max(scores, key=scores.__getitem__, default=None)

    def _is_data(self, cells: list[Any]) -> bool:
        kinds = Kinds.of(cells)
        if not kinds.words or (not kinds.words & self._numeric and len(kinds.filled) > 2):
            return bool(kinds.numbers)
        return 2 * len(kinds.numbers & self._numeric) > len(self._numeric)

    def _is_units(self, rows: list[Row]) -> bool:
        (_, cells), *below = rows
        kinds = Kinds.of(cells)
        if all(set(as_text(cell)) <= set("-–—") for cell in cells):
            return True
        if any(as_text(cells[i]) != "1" for i in kinds.numbers):  # 1 is a unit too
            return False
        units = kinds.words & self._numeric
        if len(units) == 1 and (kinds.words > units or _AMOUNT.search(str(cells[min(units)]))):
            return False  # more likely a sample with one bad cell
        # A remark such as n.d. comes again further down, and a unit does not.
        again = any(cells[i] in other[i : i + 1] for i in units for _, other in below)
        return len(units) > len(kinds.numbers) and not again

    def _lacks_first_name(self, rows: list[Row]) -> bool:
        """R's write.table gives its row numbers no header cell at all."""
        named = len(self.names or ())
        if self.separator not in (" ", "\t") or named not in self._used:
            return False
        numbers = {cells[0] for _, cells in rows if len(cells) == named + 1 and cells[0].isdigit()}
        return len(numbers) == len(rows)

    def _is_footer(self, rows: list[Row], below: list[Row]) -> bool:
        cells = rows[-1][1]
        kinds = Kinds.of(cells)
        if (first := min(kinds.filled)) not in kinds.words or len(self._used) == 1:
            return False
        if _TOTAL.fullmatch(label := as_text(cells[first])):
            if key(label) in ("min", "max") and not below:  # alone, they may be people
                return any(_TOTAL.fullmatch(as_text(cell)) for cell in rows[-2][1])
            return all(label not in map(as_text, other) for _, other in rows[-HEAD:-1])
        alone = len(kinds.filled) == 1 or (self.separator == " " and not kinds.numbers)
        sample_name = label.count(" ") < 2 and any(map(str.isalnum, label))
        return alone and bool(self._numeric) and (first in self._numeric or not sample_name)

    def _skipped(self, rows: list[Row], why: str) -> None:
        if rows:
            self.notes.append(f"skipped {places(self.unit, [line for line, _ in rows])} {why}.")

    def batches(self) -> Iterator[list[Row]]:
        """The data rows, each with one cell for every column."""
        batch, short = self._first, list[int]()
        while following := list(islice(self._rows, BATCH)):
            if len(following) == BATCH:  # the footer cannot start in `batch`
                yield self._squared(batch, short)
                batch = []
            batch += following
        footer: list[Row] = []
        while len(batch) > 1 and len(footer) < MOST_FOOTER_ROWS and self._is_footer(batch, footer):
            footer.insert(0, batch.pop())
        self._skipped(footer, "below the table")
        if not batch:
            raise PipelineError(f"{self.label} has column names but no rows below them.")
        yield self._squared(batch, short)
        if short:
            self.notes.append(f"took the cells absent from {places(self.unit, short)} as empty.")

    def _squared(self, batch: list[Row], short: list[int]) -> list[Row]:
        for line, cells in batch:
            if (count := len(cells)) == self.width:
                continue
            if self.separator == " " or any(map(str.strip, cells[self.width :])):
                raise PipelineError(
                    f"{self.label}, line {line} has {count} cells where the table has {self.width} "
                    "columns. Put quotation marks around cells that hold the separator, write NA "
                    "for no value, or give the line of the column names, as in data.header=3 "
                    "(0 for none)."
                )
            if self.names is None or any(self.names[count:]):
                short.append(line)
            cells[:] = cells[: self.width] + [""] * (self.width - count)
        return batch
