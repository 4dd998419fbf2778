"""What every built-in model does with an individual's predictions for held-out rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolve.ensemble import Estimate, Prediction, Probabilities
from evolve.ensemble.aggregate import Floats, entropy
from evolve.ensemble.scorers import scores_of
from evolve.plugins import Facts
from evolve.trial import Trial

from .splits import Fold


def in_table_order(by_fold: Sequence[NDArray[Any]], folds: Sequence[Fold]) -> NDArray[Any]:
    return np.concatenate(by_fold)[np.argsort(np.concatenate([fold.held_out for fold in folds]))]


def probabilities(proba: Floats) -> Probabilities:
    proba = proba / proba.sum(axis=-1, keepdims=True)
    return Probabilities(proba, entropy(proba))


def fold_mean(values: Floats) -> Floats:
    return np.add.reduce(values) / len(values)  # a third of the time of `mean` on one row


def mix_folds(stacked: Prediction) -> Prediction:
    """The even mixture of single models, whose predictions lie along the first axis."""
    if isinstance(stacked, Probabilities):
        return Probabilities(fold_mean(stacked.proba), fold_mean(stacked.noise))
    mean = fold_mean(stacked.mean)
    return Estimate(mean, fold_mean(stacked.noise), fold_mean((stacked.mean - mean) ** 2))


def hand_in(
    trial: Trial, prediction: Prediction, y: NDArray[Any], facts: Facts
) -> dict[str, float]:
    """Enter the individual for the ensemble, and return its metrics."""
    if isinstance(prediction, Probabilities):
        classes = facts["classes"]
        trial.save_predictions(np.array(classes)[y], proba=prediction.proba, classes=classes)
    else:
        trial.save_predictions(y, mean=prediction.mean, std=np.sqrt(prediction.variance))
    return scores_of(prediction, y, trial.metric)
