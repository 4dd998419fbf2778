"""Choosing the members and their weights.

Each candidate is reduced to statistics, per row, whose weighted mean gives the mixture's loss.
Trying one more member then costs one addition.
"""

import numpy as np
from numpy.random import Generator

from .aggregate import MIN_VARIANCE, Floats, Probabilities
from .held_out import HeldOut

BAGS = 8
# More rows than this hardly change the choice, and would stall the next generation.
MAX_ROWS = 10_000


class Candidates:
    def __init__(self, held_out: list[HeldOut], rng: Generator) -> None:
        self.kind = held_out[0].kind
        rows = rng.permutation(len(held_out[0].y))[:MAX_ROWS]
        # (statistic, candidate, row)
        self.statistics = np.stack([self._reduce(each)[:, rows] for each in held_out], axis=1)
        self.losses = self.loss(self.statistics)

    def _reduce(self, held_out: HeldOut) -> Floats:
        prediction = held_out.prediction
        if isinstance(prediction, Probabilities):
            return prediction.of_class(held_out.y)[None]
        error = prediction.mean - held_out.y
        if self.kind == "point":
            return error[None]
        return np.stack([error, prediction.variance + error**2])

    def loss(self, statistics: Floats) -> Floats:
        if self.kind == "classes":
            return -np.log(statistics[0]).mean(axis=-1)
        squared = statistics[0] ** 2
        if self.kind == "point":
            return squared.mean(axis=-1)
        # Twice the NLL, less a constant, once the variance has been given its best scale.
        variance = np.maximum(statistics[1] - squared, MIN_VARIANCE)
        scale = np.maximum((squared / variance).mean(axis=-1), MIN_VARIANCE)
        return np.log(variance).mean(axis=-1) + np.log(scale)

    def loss_of(self, weights: Floats) -> float:
        return float(self.loss(np.einsum("scr,c->sr", self.statistics, weights / weights.sum())))


def top_k(candidates: Candidates, size: int, rng: Generator) -> Floats:
    """Equal weights for the first `size`; the candidates come best first."""
    return (np.arange(len(candidates.losses)) < size).astype(float)


def _forward_selection(candidates: Candidates, bag: Floats, steps: int) -> Floats:
    statistics = candidates.statistics[:, bag]
    picks = [candidates.losses[bag].argmin()]
    total, best_loss, best_count = statistics[:, picks[0]], candidates.losses[bag].min(), 1
    for count in range(2, steps + 1):
        losses = candidates.loss((total[:, None] + statistics) / count)
        picks.append(losses.argmin())
        total = total + statistics[:, picks[-1]]
        if losses.min() < best_loss - 1e-9 * abs(best_loss):
            best_loss, best_count = losses.min(), count
    return np.bincount(bag[picks[:best_count]], minlength=len(candidates.losses)) / best_count


def greedy(candidates: Candidates, size: int, rng: Generator) -> Floats:
    """Forward selection with replacement from the best single model (Caruana et al. 2004).

    Averaging over random halves of the candidates guards against fitting the selection rows. The
    result is never worse on those rows than the best single model.
    """
    count = len(candidates.losses)
    everyone = np.arange(count)
    steps = min(size, 12)
    plain = _forward_selection(candidates, everyone, steps)
    bags = [rng.permutation(count)[: (count + 1) // 2] for _ in range(BAGS)]
    bagged = plain * BAGS / 2 + sum(_forward_selection(candidates, bag, steps) for bag in bags)
    bagged[np.argsort(-bagged, kind="stable")[size:]] = 0
    return bagged if candidates.loss_of(bagged) < candidates.losses.min() else plain


SELECTORS = {"greedy": greedy, "top_k": top_k}
