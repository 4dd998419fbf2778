"""A share of the rows as the test set, for data that comes without one."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolve.errors import bad_value
from evolve.schema import text

from .classes import MIN_ROWS
from .copies import Units, mean_by_unit

SYNTHETIC_TEST_SHARE = 0.2


def path_or_share(key: str, value: Any) -> str | float:
    """The check of `data.test`. A share may arrive as text, because flags do."""
    if isinstance(value, os.PathLike):
        return text(key, value)
    try:
        share = float(value[:-1]) / 100 if str(value).endswith("%") else float(value)
    except (TypeError, ValueError):
        return text(key, value)
    if not 0 < share < 1:
        problem = f"but a share of the rows lies between 0 and 1, like 0.2. A path is ./{value}."
        raise bad_value(key, value, problem)
    return share


def draw_share(y: NDArray[Any], share: float, seed: int) -> NDArray[np.bool_]:
    """Which rows are drawn, at least one: of each class, or range of amounts, its own share."""
    rng = np.random.default_rng([seed, 1])  # not the draws that deal the folds
    count = max(1, round(share * len(y)))
    by_target = np.lexsort((rng.random(len(y)), y))
    drawn = np.zeros(len(y), dtype=bool)
    drawn[by_target[(np.arange(count) * len(y) + rng.integers(len(y))) // count]] = True
    return drawn


def draw_from_parts(
    y: NDArray[Any], units: Units, part: NDArray[np.intp], share: float, seed: int
) -> NDArray[np.bool_]:
    """`draw_share` over all train files. Each `part` must keep enough rows to train on."""
    drawn = draw_share(mean_by_unit(y, units), share, seed)[units]
    if (left := int(np.bincount(part, ~drawn).min())) < MIN_ROWS:
        problem = f"which leaves {left} to train on. Lower it, so that {MIN_ROWS} or more are left."
        raise bad_value("data.test", share, problem)
    return drawn
