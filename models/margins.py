"""From a classifier's margins to probabilities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from evolve.ensemble import Probabilities
from evolve.ensemble.aggregate import Floats

from .held_out import probabilities

# The margin of a class that a fold never saw.
UNSEEN_MARGIN = -1e4


def for_all_classes(scores: Floats, seen: NDArray[Any], count: int, unseen: float) -> Floats:
    """A column for each class, from those that an estimator has `seen`, or one margin for two."""
    filled = np.full((len(scores), count), unseen)
    filled[:, seen] = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    return filled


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
