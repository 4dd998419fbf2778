"""Tables in text files."""

import csv
import gzip
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd

from ..errors import InputError
from .header import HEADER_WITHIN_LINES, LONE, Header, Line, Wanted, find_header
from .table import Reading, Table, chosen, part_rows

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
    except pd.errors.ParserError as error:
        raise InputError(f"{path} cannot be read: {error}. Check its quotes.") from None
    except (OSError, EOFError, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {error}. Check the file.") from None


def _first_lines(file: IO[str]) -> Iterator[Line]:
    for position, text in enumerate(islice(file, HEADER_WITHIN_LINES)):
        for separator in SEPARATORS if text.strip(f"{SEPARATORS} \r\n") else "":
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
            if (line := Line(position, separator, [cell.strip() for cell in cells])).filled:
                yield line


def _is_plain(file: IO[str], header: Header) -> bool:
    """With no quotes, counting separators checks the rows ten times as fast as splitting them."""
    separator, count = header.separator, len(header.names) - 1
    lines = islice(file, header.start, None)
    return all(line.count(separator) == count and '"' not in line for line in lines)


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


def _quietly(call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """pandas warns of columns of mixed types, which are sorted out cell by cell."""
    with warnings.catch_warnings(action="ignore"):
        return call(*arguments, **options)


def _frames(
    path: Path, header: Header, encoding: str, as_text: Collection[str], rows: int | None
) -> Iterator[pd.DataFrame]:
    """So many `rows` at a time, or all. The index is the line number."""
    names, quoted = header.names, []
    if len(names) == 1:  # "" is how a lone column writes a missing value
        with _opened(path, encoding) as file:
            quoted = [number for number, row in enumerate(file, 1) if row.strip() == '""']
    with _opened(path, encoding) as file:
        for _ in range(header.start - (not header.is_absent)):
            next(file)
        frames = _quietly(
            pd.read_csv,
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
            iterator=True,
            chunksize=rows,
        )
        while (frame := _quietly(next, frames, None)) is not None:
            frame.index += header.start + 1
            filled = frame.notna().any(axis=1) | frame.index.isin(quoted)
            if len(names) > 1:  # files that were joined repeat their header
                alike = frame[frame[names[-1]] == names[-1]]
                filled[alike.index[(alike.astype(str) == names).all(axis=1)]] = False
            yield frame if filled.all() else frame[filled]


def read_delimited(path: Path, wanted: Wanted, reading: Reading, in_parts: bool) -> Iterator[Table]:
    encoding = reading.encoding
    with _opened(path, encoding) as file:
        header = find_header(str(path), list(_first_lines(file)), wanted, reading.header)
        file.seek(0)
        if not _is_plain(file, header):
            file.seek(0)
            _refuse_broken_rows(path, file, header)
    labels = {own for name in wanted.texts for own in chosen(name, header.names)}
    rows = part_rows(len(header.names)) if in_parts else None

    def tables(reading: Reading, as_text: bool, skipped: int) -> Iterator[Table]:
        frames = _frames(path, header, encoding, header.names if as_text else labels, rows)
        for index, frame in enumerate(islice(frames, skipped, None), skipped):
            for name in (n for n in labels if not as_text and frame[n].nunique() > MAX_LABELS):
                with suppress(ValueError):
                    frame[name] = frame[name].astype(float)
            table = Table(frame, str(path), reading, "line", not header.is_absent)
            marks = table.decimal_marks
            if not (as_text or reading.decimal) and "," in marks.values():
                yield from tables(reading, True, index)  # there, 1.234 may be over a thousand
                return
            has_point = "." in (mark for name, mark in marks.items() if name not in labels)
            if wanted.comma_is_usual and not (reading.decimal or has_point):
                table.reading = reading = replace(reading, decimal=",")
            yield table
            if in_parts:  # all parts must be read alike
                reading = replace(reading, decimal=reading.decimal or table.common_mark)

    return tables(
        reading, reading.decimal != "." and bool(reading.decimal or wanted.comma_is_usual), 0
    )
