"""Predictions and their weighted mixtures, with uncertainty in two parts.

`noise` is the aleatoric part: what each model expects to be random. The epistemic part is the
models' disagreement. A mixture of mixtures equals the mixture of all their models, so folds can be
mixed into an individual, and individuals into an ensemble.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
# Keeps a confident miss from making a score infinite.
MIN_PROBABILITY = 1e-12
MIN_VARIANCE = 1e-30
# Every other score is maximized.
MINIMIZED = ("nll", "rmse", "mae", "log_loss")


def entropy(proba: Floats) -> Floats:
    return -(proba * np.log(np.maximum(proba, MIN_PROBABILITY))).sum(axis=-1)


@dataclass(frozen=True)
class Estimate:
    """A mean with its aleatoric and epistemic variances. A point prediction has no `noise`."""

    mean: Floats
    noise: Floats
    spread: Floats

    @property
    def variance(self) -> Floats:
        return np.maximum(self.noise + self.spread, MIN_VARIANCE)

    def scores(self, y: NDArray[Any]) -> dict[str, float]:
        """`nll` is that of the normal distribution with this mean and variance."""
        error, variance = self.mean - y, self.variance
        return {
            "nll": float(np.mean(np.log(2 * math.pi * variance) + error**2 / variance) / 2),
            "rmse": float(np.sqrt(np.mean(error**2))),
            "mae": float(np.mean(np.abs(error))),
        }


@dataclass(frozen=True)
class Probabilities:
    """Class probabilities; `noise` is the mean entropy of the models behind them."""

    proba: Floats
    noise: Floats

    @property
    def spread(self) -> Floats:
        return np.maximum(entropy(self.proba) - self.noise, 0)

    def of_class(self, y: NDArray[Any]) -> Floats:
        return np.maximum(self.proba[np.arange(len(y)), y], MIN_PROBABILITY)

    def scores(self, y: NDArray[Any]) -> dict[str, float]:
        return {
            "log_loss": float(-np.log(self.of_class(y)).mean()),
            "accuracy": float(np.mean(self.proba.argmax(axis=1) == y)),
        }


Prediction = Estimate | Probabilities


def _blend(first: Any, second: Any, share: float) -> Prediction:
    noise = first.noise + share * (second.noise - first.noise)
    if isinstance(first, Probabilities):
        return Probabilities(first.proba + share * (second.proba - first.proba), noise)
    gap = second.mean - first.mean
    spread = first.spread + share * (second.spread - first.spread) + share * (1 - share) * gap**2
    return Estimate(first.mean + share * gap, noise, spread)


def mix(parts: Iterable[Prediction], weights: Iterable[float]) -> Prediction:
    """The weighted mixture, holding one part in memory at a time."""
    pairs = zip(parts, weights, strict=True)
    mixture, total = next(pairs)
    for part, weight in pairs:
        total += weight
        mixture = _blend(mixture, part, weight / total)
    return mixture


def of_rows(prediction: Prediction, rows: NDArray[np.intp] | slice) -> Prediction:
    return type(prediction)(*(part[rows] for part in vars(prediction).values()))


def concatenate(parts: list[Prediction]) -> Prediction:
    """The rows of all parts, in order."""
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return type(parts[0])(*map(np.concatenate, columns))
