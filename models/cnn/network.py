"""Convolutional networks of one shape, each with a flat row of parameters.

Several members run as the groups of one convolution, so activations are (image, member * channel,
height, width). Weights lie in their rows with the channels last, as the activations do.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .config import Architecture

# Floats in a cache line.
ALIGNMENT = 16
NORM_GROUPS = 8
# The mean and the variance at each batch normalization, each (member * channel).
Statistics = list[tuple[Tensor, Tensor]]


class Cnn:
    """`shapes` has each convolution's weights, gains and biases, then each dense layer's two."""

    def __init__(self, architecture: Architecture, channels: int, classes: int) -> None:
        self.architecture = architecture
        self.shapes: list[tuple[int, ...]] = []
        for outputs in (width for stage in architecture.stages for width in stage):
            self.shapes += [(outputs, 3, 3, channels), (outputs,), (outputs,)]
            channels = outputs
        self._dense = [*filter(None, [architecture.hidden]), classes]
        for outputs in self._dense:
            self.shapes += [(outputs, channels), (outputs,)]
            channels = outputs
        self._sizes = [math.ceil(math.prod(s) / ALIGNMENT) * ALIGNMENT for s in self.shapes]
        self.parameter_count = sum(self._sizes)

    def views(self, flat: Tensor) -> list[Tensor]:
        """Each is (member, *shape)."""
        parts = zip(flat.split(self._sizes, dim=1), self.shapes, strict=True)
        return [part[:, : math.prod(shape)].unflatten(1, shape) for part, shape in parts]

    def first_weights(self, seeds: Sequence[int]) -> Tensor:
        """He's uniform draw. A gain is kept as its distance from 1, where weight decay pulls it."""
        flat = torch.zeros(len(seeds), self.parameter_count)
        generators = [np.random.default_rng([seed, 1]) for seed in seeds]
        weights = [view for view in self.views(flat) if view.dim() > 2]
        for view in weights:
            bound = math.sqrt((1 if view is weights[-1] else 6) / view[0, 0].numel())
            drawn = np.stack([rng.uniform(-bound, bound, view.shape[1:]) for rng in generators])
            view.copy_(torch.from_numpy(drawn))
        return flat

    def logits(
        self, views: Sequence[Tensor], x: Tensor, statistics: Statistics | None = None
    ) -> Tensor:
        """(member, image, class). Empty `statistics` are filled from `x`; None means training."""
        members, parameters = len(views[0]), iter(views)
        layers = iter(range(len(self.shapes)))
        for level, stage in enumerate(self.architecture.stages):
            if level and min(x.shape[2:]) > 1:
                is_max = self.architecture.pooling == "max"
                x = functional.max_pool2d(x, 2) if is_max else functional.avg_pool2d(x, 2)
            for _ in stage:
                x = self._convolve(x, members, parameters, statistics, next(layers)).relu_()
        # The gradient of `mean` has its channels first, and reordering it costs a sixth of a step.
        x = x.permute(0, 2, 3, 1).sum((1, 2)) / (x.shape[2] * x.shape[3])
        x = x.unflatten(1, (members, -1)).transpose(0, 1)
        for index in range(len(self._dense)):
            weights, biases = next(parameters), next(parameters)
            x = torch.baddbmm(biases[:, None], x.relu() if index else x, weights.mT)
        return x

    def _convolve(
        self,
        x: Tensor,
        members: int,
        parameters: Iterator[Tensor],
        statistics: Statistics | None,
        layer: int,
    ) -> Tensor:
        weights, gains, biases = (next(parameters).flatten(0, 1) for _ in range(3))
        kind, weights = self.architecture.normalization, weights.permute(0, 3, 1, 2)
        x = functional.conv2d(x, weights, biases if kind == "none" else None, 1, 1, groups=members)
        if kind == "none":
            return x
        if kind == "group":
            groups = members * math.gcd(len(biases) // members, NORM_GROUPS)
            return functional.group_norm(x, groups, 1 + gains, biases)
        if statistics is None:
            return functional.batch_norm(x, None, None, 1 + gains, biases, training=True)
        if layer < len(statistics):
            return functional.batch_norm(x, *statistics[layer], 1 + gains, biases)
        statistics.append((torch.zeros_like(gains), torch.ones_like(gains)))
        return functional.batch_norm(x, *statistics[layer], 1 + gains, biases, True, momentum=1)
