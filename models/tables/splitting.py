"""Setting rows of a table aside: at random, by group, or the latest."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evolve.errors import ConfigError, InputError
from evolve.schema import LEAVE_ONE_OUT
from evolve.tables import Table

from ..copies import copies_among, mean_by_unit, units_of
from ..shares import draw_share
from ..splits import ALWAYS_TRAINED, assign_folds
from . import moments, ties
from .kinds import Kinds, kind_of
from .section import DataSection

# Above this, one hold-out measures well enough and costs a fifth as much.
MAX_ROWS_FOR_FOLDS = 20_000
MAX_FOLDS = 1000
LATEST_SHARE = 0.2
# A series is dealt to the folds in so many stretches, so that neighbours stay together.
STRETCHES = 20
ROW_ORDER, COPIES, AT_RANDOM = "rows", "copies", "none"


def _refuse_gaps(table: Table, name: str, is_gap: NDArray[np.bool_]) -> None:
    if is_gap.any():
        raise InputError(
            f"{table.place(int(is_gap.argmax()))} has no '{name}', which splits the rows. "
            "Fill it in, or remove the row."
        )


def is_keyword(table: Table, value: str | None, *keywords: str) -> bool:
    """A column of that name goes first."""
    return value in keywords and value not in table.names


def group_column(table: Table, section: DataSection) -> str | None:
    if not section.group or is_keyword(table, section.group, COPIES, AT_RANDOM):
        return None
    return table.choose(section.group)


def times_of(table: Table, name: str) -> NDArray[np.float64]:
    if kind_of(table, name) == "dates":
        times = moments.days_of(table, name, moments.date_order(table, name))
    else:
        times = table.numbers(name, f", or order by a date, a number or '{ROW_ORDER}'")
    _refuse_gaps(table, name, np.isnan(times))
    return times


@dataclass(frozen=True)
class Splitter:
    """Rows of one `unit` stay together. With `times`, a share is the latest rows.

    Under `is_ordered` the held-out rows are the latest too. `tie` is the column, or `copies`, that
    was found to tie rows together when the user had named none.
    """

    y: NDArray[Any]
    seed: int
    units: NDArray[Any]
    manner: str
    times: NDArray[Any] | None = None
    is_ordered: bool = False
    tie: str | None = None

    @classmethod
    def of(
        cls,
        table: Table,
        y: NDArray[Any],
        section: DataSection,
        seed: int,
        kinds: Kinds,
        inputs: NDArray[Any],
    ) -> Self:
        rows = np.arange(len(y))
        at_random = cls(y, seed, rows, "stratified at random")
        if section.order:
            if section.group and not is_keyword(table, section.group, AT_RANDOM):
                raise ConfigError("data.group and data.order both say how to split. Keep one.")
            if is_keyword(table, section.order, ROW_ORDER):
                return cls(y, seed, rows, "the last in the table", rows, is_ordered=True)
            times = times_of(table, name := table.choose(section.order))
            return cls(y, seed, times, f"the latest by '{name}'", times, is_ordered=True)
        if group := group_column(table, section):
            groups = ties.groups_of(table, group)
            _refuse_gaps(table, group, groups < 0)
            return at_random._by_group(group, groups)
        if section.group == COPIES:
            return at_random._by_copies(units_of(np.atleast_2d(inputs.T)))
        if section.group:
            return at_random
        tied = at_random._tied(table, section, kinds, inputs)
        return next(tied, at_random)

    def _by_group(self, name: str, groups: NDArray[np.intp]) -> Self:
        return replace(self, units=groups, manner=f"each '{name}' on one side")

    def _by_copies(self, units: NDArray[np.intp]) -> Self:
        return replace(self, units=units, manner="copies of a row on one side")

    def _tied(
        self, table: Table, section: DataSection, kinds: Kinds, inputs: NDArray[Any]
    ) -> Iterator[Self]:
        asked = len(table) if section.folds == LEAVE_ONE_OUT else int(section.folds or 0)
        for name, days in ties.series_in(table, kinds):
            units = ties.stretches(days, max(STRETCHES, 2 * asked))
            manner = f"in stretches of '{name}'"
            manner += ", with the latest rows to test" if isinstance(section.test, float) else ""
            if ties.can_split(units, self.y):
                yield replace(self, units=units, manner=manner, times=days, tie=name)
        for name, groups in ties.subjects_in(table, kinds):
            is_category = name in map(table.choose, section.categorical)
            if not is_category and ties.can_split(groups, self.y):
                yield replace(self._by_group(name, groups), tie=name)
        if (copies := copies_among(inputs, self.y)) is not None:
            yield replace(self._by_copies(copies), tie=COPIES)

    def rows(self, keep: NDArray[np.intp]) -> Self:
        times = None if self.times is None else self.times[keep]
        return replace(self, y=self.y[keep], units=self.units[keep], times=times)

    def _numbered(self, units: NDArray[Any]) -> NDArray[np.intp]:
        if not (numbers := np.unique(units, return_inverse=True)[1]).any():
            raise ConfigError(f"the rows cannot be split with {self.manner}: it never differs.")
        return numbers

    def _by_unit(self) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """Each unit's mean target, and each row's unit."""
        return mean_by_unit(self.y, units := self._numbered(self.units)), units

    def share(self, share: float) -> NDArray[np.bool_]:
        """About that share of the rows, and neither none nor all."""
        if self.times is not None:
            ranks = self._numbered(self.times)
            return ranks >= max(np.sort(ranks)[-math.ceil(share * len(ranks))], 1)
        y, units = self._by_unit()
        drawn = draw_share(y, share, self.seed)[units]
        if self.y.dtype.kind == "f":
            return drawn
        # A class must keep a row to learn from.
        spared = drawn & ~np.isin(units, units[~np.isin(self.y, self.y[~drawn])])
        return spared if spared.any() else drawn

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
