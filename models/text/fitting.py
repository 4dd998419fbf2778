"""Individuals of the `text` model: a linear classifier per fold, and their mean for new texts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolve.ensemble import Prediction
from evolve.errors import EvolveError
from evolve.plugins import Arrays, Facts
from evolve.store.files import read_arrays, write_arrays
from evolve.trial import Trial

from ..held_out import hand_in, in_table_order
from ..margins import best_sharpness, from_margins
from ..splits import fold_rows, is_held_out
from .config import TextConfig
from .features import Kind, count, counts_of, only, rarity, weighted

WEIGHTS = "model.npz"
# A worker counts each kind of n-gram in its texts once.
_counted: dict[Kind, tuple[NDArray[Any], Any]] = {}


def _count_once(texts: NDArray[np.bytes_], kind: Kind) -> Any:
    if kind not in _counted or _counted[kind][0] is not texts:
        _counted[kind] = texts, count(texts, kind)
    return _counted[kind][1]


def fit(config: TextConfig, trial: Trial, training: Arrays, facts: Facts) -> dict[str, float]:
    from .linear import train_linear  # predicting needs no torch

    y, folds, classes = training["y"], fold_rows(training, trial.generation), len(facts["classes"])
    counts = counts_of(config.features, partial(_count_once, training["inputs"]))
    columns, rows = np.unique(counts.indices, return_counts=True)
    if not len(columns := columns[rows >= config.features.min_count]):
        raise EvolveError("no n-gram is in min_count of the texts")
    counts, margins = only(counts, columns), []
    weights, idfs, biases = np.zeros((len(columns), classes), np.float32), [], []
    rng = np.random.default_rng(trial.seed)
    for fold in folds:
        idfs.append(rarity(counts[fold.trained], config.features))
        features = weighted(counts, idfs[-1], columns, config.features)
        own, bias = train_linear(
            config.classifier, features[fold.trained], y[fold.trained], classes, rng
        )
        weights += own / len(folds)
        biases.append(bias)
        margins.append((features[fold.held_out] @ own + bias).astype(np.float64))
    held_out, truth = in_table_order(margins, folds), y[is_held_out(training)]
    sharpness = best_sharpness(held_out, truth)
    saved = {
        "columns": columns,
        "idf": np.max(idfs, axis=0),
        "weights": weights.astype(np.float16),
        "bias": np.mean(biases, axis=0),
        "sharpness": sharpness,
    }
    write_arrays(trial.weights / WEIGHTS, saved)
    return hand_in(trial, from_margins(held_out, sharpness), truth, facts)


def restore(config: TextConfig, weights: Path) -> Callable[[NDArray[Any]], Prediction]:
    saved = read_arrays(weights / WEIGHTS)
    columns, matrix = saved["columns"], saved["weights"].astype(np.float32)

    def predict(texts: NDArray[Any]) -> Prediction:
        if not len(texts):
            return from_margins(np.zeros((0, matrix.shape[1])), 1)
        counts = only(counts_of(config.features, partial(count, texts)), columns)
        margins = weighted(counts, saved["idf"], columns, config.features) @ matrix + saved["bias"]
        return from_margins(margins, float(saved["sharpness"]))

    return predict
