"""A linear classifier on sparse rows, trained for all classes at once.

A solver that takes one class at a time, such as liblinear, is ten times slower for dozens of them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .config import Classifier

# A small table gets smaller batches, so that an epoch has this many steps.
MOST_BATCH_ROWS, FEWEST_STEPS = 256, 30
# The bias is a feature of this size that every row has.
BIAS = 0.1


class _Sparse(NamedTuple):
    indices: Tensor
    starts: Tensor
    values: Tensor

    @classmethod
    def of(cls, rows: Any) -> "_Sparse":
        arrays = rows.indices.astype(np.int64), rows.indptr[:-1].astype(np.int64), rows.data
        return cls(*map(torch.from_numpy, arrays))

    def times(self, dense: Tensor) -> Tensor:
        return torch.nn.functional.embedding_bag(
            self.indices, dense, self.starts, mode="sum", per_sample_weights=self.values
        )


class _Batch:
    """A step touches only the weights of the `columns` that its rows have."""

    def __init__(self, features: Any, y: NDArray[Any], importance: NDArray[Any]) -> None:
        by_column = features.T.tocsr()
        columns = np.flatnonzero(np.diff(by_column.indptr))
        self.rows, self.by_column = _Sparse.of(features), _Sparse.of(by_column[columns])
        self.columns, self.y = torch.from_numpy(columns), torch.from_numpy(y.astype(np.int64))
        self.importance = torch.from_numpy(importance.astype(np.float32))[:, None]


def _softmax(margins: Tensor, is_own: Tensor) -> Tensor:
    return margins.softmax(dim=1) - is_own


def _hinge(margins: Tensor, is_own: Tensor) -> Tensor:
    """Squared, of each class against the rest. Margins start at 0, which is that of the rest."""
    sign = 2 * is_own - 1
    return -sign * (2 * is_own - sign * margins).clamp_(0, 2)


_GRADIENTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"softmax": _softmax, "hinge": _hinge}


def train_linear(
    config: Classifier, features: Any, y: NDArray[Any], classes: int, rng: np.random.Generator
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The weights, (feature, class), and the bias. It is AdaGrad with one step size per feature."""
    counts = np.bincount(y, minlength=classes)
    importance = (len(y) / np.count_nonzero(counts) / counts[y]) ** config.balance
    steps = min(len(y), max(FEWEST_STEPS, len(y) // MOST_BATCH_ROWS))
    batches = [
        _Batch(features[rows], y[rows], importance[rows])
        for rows in np.array_split(rng.permutation(len(y)), steps)
    ]
    weights, bias = torch.zeros(features.shape[1], classes), torch.zeros(classes)
    squares, bias_squares = torch.full((features.shape[1],), float(config.damping) ** 2), 1.0
    identity, total = torch.eye(classes), config.epochs * steps
    order = np.concatenate([rng.permutation(steps) for _ in range(config.epochs)])
    for step, batch in enumerate(batches[index] for index in order):
        rate = config.learning_rate * min(1, 2 * (1 - step / total))
        errors = _GRADIENTS[config.loss](batch.rows.times(weights) + bias, identity[batch.y])
        errors *= batch.importance
        gradient = batch.by_column.times(errors)
        squares.index_add_(0, batch.columns, torch.linalg.vector_norm(gradient, dim=1).square_())
        gradient *= squares[batch.columns].rsqrt_().mul_(-rate)[:, None]
        weights.index_add_(0, batch.columns, gradient)
        bias_gradient = errors.sum(dim=0)
        bias_squares += float(bias_gradient.square().sum())
        bias -= BIAS * rate * bias_gradient / bias_squares**0.5
    return weights.numpy(), bias.numpy()
