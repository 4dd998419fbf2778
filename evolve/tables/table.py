"""A table whose columns can be read as numbers or as text."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError, bad_value, nearest
from ..schema import list_of, one_of, option, text
from .cells import MISSING, MISSING_NUMBER, decimal_mark, folded, to_number


def _encoding(key: str, value: Any) -> str:
    try:
        "".encode(text(key, value))
    except LookupError:
        raise bad_value(key, value, "which is no known encoding. Try cp1252 or utf-16.") from None
    return str(value).lower()


@dataclass(frozen=True)
class Reading:
    """What the user has said about a file."""

    encoding: str = option(_encoding, "utf-8")
    decimal: str | None = option(one_of(".", ","), None)
    missing: tuple[str, ...] = option(list_of(lambda key, value: str(value)), ())


class Table:
    """The frame's index is a line number for a file, and a position otherwise."""

    def __init__(self, frame: pd.DataFrame, source: str, reading: Reading, unit: str) -> None:
        self.frame, self.source, self._reading, self._unit = frame, source, reading, unit
        self.names: list[str] = list(frame.columns)

    def __len__(self) -> int:
        return len(self.frame)

    def rows(self, keep: NDArray[np.bool_]) -> "Table":
        return Table(self.frame[keep], self.source, self._reading, self._unit)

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
        frame = pd.concat(frames, keys=[table.source for table in tables])
        return Table(frame, self.source, self._reading, self._unit)

    def warn_of_gaps(self) -> None:
        """Predictions have no key, so say when they will not line up with the file's lines."""
        lines = self.frame.index
        if len(lines) and (skipped := lines[-1] - lines[0] + 1 - len(lines)):
            first = lines[int(np.argmax(np.diff(lines) > 1))] + 1
            logging.getLogger("evolve").warning(
                f"{self.source}: {skipped:,} empty row(s), from line {first} on, get no "
                "prediction. To predict such a row, write NA in one of its cells."
            )

    def find(self, name: str) -> str:
        """The column's own name, which may differ from `name` in case and spacing."""
        if name in self.frame.columns:
            return name
        found = [own for own in self.names if folded(own) == folded(name)]
        if len(found) != 1:
            headless = any(to_number(own, ".") is not None for own in self.names)
            advice = "Give the file a header line." if headless else nearest(name, self.names)
            raise InputError(f"{self.source} has no column '{name}'. {advice}")
        return found[0]

    def distinct(
        self, name: str, missing: frozenset[str] = MISSING
    ) -> tuple[NDArray[np.intp], list[str]]:
        """Each row's position among the column's distinct texts, where missing is ""."""
        codes, values = pd.factorize(self.frame[name])
        missing = missing | set(map(folded, self._reading.missing))
        cells = [str(value).strip() for value in values.tolist()]
        return codes % (len(cells) + 1), [
            *("" if cell.casefold() in missing else cell for cell in cells),
            "",
        ]

    def text(self, name: str, missing: frozenset[str] = MISSING) -> NDArray[np.object_]:
        codes, cells = self.distinct(name, missing)
        return np.array(cells, dtype=object)[codes]

    @cached_property
    def decimal_marks(self) -> dict[str, str | None]:
        """What each column of text shows of the decimal mark."""
        texts = (name for name, kind in self.frame.dtypes.items() if kind.kind not in "iufb")
        return {name: decimal_mark(map(str, self.frame[name].dropna().unique())) for name in texts}

    @cached_property
    def _common_mark(self) -> str | None:
        shown = set(self.decimal_marks.values()) - {None}
        if (self.frame.select_dtypes(float) % 1).any(axis=None):
            shown.add(".")
        return shown.pop() if len(shown) == 1 else None

    def _mark(self, name: str, cells: list[str], codes: NDArray[np.intp]) -> str:
        if mark := self._reading.decimal or self.decimal_marks.get(name) or self._common_mark:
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
            codes, cells = self.distinct(name, MISSING_NUMBER)
            mark = self._mark(name, cells, codes)
            parsed = np.array([to_number(cell, mark) if cell else np.nan for cell in cells], float)
            values = parsed[codes]
            junk = (np.array([bool(cell) for cell in cells]) & ~np.isfinite(parsed))[codes]
        for spelling in self._reading.missing:
            values[values == to_number(spelling, ".")] = np.nan
        return values, junk

    def numbers(self, name: str, advice: str = "") -> NDArray[np.float64]:
        values, junk = self.try_numbers(name)
        if junk.any():
            row = int(junk.argmax())
            raise InputError(
                f"{self.place(row)}: column '{name}' holds '{self.frame[name].iloc[row]}' "
                f"where a finite number belongs. Correct or empty that cell{advice}."
            )
        return values
