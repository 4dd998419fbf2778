"""A table as each of its folds sees it, on the device."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from evolve.plugins import Arrays, Facts

from .. import devices
from ..splits import whole_folds
from ..tables.scaling import Scaling, expand

# The training curve is measured on this many rows of each fold.
CURVE_ROWS = 128


class Sample:
    """Some rows for each fold, padded to one length so that they stack."""

    def __init__(
        self, rows: list[NDArray[np.intp]], features: torch.Tensor, y: NDArray[Any]
    ) -> None:
        longest = max(map(len, rows))
        padded = np.stack([np.resize(each, longest) for each in rows])
        folds = np.arange(len(rows))[:, None]
        self.features = features[torch.from_numpy(folds), torch.from_numpy(padded)]
        real = np.nonzero(np.arange(longest) < np.array([[len(each)] for each in rows]))
        order = np.argsort(padded[real], kind="stable")
        self._where = real[0][order], real[1][order]
        self.y = y[self.in_table_order(padded)]

    def in_table_order(self, stacked: NDArray[Any]) -> NDArray[Any]:
        """(fold, row, ...) -> (row, ...), without the padding."""
        return stacked[self._where]


class Folds:
    """`features` and `y` are (fold, row, ...), scaled per fold; each trains on its `rows`."""

    def __init__(self, training: Arrays, facts: Facts, device: torch.device) -> None:
        self.source, y, folds = training, training["y"], whole_folds(training)
        self.rows = [fold.trained for fold in folds]
        numbers, flags = expand(training["inputs"], facts["columns"])
        self.scaling = scaling = Scaling.fit(numbers, flags, y, self.rows)
        self.features = torch.from_numpy(scaling.apply(numbers, flags)).to(device)
        if facts["classes"]:
            targets = np.tile(y, (len(folds), 1)).astype(np.int64)
        else:
            targets = ((y - scaling.y_centre[:, None]) / scaling.y_scale[:, None]).astype(
                np.float32
            )
        self.y = torch.from_numpy(targets).to(device)
        self.held_out = Sample([fold.held_out for fold in folds], self.features, y)
        rng = np.random.default_rng(0)
        self.seen = Sample([rng.permutation(r)[:CURVE_ROWS] for r in self.rows], self.features, y)


_cached: Folds | None = None


def folds_of(training: Arrays, facts: Facts, device: str) -> Folds:
    """A worker builds them once."""
    global _cached
    if _cached is None or _cached.source is not training:
        _cached = Folds(training, facts, devices.usable(device))
    return _cached
