"""A graph isomorphism network (Xu et al. 2019) whose parameters are one flat row."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from . import aggregations
from .batch import Batch
from .config import Architecture

# The (mean, variance) at each batch normalization.
Statistics = list[Tensor]
Shape = tuple[int, ...]
# A rare kind of node has a count of 0 in most batches. With the usual floor under its variance,
# a graph that has one would get a feature in the hundreds.
SUMS_FLOOR = 0.1


class _Pass:
    """Hands out the parameters in order. Empty `statistics` are filled; None means training."""

    def __init__(self, views: Sequence[Tensor], statistics: Statistics | None) -> None:
        self.parameters: Iterator[Tensor] = iter(views)
        self._statistics, self._saved = statistics, iter(list(statistics or []))

    def normalized(self, x: Tensor, floor: float = 1e-5) -> Tensor:
        """`floor` is added to the variance."""
        gains, biases = next(self.parameters), next(self.parameters)
        if self._statistics is None:
            return functional.batch_norm(x, None, None, gains, biases, True, eps=floor)
        if (saved := next(self._saved, None)) is not None:
            return functional.batch_norm(x, saved[0], saved[1], gains, biases, eps=floor)
        self._statistics.append(found := x.new_zeros(2, len(gains)))
        return functional.batch_norm(x, found[0], found[1], gains, biases, True, 1, floor)


class Gin:
    """Each layer aggregates, then applies two dense layers with batch normalization and ReLU.

    The nodes of each graph are summed before the first layer and after each, and a head classifies
    all those sums.
    """

    def __init__(self, architecture: Architecture, features: int, classes: int) -> None:
        self.architecture, units = architecture, architecture.units
        # The shape of each part of the parameters, and the range of its first values.
        self._parts: list[tuple[Shape, float, float]] = []
        for inputs in [features] + [units] * (architecture.layers - 1):
            is_pna = architecture.aggregation == "pna"
            self._add_dense(inputs, units, *[aggregations.PNA_BLOCKS] * is_pna)
            if architecture.aggregation == "laf":
                self._parts.append(((architecture.laf_units, *aggregations.LAF_SHAPE), -1, 1))
                self._add_dense(architecture.laf_units * inputs, units)
            self._add_normalization(units)
            self._add_dense(units, units)
            self._add_normalization(units)
        self.pooled = inputs = features + architecture.layers * units
        self._add_normalization(inputs)
        for outputs in [*filter(None, [architecture.hidden]), classes]:
            self._add_dense(inputs, outputs)
            self._parts.append(((outputs,), 0, 0))
            inputs = outputs
        self._sizes = [math.prod(shape) for shape, _, _ in self._parts]
        self.parameter_count = sum(self._sizes)

    def _add_dense(self, inputs: int, outputs: int, *blocks: int) -> None:
        bound = (inputs * math.prod(blocks)) ** -0.5
        self._parts.append(((*blocks, inputs, outputs), -bound, bound))

    def _add_normalization(self, width: int) -> None:
        self._parts += [((width,), 1, 1), ((width,), 0, 0)]

    def first_weights(self, seed: int) -> Tensor:
        rng = np.random.default_rng([seed, 1])
        drawn = [rng.uniform(low, high, math.prod(shape)) for shape, low, high in self._parts]
        return torch.from_numpy(np.concatenate(drawn)).float()

    def views(self, row: Tensor) -> list[Tensor]:
        parts = zip(row.split(self._sizes), self._parts, strict=True)
        return [values.view(shape) for values, (shape, _, _) in parts]

    def _aggregated(
        self, x: Tensor, batch: Batch, parameters: Iterator[Tensor], mean_log_degree: float
    ) -> Tensor:
        """The node and its neighbours, through the first dense layer."""
        kind, weights = self.architecture.aggregation, next(parameters)
        if kind == "sum":
            return batch.neighbour_sum(x).add_(x) @ weights
        if kind == "pna":
            return aggregations.pna(x, batch, mean_log_degree, weights)
        learnt = aggregations.laf(x, batch, next(parameters))
        return torch.addmm(x @ weights, learnt, next(parameters))

    def logits(
        self,
        views: Sequence[Tensor],
        batch: Batch,
        mean_log_degree: float,
        statistics: Statistics | None = None,
        kept: Tensor | None = None,
    ) -> Tensor:
        """(graph, class). `kept` is dropout's (graph, `pooled`) factor on the sums."""
        state, x = _Pass(views, statistics), batch.x
        parameters, sums = state.parameters, [batch.graph_sum(x)]
        for _ in range(self.architecture.layers):
            x = state.normalized(self._aggregated(x, batch, parameters, mean_log_degree)).relu_()
            x = state.normalized(x @ next(parameters)).relu_()
            sums.append(batch.graph_sum(x))
        # Sums grow with the graph. The inverse sinh keeps a large one from swamping its batch.
        x = state.normalized(torch.cat(sums, dim=1).asinh(), SUMS_FLOOR)
        x = x if kept is None else x * kept
        for index, weights in enumerate(parameters):
            x = torch.addmm(next(parameters), x.relu() if index else x, weights)
        return x
