"""A table's text column as the input, in UTF-8."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolve.errors import ConfigError, InputError
from evolve.plugins import Data, Facts, Inputs
from evolve.tables import Table
from evolve.tables.cells import folded

from ..tables import data, new_rows
from ..tables.choice import left_out, listed
from ..tables.columns import Column
from ..tables.encoding import Encoding
from ..tables.kinds import Kinds, Unusable

# Every row takes the room of the longest.
MAX_BYTES = 2000


def _choose(table: Table, kinds: Kinds, notes: list[str]) -> list[Column]:
    """Several columns of free text are read one after the other."""
    names = [name for name, kind in kinds.items() if kind == "text"]
    names = names or [name for name, kind in kinds.items() if len(kinds) == 1]
    if not names:
        raise InputError(f"{table.source} has no column of free text. Name it with --text.")
    notes.append(f"Inputs    the text of {listed(names)}")
    others = {n: k if isinstance(k, Unusable) else Unusable("no text") for n, k in kinds.items()}
    if reasons := left_out({name: why for name, why in others.items() if name not in names}):
        notes.append(f"Left out  {reasons}")
    columns = [{"name": name, "word": None} for name in names]
    if cut := (np.strings.str_len(_encode(table, columns)) == MAX_BYTES).sum():
        notes.append(f"Cut       {cut:,} text(s) to the first {MAX_BYTES:,} bytes")
    return columns


def _encode(table: Table, columns: list[Column]) -> NDArray[np.bytes_]:
    cells = (table.text(table.find(column["name"]), frozenset()) for column in columns)
    texts = (folded(" ".join(row)) for row in zip(*cells, strict=True))
    return np.array([text.encode(errors="replace")[:MAX_BYTES] for text in texts], dtype=np.bytes_)


AS_TEXT = Encoding(_choose, _encode)


def read(section: Any, folders: Sequence[Path], seed: int) -> Data:
    if isinstance(section, Mapping):
        if section.get("task") == "regression":
            raise ConfigError(
                "the model text predicts classes. For amounts, use the model sklearn."
            )
        section = {**section, "task": "classification"}
    return replace(data.read(section, folders, seed, AS_TEXT), suited_config="intents")


def encode(rows: Any, facts: Facts, reading: Mapping[str, Any]) -> Iterator[Inputs]:
    return new_rows.encode(rows, facts, reading, AS_TEXT)
