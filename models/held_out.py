"""What every built-in model does with an individual's predictions for held-out rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from evolve.ensemble import Prediction, Probabilities
from evolve.ensemble.aggregate import Floats, entropy
from evolve.ensemble.scorers import scores_of
from evolve.plugins import Facts
from evolve.trial import Trial

from .splits import Rows

# The margin of a class that a fold never saw.
UNSEEN_MARGIN = -1e4


def in_table_order(by_fold: Sequence[NDArray[Any]], folds: Sequence[Rows]) -> NDArray[Any]:
    return np.concatenate(by_fold)[np.argsort(np.concatenate([fold.held_out for fold in folds]))]


def for_all_classes(scores: Floats, seen: NDArray[Any], count: int, unseen: float) -> Floats:
    """A column for each class, from those that an estimator has `seen`, or one margin for two."""
    filled = np.full((len(scores), count), unseen)
    filled[:, seen] = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    return filled


def probabilities(proba: Floats) -> Probabilities:
    proba = proba / proba.sum(axis=1, keepdims=True)
    return Probabilities(proba, entropy(proba))


def from_margins(margins: Floats, sharpness: float) -> Probabilities:
    return probabilities(softmax(sharpness * margins.astype(np.float64), axis=1))


def best_sharpness(margins: Floats, y: NDArray[Any]) -> float:
    """The one factor that makes probabilities of margins (temperature scaling, Guo et al. 2017).

    As in Platt's method, the labels are softened, or flawless rows would ask for certainty.
    """
    rows, doubt = np.arange(len(y)), 1 / (len(y) + 2)
    seen = margins > UNSEEN_MARGIN
    unit = float(margins[seen].std()) or 1.0

    def loss(exponent: float) -> float:
        logs = log_softmax(np.exp(exponent) / unit * margins, axis=1)
        own = logs[rows, y][seen[rows, y]]
        return float(-(1 - doubt) * own.sum() / len(y) - doubt * logs[seen].mean())

    return float(np.exp(minimize_scalar(loss, bounds=(-4, 4), options={"xatol": 0.01}).x) / unit)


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
