"""A table from a file or from Python, with columns that are read as numbers or as text.

The caller names columns that it expects. The header is the first line that holds them, which also
settles the separator and skips any title.
"""

import csv
import gzip
import os
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError, nearest
from .cells import MISSING, MISSING_NUMBER, decimal_mark, folded, to_number

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 50


@dataclass(frozen=True)
class Reading:
    """What the user has said about a file."""

    encoding: str = "utf-8"
    decimal: str | None = None
    missing: Sequence[str] = ()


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
        return f"{self.source}, {self._unit} {self.frame.index[row]}"

    def find(self, name: str) -> str:
        """The column's own name, which may differ from `name` in case and spacing."""
        if name in self.frame.columns:
            return name
        found = [own for own in self.names if folded(own) == folded(name)]
        if len(found) != 1:
            raise InputError(f"{self.source} has no column '{name}'. {nearest(name, self.names)}")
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

    def _mark(self, name: str, cells: list[str], codes: NDArray[np.intp]) -> str:
        shown = set(self.decimal_marks.values()) - {None}
        if any(
            kind.kind == "f" and (self.frame[n] % 1).any() for n, kind in self.frame.dtypes.items()
        ):
            shown.add(".")
        mark = self._reading.decimal or self.decimal_marks.get(name)
        if mark := mark or (shown.pop() if len(shown) == 1 else None):
            return mark
        for position, cell in enumerate(cells):
            readings = {to_number(cell, each) for each in ".,"} - {None} if "," in cell else set()
            if len(readings) == 2:
                raise InputError(
                    f"{self.place(int(np.argmax(codes == position)))}: '{cell}' in column '{name}' "
                    f"could be {' or '.join(f'{value:g}' for value in sorted(readings))}. "  # type: ignore[type-var]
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


def is_table(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv"))


@contextmanager
def _opened(path: Path, encoding: str) -> Iterator[IO[str]]:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".zip", ".npz", ".json"):
        raise InputError(f"{path} is not a text table. Save it as CSV.")
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding) as file:
            yield file
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Check the path.") from None
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding} text. Save it as {encoding}, or give its encoding when you "
            "fit, such as --encoding cp1252 or --encoding utf-16."
        ) from None
    except (OSError, EOFError, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {error}. Check the file.") from None


def _find_header(
    path: Path, lines: list[str], expected: Collection[str]
) -> tuple[int, str, list[str]]:
    """The header's position, its separator and its names."""
    wanted = set(map(folded, expected))
    splits = [
        (position, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for position, line in enumerate(lines)
        for separator in SEPARATORS
        if line.strip()
    ]
    if not splits:
        raise InputError(f"{path} is empty. It needs a header and rows.")

    def fit(split: tuple[int, str, list[str]]) -> tuple[int, bool, int]:
        # With nothing to go by, or a title that repeats a name, the fullest line wins.
        names = set(map(folded, split[2])) - {""}
        return len(wanted & names), len(names) > 1, len(split[2]) if wanted & names else len(names)

    position, separator, names = max(splits, key=fit)
    if not wanted and all(to_number(name, ".") is not None for name in names if name):
        position, separator, names = max(splits[: len(SEPARATORS)], key=fit)
    return position, separator, [name.strip() for name in names]


def _refuse_ragged_rows(path: Path, file: IO[str], separator: str, start: int, width: int) -> None:
    """pandas pads a short row, which would move its values into the wrong columns."""
    rows = csv.reader(islice(file, start, None), delimiter=separator, skipinitialspace=True)
    for row in rows:
        filled = sum(bool(cell.strip()) for cell in row) if len(row) != width else 0
        if (len(row) < width and filled > 1) or "".join(row[width:]).strip():
            raise InputError(
                f"{path}, line {start + rows.line_num} has {len(row)} fields, but the header has "
                f"{width}. Complete the row, or put quotes around values that hold '{separator}'."
            )


def _read_file(
    path: Path, expected: Collection[str], texts: Collection[str], reading: Reading
) -> Table:
    with _opened(path, reading.encoding) as file:
        lines = list(islice(file, HEADER_WITHIN_LINES))
        position, separator, header = _find_header(path, lines, expected)
    while header and not header[-1]:
        header.pop()
    names = [name or f"Unnamed: {index}" for index, name in enumerate(header)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"{path}: the header, line {position + 1}, has '{name}' {count} times. "
                "Give each column a name of its own."
            )
    with _opened(path, reading.encoding) as file:
        _refuse_ragged_rows(path, file, separator, position + 1, len(names))

    def read(as_text: Collection[str]) -> Table:
        with _opened(path, reading.encoding) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # columns of mixed types are sorted out cell by cell
            for _ in range(position):
                next(file)
            try:
                frame = pd.read_csv(
                    file,
                    sep=separator,
                    header=0,
                    names=names,
                    usecols=range(len(names)),
                    index_col=False,
                    dtype=dict.fromkeys(as_text, object),
                    keep_default_na=False,
                    na_values=[""],
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    float_precision="round_trip",
                )
            except pd.errors.ParserError as error:
                raise InputError(f"{path} cannot be read: {error}. Check its quotes.") from None
        frame.index += position + 2
        return Table(frame.dropna(how="all"), str(path), reading, "line")

    table = read([name for name in names if folded(name) in set(map(folded, texts))])
    if (reading.decimal or "," in table.decimal_marks.values()) and reading.decimal != ".":
        return read(names)  # there, 1.234 may mean more than a thousand
    return table


def open_table(
    data: Any, expected: Collection[str], texts: Collection[str], reading: Reading
) -> Table:
    """`data` is a path, a DataFrame, or what makes one. Columns in `texts` stay as written."""
    if isinstance(data, str | os.PathLike):
        return _read_file(Path(data), expected, texts, reading)
    if isinstance(data, Mapping | pd.Series) and all(np.ndim(v) == 0 for _, v in data.items()):
        data = [dict(data)]
    try:
        frame = pd.DataFrame(data).reset_index(drop=True)
    except ValueError as error:
        raise InputError(f"The data is not a table ({error}). Pass a DataFrame.") from None
    unnamed = isinstance(frame.columns, pd.RangeIndex) and frame.shape[1] == len(expected)
    frame.columns = list(expected) if unnamed else [str(name) for name in frame.columns]
    if frame.columns.has_duplicates:
        raise InputError("The data has two columns of one name. Give each a name of its own.")
    return Table(frame, "The data", reading, "row")


def read_typed(path: Path) -> pd.DataFrame:
    """A file of unknown columns: numbers where all cells are numbers, else text."""
    table = open_table(path, [], [], Reading())
    columns: dict[str, Any] = {}
    for name in table.names:
        values, junk = table.try_numbers(name)
        as_read = table.frame[name].dtype.kind in "iufb"
        texts = junk.any() and not as_read
        columns[name] = (
            table.frame[name].to_numpy() if as_read else table.text(name) if texts else values
        )
    return pd.DataFrame(columns).replace("", np.nan)
