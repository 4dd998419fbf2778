"""Choosing the members and their weights.

Each candidate is reduced to statistics, per row, whose weighted mean gives the mixture's loss.
Trying one more member then costs one addition.
"""

import numpy as np

from .aggregate import MIN_VARIANCE, Floats, Probabilities, entropy
from .held_out import HeldOut

# Log-likelihood, summed over all rows, that one nat of entropy in the weights is worth.
SPREAD_BONUS = 3.0
# More rows than this hardly change the choice, and would stall the next generation.
MAX_ROWS = 10_000


class Candidates:
    def __init__(self, held_out: list[HeldOut]) -> None:
        self.kind = held_out[0].kind
        rows = np.random.default_rng(0).permutation(len(held_out[0].y))[:MAX_ROWS]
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
        """The NLL per row, less a constant, once any variance has been given its best scale."""
        if self.kind == "classes":
            return -np.log(statistics[0]).mean(axis=-1)
        squared = statistics[0] ** 2
        if self.kind == "point":
            return np.log(np.maximum(squared.mean(axis=-1), MIN_VARIANCE)) / 2
        variance = np.maximum(statistics[1] - squared, MIN_VARIANCE)
        scale = np.maximum((squared / variance).mean(axis=-1), MIN_VARIANCE)
        return (np.log(variance).mean(axis=-1) + np.log(scale)) / 2


def top_k(candidates: Candidates, size: int) -> Floats:
    """Equal weights for the first `size`; the candidates come best first."""
    return (np.arange(len(candidates.losses)) < size).astype(float)


def greedy(candidates: Candidates, size: int) -> Floats:
    """Forward selection with replacement from the best single model (Caruana et al. 2004).

    Spreading the weight earns a bonus, so only a clear gain concentrates it; that guards against
    fitting the selection rows. The result is never worse on those rows than the best single model.
    """
    statistics, single_loss = candidates.statistics, candidates.losses.min()
    counts = np.zeros(len(candidates.losses))
    counts[candidates.losses.argmin()] = 1
    total = statistics[:, counts.argmax()]
    best, best_objective = counts.copy(), single_loss
    for step in range(2, 2 * size + 1):
        losses = candidates.loss((total[:, None] + statistics) / step)
        spreads = entropy((counts + np.eye(len(counts))) / step)
        objectives = losses - SPREAD_BONUS * spreads / statistics.shape[-1]
        if np.count_nonzero(counts) == size:
            objectives[counts == 0] = np.inf
        pick = objectives.argmin()
        counts[pick] += 1
        total = total + statistics[:, pick]
        if objectives[pick] < best_objective and losses[pick] <= single_loss:
            best, best_objective = counts.copy(), objectives[pick]
    return best


SELECTORS = {"greedy": greedy, "top_k": top_k}
