"""What ties a table's rows together where the user has not said: their time, or whose they are."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolve.tables import Table

from ..copies import Units
from . import moments
from .kinds import MAX_CATEGORIES, ROW_LABEL, Kinds
from .spellings import categories_of

FEWEST_UNITS = 10
# A series steps this often in one direction. It may begin again, as for each shop.
STEADINESS = 0.9
# An id with fewer values and more rows for each is likely a category that new rows share.
MOST_ROWS_OF_ONE = 10
_SUBJECTS = re.compile("patient|subject|participant|person|user|customer|client|student|speaker")
# No unit may have more than this share of the rows, and a class must be in so many units.
LARGEST_SHARE, UNITS_OF_A_CLASS = 0.2, 5


def groups_of(table: Table, name: str) -> Units:
    """-1 where the cell is empty."""
    codes, cells = table.distinct(name)
    names, groups = np.unique(categories_of(cells), return_inverse=True)
    return np.where(names[groups] == "", -1, groups)[codes]


def stretches(times: NDArray[np.float64], count: int) -> Units:
    """About `count` spans of time with equally many rows."""
    return np.searchsorted(np.sort(times), times) * count // len(times)


def can_split(units: Units, y: NDArray[Any]) -> bool:
    """Whether every fold would still have enough of every class to learn from."""
    sizes = np.unique(units, return_counts=True)[1]
    if len(sizes) < FEWEST_UNITS or sizes.max() > LARGEST_SHARE * len(y):
        return False
    if y.dtype.kind != "i":
        return True
    spread = pd.Series(units).groupby(y).agg(["nunique", "size"])
    return bool((spread["nunique"] >= np.minimum(UNITS_OF_A_CLASS, spread["size"] // 2)).all())


def series_in(table: Table, kinds: Kinds) -> Iterator[tuple[str, NDArray[np.float64]]]:
    """The columns of dates by which the rows are in order, with their days."""
    for name in (name for name, kind in kinds.items() if kind == "dates"):
        try:
            days = moments.days_of(table, name, moments.date_order(table, name))
        except moments.AmbiguousDates:
            continue
        steps = np.sign(np.diff(days))
        rising, falling = (steps > 0).sum(), (steps < 0).sum()
        if np.isfinite(days).all() and max(rising, falling) > STEADINESS * (rising + falling):
            yield name, days


def repeated_ids(table: Table, kinds: Kinds) -> list[str]:
    """Those with the most values first."""
    counts = {name: table.frame[name].nunique() for name in filter(ROW_LABEL.fullmatch, kinds)}
    names = (n for n in counts if FEWEST_UNITS <= counts[n] < 0.9 * table.frame[n].count())
    return sorted(names, key=lambda name: -counts[name])


def subjects_in(table: Table, kinds: Kinds) -> Iterator[tuple[str, Units]]:
    """The ids that new rows are likely to have new values of, with each row's unit."""
    for name in repeated_ids(table, kinds):
        count = table.frame[name].nunique()
        is_many = count > MAX_CATEGORIES or len(table) <= MOST_ROWS_OF_ONE * count
        if is_many or _SUBJECTS.search(name.lower()):
            groups = groups_of(table, name)
            yield name, np.where(groups < 0, -1 - np.arange(len(groups)), groups)
