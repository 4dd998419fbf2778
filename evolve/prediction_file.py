"""Predictions as a CSV file, written part by part."""

import csv
import itertools
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from .errors import InputError
from .store.files import as_text, replacing


def check_destination(out: Path | None, tables: Iterable[Path]) -> None:
    if out and out.resolve() in map(Path.resolve, tables):
        raise InputError(f"--out would overwrite the data in {out}. Give another name.")
    if out and out.suffix.lower() in (".gz", ".tsv", ".xlsx", ".parquet", ".json"):
        raise InputError(f"--out is {out}, but predictions are written as CSV. End it in .csv.")


def _cells(name: str, column: pd.Series) -> list[Any]:
    if name == "prediction" or column.dtype.kind != "f":  # a label keeps its spelling, as in 1.0
        return list(map(as_text, column.tolist()))
    # Arrow finds the shortest digits several times as fast as Python.
    return pa.array(column.to_numpy()).cast(pa.string()).to_pylist()


def _write(file: IO[str], parts: Iterable[pd.DataFrame]) -> int:
    writer, count = csv.writer(file, lineterminator="\n"), 0
    for index, frame in enumerate(parts):
        if not index:
            writer.writerow(map(as_text, frame.columns))
        writer.writerows(zip(*(_cells(*entry) for entry in frame.items()), strict=True))
        count += len(frame)
    return count


def write_predictions(parts: Iterable[pd.DataFrame], out: Path | None) -> int:
    """To standard output if there is no `out`. Returns the number of rows."""
    if out is None:
        return _write(sys.stdout, parts)
    out.parent.mkdir(parents=True, exist_ok=True)
    # Replacing a device or a link, such as /dev/stdout, would destroy it.
    special = out.is_symlink() or (out.exists() and not out.is_file())
    parts = iter(parts)
    parts = itertools.chain([next(parts)], parts)  # bad input must not empty a linked file
    with out.open("w", encoding="utf-8") if special else replacing(out) as file:
        return _write(file, parts)
