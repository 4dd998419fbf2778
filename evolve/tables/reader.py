"""Opening a table from a file or from Python.

The caller names columns that it expects. The header is the first line that holds them, which also
settles the separator and skips any title.
"""

import csv
import gzip
import os
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import folded, to_number
from .table import Reading, Table

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 50
# More distinct numbers than this are amounts, whose spelling need not be kept.
MAX_LABELS = 1000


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
            f"{path} is not {encoding} text. Save it as {encoding}, or name its encoding, "
            "such as --encoding cp1252 or --encoding utf-16."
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
    if len(names) == 1:  # a lone column has no separator, so its commas belong to its values
        separator = ";"
    return position, separator, [name.strip() for name in names]


def _refuse_broken_rows(path: Path, file: IO[str], separator: str, start: int, width: int) -> None:
    """pandas pads a short row, which shifts its values, and lets a stray quote swallow rows."""
    rows = csv.reader(
        islice(file, start, None), delimiter=separator, skipinitialspace=True, strict=True
    )
    line = start + 1
    try:
        for row in rows:
            filled = sum(bool(cell.strip()) for cell in row) if len(row) != width else 0
            if (len(row) < width and filled > 1) or "".join(row[width:]).strip():
                raise InputError(
                    f"{path}, line {line} has {len(row)} fields, but the header has {width}. "
                    f"Complete the row, or put quotes around values that hold '{separator}'."
                )
            line = start + rows.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line} has a quote that does not end with its field ({error}). "
            "Close it, and double any quote inside a value."
        ) from None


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
        _refuse_broken_rows(path, file, separator, position + 1, len(names))

    def read(as_text: Collection[str], numbers_if_many: Collection[str] = ()) -> Table:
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
        for name in numbers_if_many:
            if frame[name].nunique() > MAX_LABELS:
                with suppress(ValueError):
                    frame[name] = frame[name].astype(float)
        filled = frame.notna().any(axis=1)
        if len(names) == 1:  # "" is how a lone column writes a missing value
            with _opened(path, reading.encoding) as file:
                filled |= frame.index.isin(
                    [n for n, row in enumerate(file, 1) if row.strip() == '""']
                )
        return Table(frame[filled], str(path), reading, "line")

    wanted_as_text = set(map(folded, texts))
    labels = [name for name in names if folded(name) in wanted_as_text]
    table = read(labels, numbers_if_many=labels)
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


def read_typed(path: Path, reading: Reading) -> pd.DataFrame:
    """A file of unknown columns: numbers where all cells are numbers, else text."""
    table = open_table(path, [], [], reading)
    table.warn_of_gaps()

    def typed(name: str) -> Any:
        if table.frame[name].dtype.kind in "iufb" and not reading.missing:
            return table.frame[name].to_numpy()
        values, junk = table.try_numbers(name)
        return [cell or None for cell in table.text(name)] if junk.any() else values

    return pd.DataFrame({name: typed(name) for name in table.names})
