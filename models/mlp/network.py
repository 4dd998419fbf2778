"""A stack of multilayer perceptrons of one shape, with its backward pass written out.

Activations are (member, row, unit). Weights are (member, input, output), as views into each
member's flat parameter row.
"""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..program import Program
from .activations import ACTIVATIONS
from .config import Layer, MlpConfig

INPUT = -1
# Floats in a cache line. Aligned rows also make a member's rounding independent of its position.
ALIGNMENT = 16
# Dropout masks are windows into one pool of draws, which is ten times as fast as drawing each.
MASK_WINDOWS = 16_384


@dataclass(frozen=True)
class Dense:
    """Reads the output of the dense layer `source`. With no `hidden` layer it is an output."""

    source: int
    inputs: int
    outputs: int
    hidden: Layer | None


def plan(config: MlpConfig, inputs: int, classes: int | None) -> list[Dense]:
    """The layers in the order of the forward pass; regression outputs the mean first."""
    dense: list[Dense] = []

    def chain(source: int, layers: Sequence[Layer], outputs: int | None) -> int:
        for layer in [*layers, None] if outputs else layers:
            width = inputs if source == INPUT else dense[source].outputs
            dense.append(Dense(source, width, layer.units if layer else outputs or 0, layer))
            source = len(dense) - 1
        return source

    trunk, heads = chain(INPUT, config.trunk, None), config.heads
    if classes or (heads.kind == "shared" and not heads.mean and not heads.deviation):
        chain(trunk, [], classes or 2)
    else:
        chain(trunk, heads.mean, 1)
        chain(trunk if heads.kind == "shared" else INPUT, heads.deviation, 1)
    return dense


def _aligned(count: int) -> int:
    return math.ceil(count / ALIGNMENT) * ALIGNMENT


class Network:
    def __init__(self, layers: list[Dense], members: int, device: torch.device) -> None:
        self.layers = layers
        self._sizes = [_aligned((layer.inputs + 1) * layer.outputs) for layer in layers]
        self.parameters = torch.zeros(members, sum(self._sizes), dtype=torch.float32, device=device)

    def views(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each layer's weights and biases within `flat`."""
        blocks = (
            part[:, : (layer.inputs + 1) * layer.outputs].unflatten(1, (-1, layer.outputs))
            for part, layer in zip(flat.split(self._sizes, dim=1), self.layers, strict=True)
        )
        return [(block[:, :-1], block[:, -1:]) for block in blocks]

    def initialize(self, seeds: Sequence[int]) -> None:
        generators = [np.random.default_rng([seed, 1]) for seed in seeds]
        for layer, (weights, biases) in zip(self.layers, self.views(self.parameters), strict=True):
            drawn = torch.from_numpy(np.stack([_first_weights(layer, rng) for rng in generators]))
            weights.copy_(drawn[:, :-1])
            biases.copy_(drawn[:, -1:])


def _first_weights(layer: Dense, rng: np.random.Generator) -> NDArray[np.float32]:
    """Uniform, as in torch.nn.Linear. The last row is the biases."""
    settings = layer.hidden or Layer()
    drawn = (rng.random((layer.inputs + 1, layer.outputs), np.float32) * 2 - 1) * settings.gain
    if settings.start == "dense":
        return drawn / math.sqrt(layer.inputs)
    watched = np.resize(rng.permutation(layer.inputs), layer.outputs)
    drawn[:-1] *= np.arange(layer.inputs)[:, None] == watched
    return drawn


def _dropout_mask(
    program: Program, like: Tensor, rate: float, seeds: Sequence[list[int]]
) -> Tensor:
    size = like[0].numel()
    kept = [
        np.random.default_rng(seed).random(size + MASK_WINDOWS, np.float32) >= rate
        for seed in seeds
    ]
    pool = torch.from_numpy(np.stack(kept)).to(like) / (1 - rate)
    mask, offsets = torch.zeros_like(like), random.Random(seeds[0][-1])
    flat = mask.flatten(1)
    program.draws.append(lambda: flat.copy_(pool.narrow(1, offsets.randrange(MASK_WINDOWS), size)))
    return mask


class Pass:
    """The program for a fixed number of rows. Given `seeds`, it trains, and so uses dropout."""

    def __init__(self, network: Network, inputs: Tensor, seeds: Sequence[int] = ()) -> None:
        self._network = network
        self.program = program = Program(inputs.device)
        self._values = {INPUT: inputs}
        self._undo: dict[int, tuple[Tensor | None, Callable[[Tensor], None]]] = {}
        self._views = network.views(network.parameters)
        for index, (layer, (weights, biases)) in enumerate(
            zip(network.layers, self._views, strict=True)
        ):
            value = program.matmul(self._values[layer.source], weights)
            program.call(value.add_, biases)
            if layer.hidden:
                value, backward = ACTIVATIONS[layer.hidden.activation](program, value)
                mask = None
                if seeds and layer.hidden.dropout:
                    keys = [[seed, 2, index] for seed in seeds]
                    mask = _dropout_mask(program, value, layer.hidden.dropout, keys)
                    value = program.op("multiply", value, mask)
                self._undo[index] = mask, backward
            self._values[index] = value
        self._ends = [index for index, layer in enumerate(network.layers) if not layer.hidden]
        self.outputs = [self._values[index] for index in self._ends]

    def add_backward(self, output_grads: list[Tensor], gradients: Tensor) -> None:
        """Extend the program to fill `gradients` from the gradients of `outputs`."""
        program, targets = self.program, self._network.views(gradients)
        grads = dict(zip(self._ends, output_grads, strict=True))
        members, rows, _ = self._values[INPUT].shape
        ones = program.buffer(members, 1, rows) + 1
        for index, layer in reversed(list(enumerate(self._network.layers))):
            grad = grads[index]
            if layer.hidden:
                mask, backward = self._undo[index]
                if mask is not None:
                    program.op("multiply", grad, mask, out=grad)
                backward(grad)
            program.matmul(self._values[layer.source].mT, grad, out=targets[index][0])
            program.matmul(ones, grad, out=targets[index][1])
            if layer.source != INPUT:
                passed = program.matmul(grad, self._views[index][0].mT)
                if layer.source in grads:  # both heads send theirs to the trunk
                    program.op("add", passed, grads[layer.source], out=passed)
                grads[layer.source] = passed
