"""What the text of a cell means: nothing, or a number."""

import re
import unicodedata
from collections.abc import Iterable

MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "<na>", "?", "-", "--", "."])
# In a column of categories, these may well be real ones.
MISSING_NUMBER = MISSING | {"none", "\N{EM DASH}", "\N{EN DASH}"}

_ORNAMENTS = str.maketrans("\N{MINUS SIGN}\N{RIGHT SINGLE QUOTATION MARK}", "-'", "$€£¥₹")
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group}' ]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?",
        re.IGNORECASE | re.ASCII,
    )
    for mark, group in [(".", ","), (",", ".")]
}
_PLAIN = {mark: re.compile(rf"-?[0-9]+([{mark}][0-9]+)?") for mark in ".,"}


def folded(text: object) -> str:
    """Text without the differences that people do not mean: case, spacing, Unicode forms."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).split()).casefold()


def to_number(cell: str, mark: str) -> float | None:
    """The value of `cell` where `mark` is the decimal mark, or None if it is no number."""
    if _PLAIN[mark].fullmatch(cell):  # a short cut for nearly all cells
        return float(cell.replace(mark, "."))
    cell = folded(cell).translate(_ORNAMENTS).strip()
    if cell.startswith("(") and cell.endswith(")"):  # accountants' ways to write a minus
        cell = f"-{cell[1:-1]}"
    elif cell.endswith("-"):
        cell = f"-{cell[:-1]}"
    percent = cell.endswith("%")
    cell = cell.removesuffix("%").rstrip()
    if not _NUMBER[mark].fullmatch(cell):
        return None
    value = float(re.sub(rf"[^\deE{mark}+-]", "", cell).replace(mark, "."))
    return value / 100 if percent else value


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The only decimal mark under which all of a column's cells are numbers, if there is one."""
    marks = {".", ","}
    for cell in cells:
        if ("." in cell or "," in cell) and cell.strip() not in MISSING_NUMBER:
            marks = {mark for mark in marks if to_number(cell, mark) is not None}
            if not marks:
                break
    return marks.pop() if len(marks) == 1 else None
