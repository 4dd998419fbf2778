"""Finding a table's header among its first lines, or finding that it has none.

The caller names columns that it expects. The header is the line that holds them, which also settles
the separator and skips any title.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import InputError
from .cells import MISSING_NUMBER, folded, to_number
from .dates import looks_like_moment
from .table import means_a_position, numbered

HEADER_WITHIN_LINES = 50
# The separator of a lone column, whose commas and semicolons belong to its values.
LONE = "\x1f"


@dataclass(frozen=True)
class Wanted:
    """Columns in `texts` stay as written. `layouts` name the columns where no header does.

    With `comma_is_usual`, 1.234 is over a thousand unless the file shows otherwise.
    """

    names: Collection[str] = ()
    texts: Collection[str] = ()
    layouts: Sequence[Sequence[str]] = ()
    comma_is_usual: bool = False

    def names_for(self, width: int) -> list[str] | None:
        return next((list(layout) for layout in self.layouts if len(layout) == width), None)


class Line(NamedTuple):
    """One way to split the line at `position`."""

    position: int
    separator: str
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


class Header(NamedTuple):
    """`start` is the position of the line after it, or of the first row if it `is_absent`."""

    start: int
    separator: str
    names: list[str]
    is_absent: bool


def _is_value(cell: str) -> bool:
    return any(to_number(cell, mark) is not None for mark in ".,") or looks_like_moment(cell)


def matches(line: Line, wanted: Wanted) -> set[str]:
    return set(map(folded, line.cells)) & set(map(folded, wanted.names)) - {""}


def _body(lines: Sequence[Line]) -> list[Line]:
    """The lines of the commonest shape, from the first that is no padded title."""
    shapes = Counter((line.separator, len(line.cells)) for line in lines if line.filled > 1)
    if not shapes:
        return [line for line in lines if line.separator == lines[0].separator]
    # Decimal commas split every row too, so a comma yields to a separator that is as regular.
    shape = max(shapes, key=lambda shape: (shapes[shape], shape[0] != ",", shape[1]))
    body = [line for line in lines if (line.separator, len(line.cells)) == shape]
    return body[next(index for index, line in enumerate(body) if line.filled > 1) :]


def _is_a_row(line: Line, lines: Sequence[Line], wanted: Wanted) -> bool | None:
    """None if nothing tells it from a header."""
    if line.cells == list(map(str, range(len(line.cells)))) and line.cells[1:]:
        return False  # how pandas names columns
    others = [o.cells for o in lines if o.separator == line.separator and o.cells != line.cells]
    found, values, recurring = matches(line, wanted), False, False
    for index, cell in enumerate(line.cells):
        column = [row[index] for row in others if len(row) == len(line.cells)]
        column = [other for other in column if other.casefold() not in MISSING_NUMBER]
        if cell.casefold() in MISSING_NUMBER:
            continue
        if _is_value(cell):
            values = True
        elif sum(map(_is_value, column)) > 0.8 * len(column) > 0 or (
            folded(cell) in found and (cell not in column or len(line.cells) < 3)
        ):
            return False
        recurring |= cell in column and folded(cell) not in found
    if found and not recurring and not any(means_a_position(n, len(line.cells)) for n in found):
        return False  # such as years for names
    return (values or recurring) or None


def _named(source: str, line: Line) -> Header:
    cells = list(line.cells)
    while cells and not cells[-1]:
        cells.pop()
    names = [name or f"Unnamed: {index}" for index, name in enumerate(cells)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"{source}: the header, line {line.position + 1}, has '{name}' {count} times. "
                "Give each column a name of its own, or --header no if that line is a row."
            )
    return Header(line.position + 1, line.separator, names, False)


def _unnamed(source: str, body: Sequence[Line], wanted: Wanted, is_told: bool) -> Header:
    first = body[0]
    filled = max(i + 1 for line in body for i, cell in enumerate(line.cells) if cell)
    if not (is_told and wanted.layouts):
        return Header(first.position, first.separator, numbered(filled), True)
    if names := wanted.names_for(len(first.cells)) or wanted.names_for(filled):
        return Header(first.position, first.separator, names, True)
    widths = " or ".join(str(width) for width in sorted({*map(len, wanted.layouts)}))
    raise InputError(
        f"{source} has no header, and {filled} columns where {widths} are needed. "
        "Give it the columns of the training table, in their order."
    )


def find_header(source: str, lines: Sequence[Line], wanted: Wanted, said: str | None) -> Header:
    """`lines` are not empty. `said` is what the user says: yes, it has a header, or no."""
    if not lines:
        raise InputError(f"{source} is empty. It needs a header and rows.")

    def fit(line: Line) -> tuple[int, bool, int]:
        # With nothing to go by, or a title that repeats a name, the fullest line wins.
        found, distinct = matches(line, wanted), len(set(line.cells) - {""})
        return len(found), distinct > 1, len(line.cells) if found else distinct

    best, body = max(lines, key=fit), _body(lines)
    found = matches(best, wanted)
    if said == "no" and not len(found) == len(wanted.names) > 1:
        is_lone = {*map(len, wanted.layouts)} == {1} and lines[0].separator == LONE
        return _unnamed(source, lines[:1] if is_lone else body, wanted, is_told=True)
    if found and not _is_a_row(best, lines, wanted):
        return _named(source, best)
    # Where a title has several cells, the header is the first line that is nearly full.
    first = next((line for line in body if line.filled >= 0.8 * best.filled), body[0])
    is_a_row = said != "yes" and bool(wanted.names) and _is_a_row(first, lines, wanted)
    if is_a_row:
        return _unnamed(source, body, wanted, is_told=False)
    if is_a_row is None and all(means_a_position(n, len(first.cells)) for n in wanted.names):
        raise InputError(
            f"{source}, line {first.position + 1} could be a header or a row. "
            "Give --header yes or --header no."
        )
    return _named(source, first)
