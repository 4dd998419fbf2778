"""Rows that are copies of each other. On two sides of a split, they flatter its score.

Rows of one unit stay together. Units are numbered in the order in which they appear.
"""

import hashlib
import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolve.errors import InputError
from evolve.plugins import Arrays

from .classes import MIN_ROWS

Units = NDArray[np.intp]
# Where inputs recur more often than this on average, new rows will repeat them too.
MOST_REPEATS = 10
# Copies disagree on the target at most this share as often as any two rows do.
DISAGREEMENT = 0.25
_PRIME = np.uint64(1099511628211)


def units_of(columns: Iterable[NDArray[Any]]) -> Units:
    """Equal for rows that are equal in all of the columns."""
    prints: Any = np.zeros(1, np.uint64)
    for column in columns:
        values = column.astype(object) if column.dtype.kind == "S" else column
        prints = (prints * _PRIME) ^ pd.util.hash_array(values)
    return pd.factorize(prints)[0]


def mean_by_unit(y: NDArray[Any], units: Units) -> NDArray[np.float64]:
    return np.bincount(units, y) / np.bincount(units)


def copies_among(inputs: NDArray[Any], y: NDArray[Any]) -> Units | None:
    """None if no inputs recur, or only as they would by chance, such as ages and sexes do."""
    columns, rng = list(np.atleast_2d(inputs.T)), np.random.default_rng(0)
    units = units_of(columns)
    if not (count := units.max() + 1) < len(y) <= MOST_REPEATS * count:
        return None
    disagreeing = (y != y[np.unique(units, return_index=True)[1]][units]).sum()
    if disagreeing > DISAGREEMENT * np.mean(y != rng.permutation(y)) * (len(y) - count):
        return None
    if inputs.dtype.kind == "S":  # texts
        return units
    by_chance = len(y) - 1 - units_of(map(rng.permutation, [*columns, y])).max()
    return units if 2 * by_chance < len(y) - count - disagreeing else None


def copies_in(*parts: Arrays) -> Units | None:
    """`copies_among` the rows of all parts, one after the other."""
    return copies_among(*(np.concatenate([rows[key] for rows in parts]) for key in ("inputs", "y")))


def digests(items: Iterable[bytes]) -> NDArray[np.bytes_]:
    return np.array([hashlib.sha1(item).hexdigest() for item in items], "S")


def where(rows: Arrays, mask: NDArray[np.bool_]) -> Arrays:
    return rows if mask.all() else {name: values[mask] for name, values in rows.items()}


def drop_copies(
    parts: dict[str, Arrays],
    noun: str,
    notes: list[str],
    units_in: Callable[[Arrays, Arrays], Units | None] = copies_in,
) -> None:
    """Each part loses the rows of which a later part has a copy."""
    for name, later in itertools.combinations(parts, 2):
        units, count = units_in(parts[name], parts[later]), len(parts[name]["y"])
        if units is not None and (is_copy := np.isin(units[:count], units[count:])).any():
            found = f"{is_copy.sum():,} of the {count:,} {name} {noun}s are also {later} {noun}s"
            if (~is_copy).sum() < min(MIN_ROWS, count / 2):
                raise InputError(f"{found}, which flatters the scores. Give each part its own.")
            notes.append(f"Left out  copies: {found}")
            parts[name] = where(parts[name], ~is_copy)
