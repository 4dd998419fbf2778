"""Opening a table from a file of any kind, or from Python."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, one_line
from . import sheets
from .delimited import read_delimited
from .header import Wanted
from .table import Reading, Table

FROM_PYTHON = "The data"


def is_table(path: Path) -> bool:
    """Whether a user's `predict` gets the file as a DataFrame."""
    return path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv"))


def _of_frame(
    frame: pd.DataFrame, source: str, wanted: Wanted, reading: Reading, is_array: bool = False
) -> Table:
    """An index with a name is a column, as it would be in a saved file."""
    is_numbered = list(frame.columns) == list(range(frame.shape[1]))
    has_names = not is_array and {*wanted.names} <= {*map(str, frame.columns)}
    names = wanted.names_for(frame.shape[1]) if is_numbered and not has_names else None
    frame = frame.set_axis(names or [str(name) for name in frame.columns], axis=1)
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels).rename(columns=str)
    if frame.columns.has_duplicates:
        raise InputError(f"{source} has two columns of one name. Give each a name of its own.")
    return Table(frame.reset_index(drop=True), source, reading, "row")


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path)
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


def open_table(data: Any, wanted: Wanted, reading: Reading) -> Table:
    """`data` is a path, a DataFrame, or what makes one."""
    if not isinstance(data, str | os.PathLike):
        return _of_frame(as_frame(data), FROM_PYTHON, wanted, reading, not hasattr(data, "columns"))
    path = Path(data)
    if not path.exists():
        raise InputError(f"There is no file {path}. Check the path.")
    if (suffix := path.suffix.lower()) in (".parquet", ".pq"):
        return _of_frame(_read_parquet(path), str(path), wanted, reading)
    if suffix in sheets.SUFFIXES:
        return sheets.read_sheet(path, wanted, reading)
    if path.is_dir() or suffix in (".zip", ".npz", ".json", ".pkl", ".feather", ".numbers"):
        raise InputError(
            f"{path} is not a table that can be read. Give a CSV, Excel or Parquet file."
        )
    return read_delimited(path, wanted, reading)


def read_typed(path: Path, reading: Reading) -> pd.DataFrame:
    """A file of unknown columns: numbers where all cells are numbers, else text."""
    table = open_table(path, Wanted(), reading)
    table.warn_of_gaps()

    def typed(name: str) -> Any:
        if table.frame[name].dtype.kind in "iufb" and not reading.missing:
            return table.frame[name].to_numpy()
        values, junk = table.try_numbers(name)
        return [cell or None for cell in table.text(name)] if junk.any() else values

    return pd.DataFrame({name: typed(name) for name in table.names})
