"""Preparing encoded rows for a model. Each fold is fitted on its own training rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolve.ensemble.aggregate import Floats

# Beyond this many deviations, values grow only logarithmically: one typo must not wreck training.
TAIL = 4.0


def expand(inputs: Floats, columns: list[dict[str, Any]]) -> tuple[Floats, NDArray[np.bool_]]:
    """The numbers, and a flag for each category and each column with gaps."""
    numeric, flags = [], []
    for index, column in enumerate(columns):
        if "categories" in column:
            flags.append(inputs[:, index, None] == np.arange(len(column["categories"])))
        else:
            numeric.append(index)
            flags += [np.isnan(inputs[:, index, None])] if column["has_gaps"] else []
    numbers = inputs if len(numeric) == len(columns) else inputs[:, numeric]
    return numbers, np.concatenate(flags, 1) if flags else np.zeros((len(inputs), 0), bool)


@dataclass(frozen=True)
class Scaling:
    """Every array has the folds along its first axis. What a fold never saw vary counts as 0."""

    centre: Floats
    gain: Floats
    flag_gain: Floats
    y_centre: Floats
    y_scale: Floats

    @classmethod
    def fit(
        cls, numbers: Floats, flags: NDArray[np.bool_], y: Floats, folds: list[NDArray[np.intp]]
    ) -> "Scaling":
        def fit_fold(rows: NDArray[np.intp]) -> tuple[Any, ...]:
            values = np.ma.masked_invalid(numbers[rows], copy=False)
            varies = np.ma.filled(values.max(axis=0) > values.min(axis=0), False)
            deviation = np.where(varies, np.ma.filled(values.std(axis=0), 1), np.inf)
            centre = np.ma.filled(values.mean(axis=0), 0)
            seen = flags[rows].any(axis=0).astype(float)
            return centre, 1 / deviation, seen, y[rows].mean(), y[rows].std() or 1.0

        return cls(*map(np.array, zip(*map(fit_fold, folds), strict=True)))

    def of_fold(self, index: int) -> "Scaling":
        return Scaling(*(array[index : index + 1] for array in vars(self).values()))

    def apply(self, numbers: Floats, flags: NDArray[np.bool_]) -> NDArray[np.float32]:
        """(fold, row, feature)"""
        count = numbers.shape[1]
        features = np.empty((len(self.gain), len(numbers), count + flags.shape[1]), np.float32)
        scores = (numbers - self.centre[:, None]) * self.gain[:, None]
        scores[np.isnan(scores)] = 0
        if (far := np.abs(scores) > TAIL).any():
            scores[far] = np.sign(scores[far]) * (TAIL + np.log1p(np.abs(scores[far]) - TAIL))
        features[..., :count] = scores
        if flags.size:
            features[..., count:] = flags * self.flag_gain[:, None].astype(np.float32)
        return features
