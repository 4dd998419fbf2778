"""A table whose columns can be read as numbers or as text."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError, bad_value, nearest
from ..schema import list_of, one_of, option, text
from .cells import MISSING, MISSING_NUMBER, decimal_mark, folded, to_number
from .dates import ORDERS

PART_ROWS, PART_CELLS, FEW_ROWS = 100_000, 2_000_000, 100


def _encoding(key: str, value: Any) -> str:
    try:
        "".encode(text(key, value))
    except LookupError:
        raise bad_value(key, value, "which is no known encoding. Try cp1252 or utf-16.") from None
    return str(value).lower()


def _yes_or_no(key: str, value: Any) -> str:
    spelled = str(value).lower()
    return one_of("yes", "no")(key, {"true": "yes", "false": "no"}.get(spelled, spelled))


def part_rows(width: int) -> int:
    """How many rows are read at a time, where a file need not be in memory as a whole."""
    return max(1, min(PART_ROWS, PART_CELLS // width))


def numbered(width: int) -> list[str]:
    """The names of columns that have none."""
    return [f"column_{number}" for number in range(1, width + 1)]


def means_a_position(name: str, width: int) -> bool:
    is_number = name.isdecimal() and int(name) <= width
    return is_number or bool(re.fullmatch(r"first|last|-1|column_\d+", name, re.IGNORECASE))


def _alike(name: str, names: Sequence[str]) -> list[str]:
    return [name] if name in names else [own for own in names if folded(own) == folded(name)]


def chosen(name: str, names: Sequence[str]) -> list[str]:
    """The columns that a user may mean. Some count from 0 and some from 1."""
    if (found := _alike(name, names)) or not means_a_position(name, len(names)):
        return found
    if name.isdecimal():
        return list(names[max(0, int(name) - 1) : int(name) + 1])
    ends = {"first": names[:1], "last": names[-1:], "-1": names[-1:]}
    return list(ends.get(name.lower(), []))


@dataclass(frozen=True)
class Reading:
    """What the user has said about a file."""

    encoding: str = option(_encoding, "utf-8")
    decimal: str | None = option(one_of(".", ","), None)
    missing: tuple[str, ...] = option(list_of(lambda key, value: str(value)), ())
    dates: str | None = option(one_of(*ORDERS), None)
    header: str | None = option(_yes_or_no, None)
    sheet: str | None = option(text, None)


class Table:
    """The frame's index is a line number for a file, and a position otherwise."""

    def __init__(
        self, frame: pd.DataFrame, source: str, reading: Reading, unit: str, has_header: bool = True
    ) -> None:
        self.names: list[str] = frame.columns.tolist()
        kinds = zip(self.names, frame.dtypes.tolist(), strict=True)
        self._kinds = {
            name: kind.kind if isinstance(kind, np.dtype) else "" for name, kind in kinds
        }
        for name in [name for name, kind in self._kinds.items() if kind == "m"]:
            frame = frame.assign(**{name: frame[name].dt.total_seconds()})
        self.frame, self.source, self.reading, self._unit = frame, source, reading, unit
        self.has_header = has_header
        self._positions = {name: index for index, name in enumerate(self.names)}

    def __len__(self) -> int:
        return len(self.frame)

    def _like(self, frame: pd.DataFrame) -> "Table":
        return Table(frame, self.source, self.reading, self._unit, self.has_header)

    def rows(self, keep: NDArray[np.bool_]) -> "Table":
        return self if keep.all() else self._like(self.frame[keep])

    def place(self, row: int) -> str:
        entry = self.frame.index[row]
        source, number = entry if isinstance(entry, tuple) else (self.source, entry)
        return f"{source}, {self._unit} {number}"

    def followed_by(self, others: Sequence["Table"]) -> "Table":
        """The rows of several files, which may differ in the order and case of their columns."""
        if not others:
            return self
        tables = [self, *others]
        frames = [
            t.frame[list(map(t.find, self.names))].set_axis(self.names, axis=1) for t in tables
        ]
        return self._like(pd.concat(frames, keys=[table.source for table in tables]))

    def find(self, name: str, is_option: bool = False) -> str:
        """The column's own name, which may differ from `name` in case and spacing."""
        if len(found := [name] if name in self._positions else _alike(name, self.names)) == 1:
            return found[0]
        advice = nearest(name, self.names)
        advice = advice if is_option or advice.startswith("Did") else "Add it."
        if not self.has_header:
            advice = (
                f"It seems to have no header line, so its columns are {self.names[0]} to "
                f"{self.names[-1]}. Name one of these, add a header, or say with --header yes or "
                "--header no whether it has one."
            )
        raise InputError(f"{self.source} has no column '{name}'. {advice}")

    def choose(self, name: str) -> str:
        """As `find`, for an option, which may also give a position."""
        found = chosen(name, self.names)
        if len(found) > 1 and name.isdecimal():
            raise InputError(
                f"{self.source}: column {name} is '{found[0]}' counted from 1, and '{found[1]}' "
                "counted from 0. Give its name."
            )
        return found[0] if len(found) == 1 else self.find(name, is_option=True)

    def _factorized(self, name: str) -> tuple[NDArray[np.intp], list[Any]]:
        try:
            codes, values = pd.factorize(self.frame[name])
        except TypeError:
            raise InputError(
                f"{self.source}: column '{name}' holds lists or the like. Give each cell one "
                "value, or name the column with --drop."
            ) from None
        return codes % (len(values) + 1), values.tolist()

    def _cells(self, values: list[Any], missing: frozenset[str]) -> list[str]:
        missing = missing | set(map(folded, self.reading.missing))
        cells = (str(value).strip() for value in values)
        return [*("" if cell.casefold() in missing else cell for cell in cells), ""]

    def distinct(
        self, name: str, missing: frozenset[str] = MISSING
    ) -> tuple[NDArray[np.intp], list[str]]:
        """Each row's position among the column's distinct texts, where missing is ""."""
        codes, values = self._factorized(name)
        return codes, self._cells(values, missing)

    def text(self, name: str, missing: frozenset[str] = MISSING) -> NDArray[np.object_]:
        codes, cells = self.distinct(name, missing)
        return np.array(cells, dtype=object)[codes]

    @cached_property
    def decimal_marks(self) -> dict[str, str | None]:
        """What each column of text shows of the decimal mark."""
        texts = (name for name, kind in self.frame.dtypes.items() if kind.kind not in "iufb")
        return {
            name: decimal_mark(self.frame[name].dropna().astype(str).unique()) for name in texts
        }

    @cached_property
    def common_mark(self) -> str | None:
        shown = set(self.decimal_marks.values()) - {None}
        floats = (self.frame[name] for name, kind in self.frame.dtypes.items() if kind.kind == "f")
        if any((np.modf(each.to_numpy(float, na_value=0))[0] != 0).any() for each in floats):
            shown.add(".")
        return shown.pop() if len(shown) == 1 else None

    def _mark(self, name: str, cells: list[str], codes: NDArray[np.intp]) -> str:
        if mark := self.reading.decimal or self.decimal_marks.get(name) or self.common_mark:
            return mark
        for position, cell in enumerate(cells):
            if "," in cell and (whole := to_number(cell, ".")) and (part := to_number(cell, ",")):
                raise InputError(
                    f"{self.place(int(np.argmax(codes == position)))}: '{cell}' in column '{name}' "
                    f"could be {part:g} or {whole:g}. "
                    "Say which decimal mark the file has: --decimal . or --decimal ,"
                )
        counts = Counter(m for m in ".," for cell in cells if to_number(cell, m) is not None)
        return "," if counts[","] > counts["."] else "."

    def try_numbers(self, name: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """The column's values, NaN where missing, and which rows hold something else."""
        column = self.frame[name]
        if column.dtype.kind in "iuf":
            values = column.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
            junk = np.isinf(values)
        else:
            codes, held = self._factorized(name)
            cells = self._cells(held, MISSING_NUMBER)
            mark = self._mark(name, cells, codes)
            parsed = np.array([to_number(cell, mark) if cell else np.nan for cell in cells], float)
            # A spreadsheet's own numbers have no decimal mark to misread.
            exact = [index for index, value in enumerate(held) if type(value) is float]
            parsed[exact] = [held[index] for index in exact]
            values = parsed[codes]
            junk = (np.array([bool(cell) for cell in cells]) & ~np.isfinite(parsed))[codes]
        for spelling in self.reading.missing:
            values[values == to_number(spelling, ".")] = np.nan
        return values, junk

    def plain_numbers(self, names: Collection[str]) -> dict[str, NDArray[np.float64]]:
        """Those that need only a cast. With few rows, a call for each would be all the time."""
        plain = [name for name in names if self._kinds[name] in ("i", "u", "f")]
        if self.reading.missing or not plain or len(self) > FEW_ROWS:
            return {}
        values = self.frame.to_numpy()[:, list(map(self._positions.get, plain))].astype(float)
        return {} if np.isinf(values).any() else dict(zip(plain, values.T, strict=True))

    def numbers(self, name: str, advice: str = "") -> NDArray[np.float64]:
        values, junk = self.try_numbers(name)
        self.refuse(name, junk, "a finite number", advice)
        return values

    def refuse(self, name: str, junk: NDArray[np.bool_], wanted: str, advice: str = "") -> None:
        if junk.any():
            row = int(junk.argmax())
            raise InputError(
                f"{self.place(row)}: column '{name}' holds '{self.frame[name].iloc[row]}' "
                f"where {wanted} belongs. Correct or empty that cell{advice}."
            )
