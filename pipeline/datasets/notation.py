"""How people write numbers, limits and "no value". Both `re` and Arrow read these patterns."""

import re
import unicodedata

POINT, COMMA = ".", ","

_SPREADSHEET_ERRORS = r"#(N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?|NULL!)"
NO_VALUE = rf"|NA|<NA>|N/A|n/a|NULL|null|[+-]?(?i:nan)|{_SPREADSHEET_ERRORS}"
# Among numbers these mean "no value" too, but elsewhere they may name a category.
GAP = r"(?i:na|n/a|n\.a\.|n\.s\.|none|null|missing|--?|–|—|\?|\.)"
NAMED_NUMBERS = {"true": "1", "false": "0", r"\+?inf(inity)?": "inf", "-inf(inity)?": "-inf"}

LIMIT_SIGN = "^[<>≤≥]=? *"
BELOW = (
    r"[<≤].+|(?i:n\.? ?d\.?|b\.?d\.?l?\.?|blq|bloq|bql|l?lo[dq]|tr\.?|traces?|not? ?detect(ed)?"
    r"|non-?detect|undetect(ed|able)|below .+|未检出)"
)
ABOVE = r"[>≥].+|(?i:tntc|uloq|alq|over ?range|above .+)"


def number_pattern(mark: str) -> str:
    """A number with this decimal mark. The other mark, a space or ' may separate thousands."""
    other = COMMA if mark == POINT else POINT
    grouped = "|".join(f"([{sign}][0-9]{{3}})+" for sign in (other, " ", "'’"))
    plain = f"([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][+-]?[0-9]+)?"
    return f"[+-]?({plain}|[1-9][0-9]{{0,2}}({grouped})([{mark}][0-9]+)?)"


_NUMBER = re.compile(
    f"({LIMIT_SIGN})?({number_pattern(POINT)}|{number_pattern(COMMA)})"
    f"|(?i:{'|'.join(NAMED_NUMBERS)})"
)
_NOTHING = re.compile(f"{NO_VALUE}|{GAP}")


def in_ascii(text: str) -> str:
    """Full-width digits, no-break spaces and a typeset minus as their plain forms. 10² stays."""
    plain = re.sub(r"[\s！-～]", lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return plain.replace("−", "-").strip()


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(in_ascii(cell)))


def is_word(cell: str) -> bool:
    """Whether a cell holds text that is neither a number nor a way to write "no value"."""
    return not is_number(cell) and not _NOTHING.fullmatch(in_ascii(cell))


def tidy(text: object) -> str:
    """A name or a label without its padding. A date at midnight is just the date."""
    words = unicodedata.normalize("NFC", " ".join(str(text).split()))
    return re.sub(r"(?<=^\d{4}-\d\d-\d\d)[ T]00:00(:00)?$", "", words)


def key(text: object) -> str:
    """A name or a label without its letter case, width and padding."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()
