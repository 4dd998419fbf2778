"""Which rows a network trains on, and which are held out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolve.store.files import Arrays

ALWAYS_TRAINED = -1
CLASSIFICATION_METRICS = {"log_loss": "minimize", "accuracy": "maximize"}


def assign_folds(y: NDArray[Any], folds: int, seed: int, one_in: int = 10) -> NDArray[np.intp]:
    """The fold in which each row is held out. Each fold gets its share of every target value.

    One fold means one hold-out, of one row in so many.
    """
    rng = np.random.default_rng(seed)
    parts = min(len(y), folds) if folds > 1 else one_in
    by_target = np.lexsort((rng.random(len(y)), y))
    dealt = rng.permuted(np.tile(np.arange(parts), (len(y) // parts + 1, 1)), axis=1).ravel()
    fold = np.empty(len(y), dtype=np.intp)
    fold[by_target] = dealt[: len(y)]
    return fold if folds > 1 else np.where(fold == 0, 0, ALWAYS_TRAINED)


def with_valid(training: Arrays, valid: Arrays) -> Arrays:
    joined = {name: np.concatenate([training[name], valid[name]]) for name in training}
    return joined | {"fold": np.repeat([ALWAYS_TRAINED, 0], [len(training["y"]), len(valid["y"])])}


def with_parts(training: Arrays, sizes: list[int]) -> Arrays:
    """The first rows came from train files of these sizes. Any others are in no part."""
    if len(sizes) == 1:
        return training
    parts = np.repeat([*range(len(sizes)), -1], [*sizes, len(training["y"]) - sum(sizes)])
    return training | {"part": parts}


def rows_in_part(rows: NDArray[np.intp], training: Arrays, generation: int) -> NDArray[np.intp]:
    """Generations take turns on the parts. The held-out rows and the scaling stay the same."""
    if (part := training.get("part")) is None:
        return rows
    return rows[part[rows] == generation % (part.max() + 1)]
