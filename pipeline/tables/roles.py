"""Decide what each column is for: an input, a target, a date or an identifier."""

import re
from typing import Literal, NamedTuple

import numpy as np

from pipeline.arrays import IntArray
from pipeline.errors import PipelineError
from pipeline.tables import arrow
from pipeline.tables.cells import Cells, Kind
from pipeline.tables.columns import group_keys
from pipeline.tables.dates import DATE, NUMERIC_DATE
from pipeline.tables.spec import DataSpec
from pipeline.tables.table import ParsedTable
from pipeline.tables.wording import first_few, question, setting
from pipeline.text import count, did_you_mean

# "time": dates. "group": an identifier that repeats. "name": one that never does.
Relation = Literal["time", "group", "name"]

MOST_CATEGORIES = 30  # Text with more values than this is taken for names.
FEWEST_CODES = 8  # Fewer sites, or codes such as S01, are taken for categories.
SHARE_WITH_SUFFIX = 0.1  # With fewer, the suffixes are taken for slips.
AMOUNT = r"\s*[~≈$€£¥]?\s*[-+]?\d[\d.,]*\s*(%|[$€£¥*]|[a-zA-Zµμ°/²³]{1,8}|± ?[\d.,]+)?\s*"

_BEINGS = (
    "subject|subj|patient|participant|specimen|sample|animal|mouse|rat|person|individual|donor"
    "|user|customer|respondent|student"
)
_PLACES = (
    "site|plot|batch|well|station|school|hospital|clinic|farm|cage|litter|lab|state|case|household"
)
_NUMBERED = "id|no|nr|num|number|code|name|#"
# These are matched against a name's words, in lower case and with single spaces.
_IDENTIFIER = re.compile(
    rf"(.* )?(id|uid|uuid|pid|identifier|({_BEINGS}|{_PLACES}) ?({_NUMBERED}))|id .*|{_BEINGS}"
    r"|#|.*(编号|序号)"
)
_ROW_NUMBER = re.compile(r"(?i:no\.|nr\.?)|No|no")  # NO is a gas.
_TIME = re.compile(r"(.* )?(date|datetime|timestamp)( .*)?|.*日期")
_CODE = r"\s*\pL[\pL_ .#-]*\d+\s*"
_SAMPLE_ROWS = 1000

_ROW_NUMBERS = re.compile(r"Unnamed: 0(\.\d+)?|\.\.\.1|index|level_0|row\.?names")
_NAMING_COLUMNS = ("target", "features", "ignore", "categorical", "group", "time")


def relation(table: ParsedTable, position: int) -> Relation | None:
    cells, name = table.columns[position], table.names[position]
    words = _words(name)
    if len(present := np.flatnonzero(~cells.is_empty_or_gap)) < 2:
        return None
    sample = cells.take(present[:_SAMPLE_ROWS])
    is_named = bool(_IDENTIFIER.fullmatch(words) or _ROW_NUMBER.fullmatch(name))
    if _are_codes_with_suffixes(sample):
        return _by_repeats(_sizes(cells, present), len(cells))
    if is_text(table, position):
        # Under a name such as `date`, any spelling counts. If it is unreadable, that is said.
        looks = r".*\d.*\d.*" if _TIME.fullmatch(words) else DATE
        if arrow.matches(sample.text, looks).mean() >= 0.8:
            return "time" if len(_sizes(cells, present)) > 1 else None
        if not is_named and arrow.matches(sample.text, AMOUNT).mean() > 0.5:
            return None
        return _of_text(cells, present, sample, is_named)

    values = sample.numerals.values[sample.numerals.kinds == Kind.NUMBER]
    if not len(values):
        return None
    are_whole = (values == np.rint(values)).all()
    if (_TIME.fullmatch(words) and values.min() > 1000) or _are_numeric_dates(sample):
        return "time" if len(_sizes(cells, present)) > 1 else None
    if not are_whole or not (is_named or position == 0 or re.fullmatch(_PLACES, words)):
        return None
    if is_named:
        return _by_repeats(_sizes(cells, present), len(cells))
    if not (re.fullmatch(_PLACES, words) or _numbers_blocks(table)):
        return None
    return "group" if FEWEST_CODES <= len(_sizes(cells, present)) <= len(present) / 2 else None


def is_text(table: ParsedTable, position: int) -> bool:
    """Whether a column is one of words, rather than of numbers with some remarks among them."""
    cells = table.columns[position]
    kinds = cells.numerals.kinds
    words = np.flatnonzero(kinds == Kind.TEXT)
    if 2 * len(words) <= (~cells.is_empty_or_gap).sum():
        return False
    # In a row that is shorter than most, a number may have slipped in from the next column.
    is_whole = table.lengths >= np.median(table.lengths)
    numbers = np.unique(cells.numerals.values[(kinds == Kind.NUMBER) & is_whole])
    return len(numbers) <= len(cells.take(words).text.unique())


def _of_text(cells: Cells, present: IntArray, sample: Cells, is_named: bool) -> Relation | None:
    sizes = _sizes(cells, present)
    are_codes = len(sizes) >= FEWEST_CODES and arrow.matches(sample.text, _CODE).mean() >= 0.9
    if is_named or are_codes:
        return _by_repeats(sizes, len(cells))
    if sizes.max() == 1:
        return "name"
    is_category = len(sizes) <= min(MOST_CATEGORIES, len(present) / 2)
    is_remark = 2 * len(present) < len(cells) or 2 * sizes.max() > len(present)
    return None if is_category or is_remark or len(sizes) < FEWEST_CODES else "group"


def _by_repeats(sizes: IntArray, rows: int) -> Relation | None:
    # People often write an identifier only in the first row of its group.
    if sizes.max() == 1 and 3 * len(sizes) > 2 * rows:
        return "name"
    return "group" if len(sizes) > 2 else None


def _sizes(cells: Cells, present: IntArray) -> IntArray:
    """How many rows hold each of the column's values, however it is spelt."""
    counted = cells.take(present).text.value_counts()
    groups = group_keys(counted.field("values")).dictionary_encode().indices
    return np.bincount(arrow.to_numpy(groups), arrow.to_numpy(counted.field("counts"))).astype(int)


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z#])", " ", name).lower()
    return " ".join(re.findall(r"[^\W_]+|#", spaced))


def _are_codes_with_suffixes(sample: Cells) -> bool:
    """As 01, 02, 03a and 03b are. Nobody writes a quantity with a leading zero."""
    if (sample.numerals.kinds == Kind.TEXT).mean() < SHARE_WITH_SUFFIX:
        return False
    are_codes = arrow.matches(sample.text, r"\d+([-_ ]?\pL[\pL\d]*|[-_]\d)?").all()
    has_zeros = arrow.matches(sample.text, r"0\d+").any()
    return bool(are_codes and has_zeros)


def _are_numeric_dates(sample: Cells) -> bool:
    if not re.fullmatch(NUMERIC_DATE, sample.quote(0)):  # spares most columns the search
        return False
    # A rate that stays near 1.2020 is no month.
    varies = len(np.unique(np.floor(sample.numerals.values))) > 2
    return varies and bool(arrow.matches(sample.text, rf"\s*({NUMERIC_DATE})\s*").all())


@np.errstate(invalid="ignore", over="ignore")  # Infinite values are reported later.
def _numbers_blocks(table: ParsedTable) -> bool:
    """Whether the first column counts blocks of rows in which another one does not change."""
    steps = np.diff(table.columns[0].numerals.values)
    if table.columns[0].numerals.values[0] > 1 or not np.isin(steps, (0, 1)).all():
        return False
    changes = (np.diff(column.numerals.values) for column in table.columns[1:])
    return any(
        not change[steps == 0].any() and (change > 0).any() and (change < 0).any()
        for change in changes
    )


class ColumnChoice(NamedTuple):
    inputs: tuple[str, ...]
    targets: tuple[str, ...]
    categorical: tuple[str, ...]
    group: str | None
    time: str | None
    relations: dict[str, Relation]  # the dates and identifiers that the user has yet to decide on
    left_out: tuple[str, ...]  # without being asked to
    notes: tuple[str, ...]
    cautions: tuple[str, ...]  # what the score means, where the user has overruled the advice


def choose(table: ParsedTable, spec: DataSpec) -> ColumnChoice:
    if table.header is None and spec.header is None:
        _check_first_row(table)
    names, asked = table.names, _asked_for(table, spec)
    features, categorical = asked["features"], asked["categorical"]
    decided = {name for chosen in asked.values() for name in chosen}
    free = {name: at for at, name in enumerate(names) if name not in decided}
    relations: dict[str, Relation | None] = {
        name: "time" if name in asked["time"] else relation(table, at)
        for at, name in enumerate(names)
    }
    share_filled = {name: 1 - table.columns[at].is_empty.mean() for name, at in free.items()}

    written = table.header or names
    counters = [name for name, at in free.items() if at < 2 and _is_index(table, at)]
    unnamed = [name for name, at in free.items() if not written[at] and share_filled[name] < 0.5]
    no_inputs = asked["ignore"] + asked["group"] + asked["time"]
    usable = [name for name in names if name not in no_inputs + counters + unnamed]
    targets = asked["target"] or usable[-1:]
    candidates = [name for name in usable if name in free and name not in targets]
    empty = [name for name in candidates if not share_filled[name]]
    identifiers = [name for name in candidates if relations[name] == "name"]
    inputs = [n for n in features or usable if n not in no_inputs + targets + empty + identifiers]
    _check(table, asked, inputs, targets)

    notes = [] if table.header else [table.header_hint]
    unasked = {"row numbers": counters, "unnamed": unnamed, "empty": empty}
    unasked["another name in each row; data.features can keep one"] = identifiers
    if features:
        unasked = {}
    for why, group in unasked.items():
        if group:
            notes.append(f"dropped {count(len(group), 'column')} ({why}): {first_few(group)}.")

    undecided = {
        name: found
        for name in inputs
        if (found := relations[name]) in ("time", "group")
        and name not in categorical
        and (name in free or is_text(table, names.index(name)))
    }
    if not spec.target and not features and relations[targets[0]] == "time":
        undecided[targets[0]] = "time"
    overruled = {
        name: found
        for name, found in relations.items()
        if found and name not in (*undecided, *targets, *counters, *unnamed)
    }
    return ColumnChoice(
        tuple(inputs),
        tuple(targets),
        tuple(name for name in inputs if name in categorical),
        next(iter(asked["group"]), None),
        next(iter(asked["time"]), None),
        undecided,  # type: ignore[arg-type]
        tuple(name for group in unasked.values() for name in group),
        tuple(f"{table.label}: {note}" for note in notes),
        _cautions(overruled, inputs, spec),
    )


def locate(table: ParsedTable, names: tuple[str, ...], origin: str) -> dict[str, int]:
    """Where another table has the columns that `origin` has."""
    found = {name: at for name in names if (at := table.find(name)) is not None}
    # A lone Co must not stand in for CO as well.
    taken = {table.names[at] for name, at in found.items() if table.names[at] == name}
    absent = [
        n for n in names if n not in found or (n not in taken and table.names[found[n]] in taken)
    ]
    if absent:
        has = (
            f"Its columns: {first_few(table.names, 30)}"
            if table.header
            else "It has no column names"
        )
        raise PipelineError(
            f"{table.label} lacks {count(len(absent), 'column')} of {origin}: "
            f"{first_few(absent, 30)}. {has}. Columns are matched by name."
        )
    return found


def _check_first_row(table: ParsedTable) -> None:
    """Ask whether the first row holds names, if it alone has a label that does not repeat."""
    for position, cells in enumerate(table.columns):
        if not is_text(table, position):
            continue
        first, *others = np.bincount(arrow.distinct(cells.text)[1])
        if first == 1 and min(others, default=0) > 1:
            where = f"{table.unit} {table.lines[0]}"
            choices = {
                f"data.header={table.lines[0]}": f"takes {where} for the column names",
                "data.header=0": "takes it for a sample, in columns named column1 and so on",
            }
            raise PipelineError(
                f"{table.label}: {where} holds numbers, as a sample does, but no other sample has "
                f'"{cells.quote(0)}" in column {position + 1}.\n\n{question(choices)}'
            )


def _asked_for(table: ParsedTable, spec: DataSpec) -> dict[str, list[str]]:
    """The columns that each setting names, as the table spells them."""
    asked, unknown = {}, []
    for key in _NAMING_COLUMNS:
        value = getattr(spec, key) or ()
        found = {n: table.find_all(n) for n in ([value] if isinstance(value, str) else value)}
        asked[key] = list(dict.fromkeys(table.names[at] for ats in found.values() for at in ats))
        unknown += [
            f"data.{key}: {table.label} has no column {name}.{_hint(name, table)}"
            for name, positions in found.items()
            if not positions
        ]
        for name in found if key != "ignore" else ():
            table.find(name)  # Only columns that are left out may share a name.
    if unknown:
        columns = f"Its columns: {first_few(table.names, 100)}."
        hint = columns if table.header else f"{table.label}: {table.header_hint}"
        raise PipelineError("\n".join([*unknown, hint]))
    return asked


def _check(
    table: ParsedTable, asked: dict[str, list[str]], inputs: list[str], targets: list[str]
) -> None:
    for key in _NAMING_COLUMNS[1:]:
        if both := [name for name in targets if name in asked[key]]:
            hint = " data.task=classification predicts it." if key == "categorical" else ""
            raise PipelineError(
                f"{table.label}: {both[0]} is the target, so it cannot be in data.{key}. "
                f"Take it out, or choose another column with data.target.{hint}"
            )
    if asked["group"] and asked["group"] == asked["time"]:
        raise PipelineError(
            "Rows of the same data.time stay together anyway. Leave data.group out."
        )
    if not inputs:
        raise PipelineError(
            f"{table.label}: no column is left as an input; its columns are "
            f"{first_few(table.names)}. Name the inputs with data.features or, if the cells were "
            "split wrongly, the separator with data.separator."
        )


def _cautions(overruled: dict[str, Relation], inputs: list[str], spec: DataSpec) -> tuple[str, ...]:
    first = {found: name for name, found in reversed(overruled.items())}
    cautions = []
    if (name := first.get("time")) and not spec.time and not spec.test:
        cautions.append(
            f"Rows were split without regard to the dates in {name}, so the score holds for rows "
            f"between known ones, not for later dates. {setting('time', name)} tests those."
        )
    if (name := first.get("group")) and not spec.group and not spec.test:
        cautions.append(
            f"Rows with the same {name} stand on both sides of the split, so the score holds for "
            f"a known {name}, not for a new one. {setting('group', name)} tests that."
        )
    if used := [name for name in inputs if overruled.get(name) == "name"]:
        cautions.append(
            f"{first_few(used)} names each row and is an input, so the score may only reflect the "
            "order in which rows were collected."
        )
    return tuple(cautions)


def _hint(name: str, table: ParsedTable) -> str:
    within = [
        other for other in table.names if name.casefold() in re.split(r"[\W_]", other.lower())
    ]
    return f" Did you mean {within[0]}?" if within else did_you_mean(name, table.names)


def _is_index(table: ParsedTable, position: int) -> bool:
    """Whether pandas or R left this column of row numbers."""
    if table.header is None:
        return False
    is_unnamed = position == 0 and not table.header[0]
    if not is_unnamed and not _ROW_NUMBERS.fullmatch(table.header[position]):
        return False
    read = table.columns[position].numerals
    values = read.values[~table.blank]
    if (read.kinds == Kind.TEXT).any() or not (values == np.rint(values)).all():
        return False
    # After pandas.concat, the numbers repeat.
    return is_unnamed or len(np.unique(values)) == len(values)
