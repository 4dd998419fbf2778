"""Which rows a network trains on, and which are held out."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolve.ensemble import HeldOut
from evolve.plugins import Arrays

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


def is_held_out(training: Arrays) -> NDArray[np.bool_]:
    return training["fold"] != ALWAYS_TRAINED


def with_valid(training: Arrays, valid: Arrays) -> Arrays:
    joined = {name: np.concatenate([training[name], valid[name]]) for name in training}
    return joined | {"fold": np.repeat([ALWAYS_TRAINED, 0], [len(training["y"]), len(valid["y"])])}


def with_parts(training: Arrays, sizes: list[int]) -> Arrays:
    """The first rows came from train files of these sizes. Any others are in no part."""
    if len(sizes) == 1:
        return training
    parts = np.repeat([*range(len(sizes)), -1], [*sizes, len(training["y"]) - sum(sizes)])
    return training | {"part": parts}


def guess_of(training: Arrays, classes: list[Any] | None) -> HeldOut:
    """The same prediction for every held-out row: the mean, or the classes' shares."""
    y, fold = training["y"], training["fold"]
    held_out, known = y[is_held_out(training)], y[fold != 0] if fold.max() == 0 else y
    if not classes:
        return HeldOut.of(held_out, np.full(len(held_out), known.mean()), known.std() or 1.0)
    shares = np.bincount(known, minlength=len(classes)) / len(known)
    proba = np.broadcast_to(shares, (len(held_out), len(classes)))
    return HeldOut.of(np.array(classes)[held_out], proba=proba, classes=classes)


def rows_in_part(rows: NDArray[np.intp], training: Arrays, generation: int) -> NDArray[np.intp]:
    """Generations take turns on the parts. The held-out rows and the scaling stay the same."""
    if (part := training.get("part")) is None:
        return rows
    return rows[part[rows] == generation % (part.max() + 1)]


class Fold(NamedTuple):
    trained: NDArray[np.intp]
    held_out: NDArray[np.intp]


def whole_folds(training: Arrays) -> list[Fold]:
    fold = training["fold"]
    return [
        Fold(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(fold.max() + 1)
    ]


def fold_rows(training: Arrays, generation: int) -> list[Fold]:
    """With only those rows to train on whose turn it is."""
    return [
        Fold(rows_in_part(trained, training, generation), held_out)
        for trained, held_out in whole_folds(training)
    ]
