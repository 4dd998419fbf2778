"""Setting rows of a table aside: at random, by group, or the latest."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolve.errors import ConfigError, InputError
from evolve.schema import LEAVE_ONE_OUT
from evolve.tables import Table

from ..shares import draw_share
from ..splits import ALWAYS_TRAINED, assign_folds
from . import moments
from .kinds import kind_of
from .section import DataSection
from .spellings import categories_of

# Above this, one hold-out measures well enough and costs a fifth as much.
MAX_ROWS_FOR_FOLDS = 20_000
MAX_FOLDS = 1000
LATEST_SHARE = 0.2
ROW_ORDER, COPIES = "rows", "copies"


def _refuse_gaps(table: Table, name: str, is_gap: NDArray[np.bool_]) -> None:
    if is_gap.any():
        raise InputError(
            f"{table.place(int(is_gap.argmax()))} has no '{name}', which splits the rows. "
            "Fill it in, or remove the row."
        )


def is_grouped_by_copies(table: Table, section: DataSection) -> bool:
    return section.group == COPIES and COPIES not in table.names


def fingerprints(table: Table) -> NDArray[np.uint64]:
    """Equal for rows that are."""
    return pd.util.hash_pandas_object(table.frame, index=False, categorize=False).to_numpy()


def _groups(table: Table, name: str) -> NDArray[np.intp]:
    codes, cells = table.distinct(name)
    names, groups = np.unique(categories_of(cells), return_inverse=True)
    _refuse_gaps(table, name, (names == "")[groups[codes]])
    return groups[codes]


def times_of(table: Table, name: str) -> NDArray[np.float64]:
    if kind_of(table, name) == "dates":
        times = moments.days_of(table, name, moments.date_order(table, name))
    else:
        times = table.numbers(name, f", or order by a date, a number or '{ROW_ORDER}'")
    _refuse_gaps(table, name, np.isnan(times))
    return times


@dataclass(frozen=True)
class Splitter:
    """Rows of one `unit` stay together. Under `is_ordered`, later rows have higher units."""

    y: NDArray[Any]
    units: NDArray[Any]
    is_ordered: bool
    manner: str
    seed: int

    @classmethod
    def of(cls, table: Table, y: NDArray[Any], section: DataSection, seed: int) -> Self:
        rows = np.arange(len(y))
        if section.group and section.order:
            raise ConfigError("data.group and data.order both say how to split. Keep one.")
        if is_grouped_by_copies(table, section):
            return cls(y, fingerprints(table), False, "copies of a row on one side", seed)
        if section.group:
            name = table.choose(section.group)
            return cls(y, _groups(table, name), False, f"each '{name}' on one side", seed)
        if section.order == ROW_ORDER and ROW_ORDER not in table.names:
            return cls(y, rows, True, "the last in the table", seed)
        if section.order:
            name = table.choose(section.order)
            return cls(y, times_of(table, name), True, f"the latest by '{name}'", seed)
        return cls(y, rows, False, "stratified at random", seed)

    def rows(self, keep: NDArray[np.bool_]) -> Self:
        return replace(self, y=self.y[keep], units=self.units[keep])

    def _by_unit(self) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """Each unit's mean target, and each row's unit."""
        _, units, sizes = np.unique(self.units, return_inverse=True, return_counts=True)
        if len(sizes) < 2:
            raise ConfigError(f"the rows cannot be split with {self.manner}: it never differs.")
        return np.bincount(units, self.y) / sizes, units

    def share(self, share: float) -> NDArray[np.bool_]:
        """About that share of the rows, and neither none nor all."""
        y, units = self._by_unit()
        if self.is_ordered:
            first = np.sort(units)[-math.ceil(share * len(units))]
            return units >= max(first, 1)
        drawn = draw_share(y, share, self.seed)[units]
        if self.y.dtype.kind == "i":  # a class must keep a row to learn from
            drawn &= np.isin(self.y, self.y[~drawn]) | (len(y) < len(units))
        return drawn

    def folds(self, asked: int | str | None) -> NDArray[np.intp]:
        """The fold in which each row is held out."""
        if self.is_ordered:
            if asked not in (None, 1):
                raise ConfigError("data.folds would train on the future of data.order. Remove it.")
            return np.where(self.share(LATEST_SHARE), 0, ALWAYS_TRAINED)
        y, units = self._by_unit()
        if asked == LEAVE_ONE_OUT and len(y) > MAX_FOLDS:
            raise ConfigError(
                f"leaving one out would train {len(y):,} models for each config, past the limit "
                f"of {MAX_FOLDS:,}. Give a number of folds, such as 10."
            )
        usual = 5 if len(units) <= MAX_ROWS_FOR_FOLDS else 1
        count = len(y) if asked == LEAVE_ONE_OUT else int(asked or usual)
        return assign_folds(y, count, self.seed, one_in=min(10, len(y)))[units]
