"""Tables in text files."""

import csv
import gzip
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd

from ..errors import InputError
from .header import HEADER_WITHIN_LINES, LONE, Header, Line, Wanted, find_header
from .table import Reading, Table, chosen

SEPARATORS = LONE + ";,\t|"
# More distinct numbers than this are amounts, whose spelling need not be kept.
MAX_LABELS = 1000


@contextmanager
def _opened(path: Path, encoding: str) -> Iterator[IO[str]]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding) as file:
            yield file
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding} text. Save it as {encoding}, or name its encoding, "
            "such as --encoding cp1252 or --encoding utf-16."
        ) from None
    except (OSError, EOFError, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {error}. Check the file.") from None


def _first_lines(file: IO[str]) -> Iterator[Line]:
    for position, text in enumerate(islice(file, HEADER_WITHIN_LINES)):
        for separator in SEPARATORS if text.strip(f"{SEPARATORS} \r\n") else "":
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
            if (line := Line(position, separator, [cell.strip() for cell in cells])).filled:
                yield line


def _refuse_broken_rows(path: Path, file: IO[str], header: Header) -> None:
    """pandas pads a short row, which shifts its values, and lets a stray quote swallow rows."""
    start, separator, width = header.start, header.separator, len(header.names)
    rows = csv.reader(
        islice(file, start, None), delimiter=separator, skipinitialspace=True, strict=True
    )
    line = start + 1
    try:
        for row in rows:
            filled = sum(bool(cell.strip()) for cell in row) if len(row) != width else 0
            if (len(row) < width and filled > 1) or "".join(row[width:]).strip():
                raise InputError(
                    f"{path}, line {line} has {len(row)} fields, but the table has {width}. "
                    f"Complete the row, or put quotes around values that hold '{separator}'."
                )
            line = start + rows.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line} has a quote that does not end with its field ({error}). "
            "Close it, and double any quote inside a value."
        ) from None


def _frame(path: Path, header: Header, encoding: str, as_text: Collection[str]) -> pd.DataFrame:
    """Its index is the line number."""
    names = header.names
    with _opened(path, encoding) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # columns of mixed types are sorted out cell by cell
        for _ in range(header.start - (not header.is_absent)):
            next(file)
        try:
            frame = pd.read_csv(
                file,
                sep=header.separator,
                header=None if header.is_absent else 0,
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
    frame.index += header.start + 1
    filled = frame.notna().any(axis=1)
    if len(names) == 1:  # "" is how a lone column writes a missing value
        with _opened(path, encoding) as file:
            filled |= frame.index.isin([n for n, row in enumerate(file, 1) if row.strip() == '""'])
    else:  # files that were joined repeat their header
        alike = frame[frame[names[-1]] == names[-1]]
        filled[alike.index[(alike.astype(str) == names).all(axis=1)]] = False
    return frame[filled]


def read_delimited(path: Path, wanted: Wanted, reading: Reading) -> Table:
    with _opened(path, reading.encoding) as file:
        header = find_header(str(path), list(_first_lines(file)), wanted, reading.header)
    with _opened(path, reading.encoding) as file:
        _refuse_broken_rows(path, file, header)

    def table_of(frame: pd.DataFrame) -> Table:
        return Table(frame, str(path), reading, "line", not header.is_absent)

    labels = {own for name in wanted.texts for own in chosen(name, header.names)}
    frame = _frame(path, header, reading.encoding, labels)
    for name in (name for name in labels if frame[name].nunique() > MAX_LABELS):
        with suppress(ValueError):
            frame[name] = frame[name].astype(float)
    table = table_of(frame)
    if (reading.decimal or "," in table.decimal_marks.values()) and reading.decimal != ".":
        # There, 1.234 may mean more than a thousand.
        return table_of(_frame(path, header, reading.encoding, header.names))
    return table
