"""Opening a table from a file of any kind, or from Python."""

import logging
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, one_line
from . import sheets
from .delimited import read_delimited
from .header import Wanted
from .table import Reading, Table, part_rows

FROM_PYTHON = "The data"


def is_table(path: Path) -> bool:
    """Whether a user's `predict` gets the file as a DataFrame."""
    return path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv"))


def _of_frame(
    frame: pd.DataFrame, source: str, wanted: Wanted, reading: Reading, is_array: bool = False
) -> Table:
    """An index with a name is a column, as it would be in a saved file."""
    given = frame.columns.tolist()
    names = list(map(str, given))
    if given == list(range(len(given))) and (is_array or not {*wanted.names} <= {*names}):
        names = wanted.names_for(len(given)) or names
    frame = frame if names == given else frame.set_axis(names, axis=1)
    if levels := [name for name in frame.index.names if name and name not in names]:
        frame = frame.reset_index(levels).rename(columns=str)
    if frame.columns.has_duplicates:
        raise InputError(f"{source} has two columns of one name. Give each a name of its own.")
    frame.index = pd.RangeIndex(len(frame))  # `frame` is no object of the user's
    return Table(frame, source, reading, "row")


def _parquet_frames(path: Path, in_parts: bool) -> Iterator[pd.DataFrame]:
    from pyarrow.parquet import ParquetFile

    try:
        if in_parts and path.is_file() and (file := ParquetFile(path)).metadata.num_rows:
            batches = file.iter_batches(part_rows(file.metadata.num_columns))
            yield from (batch.to_pandas() for batch in batches)
        else:
            yield pd.read_parquet(path)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as Parquet ({one_line(error)}). Save it again."
        ) from None


def as_frame(data: Any) -> pd.DataFrame:
    """A mapping of single values is one row, and so is a Series that names them."""
    is_named = isinstance(data, Mapping) or (
        isinstance(data, pd.Series) and data.index.inferred_type == "string"
    )
    if is_named and all(np.ndim(value) == 0 for _, value in data.items()):
        data = [dict(data)]
    data = data.toarray() if hasattr(data, "toarray") else data
    try:
        return pd.DataFrame(data.to_pandas() if hasattr(data, "to_pandas") else data)
    except (TypeError, ValueError) as error:
        raise InputError(f"The data is not a table ({error}). Pass a DataFrame.") from None


def _tables(data: Any, wanted: Wanted, reading: Reading, in_parts: bool) -> Iterator[Table]:
    if not isinstance(data, str | os.PathLike):
        yield _of_frame(as_frame(data), FROM_PYTHON, wanted, reading, not hasattr(data, "columns"))
    elif not (path := Path(data)).exists():
        raise InputError(f"There is no file {path}. Check the path.")
    elif (suffix := path.suffix.lower()) in (".parquet", ".pq"):
        earlier = 0
        for frame in _parquet_frames(path, in_parts):
            table = _of_frame(frame, str(path), wanted, reading)
            table.frame.index += earlier
            earlier += len(table)
            yield table
    elif suffix in sheets.SUFFIXES:
        yield sheets.read_sheet(path, wanted, reading)
    elif path.is_dir() or suffix in (".zip", ".npz", ".json", ".pkl", ".feather", ".numbers"):
        raise InputError(
            f"{path} is not a table that can be read. Give a CSV, Excel or Parquet file."
        )
    else:
        yield from read_delimited(path, wanted, reading, in_parts)


def open_table(data: Any, wanted: Wanted, reading: Reading) -> Table:
    """`data` is a path, a DataFrame, or what makes one."""
    (table,) = _tables(data, wanted, reading, in_parts=False)
    return table


def rows_to_predict(
    data: Any, wanted: Wanted, reading: Reading, in_parts: bool = True
) -> Iterator[Table]:
    """Predictions have no key, so this says when they will not line up with the file's lines."""
    before, skipped, first = np.empty(0, int), 0, 0
    for table in _tables(data, wanted, reading, in_parts):
        lines = np.concatenate([before, table.frame.index])
        if (gaps := np.diff(lines) - 1).any():
            skipped, first = skipped + gaps.sum(), first or lines[np.argmax(gaps > 0)] + 1
        before = lines[-1:]
        yield table
    if skipped:
        logging.getLogger("evolve").warning(
            f"{table.source}: {skipped:,} empty row(s), from line {first} on, get no "
            "prediction. To predict such a row, write NA in one of its cells."
        )


def read_typed(path: Path, reading: Reading) -> pd.DataFrame:
    """A file of unknown columns: numbers where all cells are numbers, else text."""
    (table,) = rows_to_predict(path, Wanted(), reading, in_parts=False)

    def typed(name: str) -> Any:
        if table.frame[name].dtype.kind in "iufb" and not reading.missing:
            return table.frame[name].to_numpy()
        values, junk = table.try_numbers(name)
        return [cell or None for cell in table.text(name)] if junk.any() else values

    return pd.DataFrame({name: typed(name) for name in table.names})
