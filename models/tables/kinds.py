"""Deciding what a column holds: numbers, categories, dates, times of day or free text."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolve.errors import InputError
from evolve.tables import Table, dates

MAX_CATEGORIES = 100
KINDS = ("numbers", "categories", "dates", "times", "text")
ROW_LABEL = re.compile(r"(?i:unnamed: \d+|index|row|no\.?|#|(.*[ _.-])?id)|.*[a-z]I[dD]")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?([^\d\s.,].{0,11})")
# So many distinct cells are enough to tell what kind they are.
_SAMPLE = 2000


class Unusable(NamedTuple):
    reason: str


Kinds = dict[str, str | Unusable]


def mostly_numbers(values: NDArray[np.float64], junk: NDArray[np.bool_]) -> bool:
    """A few words among numbers are mistakes; taking them all as categories would hide that."""
    return bool(junk.sum() <= np.isfinite(values).sum() / 4)


def _holds_numbers(table: Table, name: str) -> bool:
    values, junk = table.try_numbers(name)
    if mostly_numbers(values, junk):
        return True
    # However often it comes, a word such as "unknown" among many amounts stands for a gap.
    return table.frame[name][junk].nunique() <= 3 and len(np.unique(values[~junk])) > 12


def _refuse_units(table: Table, name: str, cells: list[str]) -> None:
    units = Counter(found[1] for found in map(_WITH_UNIT.fullmatch, cells) if found)
    for unit, count in units.most_common(1):
        if count > max(5, len(cells) / 2):
            raise InputError(
                f"{table.source}: column '{name}' holds numbers with the unit '{unit}'. "
                "Move the unit to the header, or name the column with --categorical or --drop."
            )


def _kind_of_moments(cells: list[str]) -> str | None:
    if sum(map(dates.looks_like_moment, cells)) <= len(cells) / 2:
        return None
    valid = {
        "dates": max(np.isfinite(dates.to_days(cells, order)).mean() for order in dates.ORDERS),
        "times": np.isfinite(dates.to_hours(cells)).mean(),
    }
    kind = max(valid, key=lambda kind: valid[kind])
    return kind if valid[kind] > 0.5 else None


def kind_of(table: Table, name: str) -> str | Unusable:
    if table.frame[name].dtype.kind == "M":
        return "dates"
    if _holds_numbers(table, name):
        if ROW_LABEL.fullmatch(name):
            values = table.try_numbers(name)[0]
            if not (values % 1).any() and len(np.unique(values)) == len(values):
                return Unusable("a row label")
        return "numbers"
    codes, cells = table.distinct(name)
    filled = list({cell.casefold(): cell for cell in cells if cell}.values())
    sample = filled[:: len(filled) // _SAMPLE + 1]
    if kind := _kind_of_moments(sample):
        return kind
    _refuse_units(table, name, sample)
    rows = np.array([bool(cell) for cell in cells])[codes].sum()
    if len(filled) > max(10, rows / 2):
        # Chinese and Japanese are written without spaces.
        is_prose = np.mean([" " in cell or not cell.isascii() for cell in sample]) > 0.2
        return "text" if is_prose else Unusable("labels of single rows")
    is_prose = np.mean([cell.count(" ") for cell in sample]) >= 3
    return "text" if is_prose and len(filled) > MAX_CATEGORIES else "categories"
