"""What the network's outputs mean, and the gradient of their loss, averaged over a batch."""

import math
from typing import Protocol

import torch
from torch import Tensor

from ..program import Program
from .config import MlpConfig


class Likelihood(Protocol):
    def predict(self, program: Program, outputs: list[Tensor]) -> list[Tensor]: ...

    def gradients(self, program: Program, outputs: list[Tensor], y: Tensor) -> list[Tensor]:
        """`y` is (member, row, 1)."""


def _columns(tensors: list[Tensor]) -> list[Tensor]:
    return [column for tensor in tensors for column in tensor.unbind(-1)]


class Normal:
    """Predicts a mean and a deviation of `floor + scale * g(output)`.

    On a shared trunk g is softplus. A separate network outputs a log-variance, so g is exp(x / 2).
    The loss is β-NLL (Seitzer et al. 2022): each row's NLL times its variance to the power β.
    """

    def __init__(self, config: MlpConfig) -> None:
        self._settings, self._separate = config.deviation, config.heads.kind == "separate"

    def _excess(self, program: Program, raw: Tensor) -> Tensor:
        """The deviation above its floor."""
        op, scale = program.op, self._settings.scale
        if not self._separate:
            return op("multiply", op("logaddexp", raw, 0.0), scale)
        # Far from the data a log-variance keeps growing, and must not overflow.
        exponent = op("minimum", op("multiply", raw, 0.5), math.log(1e3 / scale))
        return op("multiply", op("exp", exponent), scale)

    def predict(self, program: Program, outputs: list[Tensor]) -> list[Tensor]:
        mean, raw = _columns(outputs)
        return [mean, program.op("add", self._excess(program, raw), self._settings.floor)]

    def gradients(self, program: Program, outputs: list[Tensor], y: Tensor) -> list[Tensor]:
        op, settings, rows = program.op, self._settings, y.shape[1]
        grads = [torch.zeros_like(output) for output in outputs]
        (mean, raw), (mean_grad, raw_grad) = _columns(outputs), _columns(grads)
        excess = self._excess(program, raw)
        std = op("add", excess, settings.floor)
        z = op("divide", op("subtract", mean, y[..., 0]), std)
        weight = op("exp", op("multiply", op("log", std), 2 * settings.beta - 1))
        op("divide", weight, rows, out=weight)
        op("multiply", z, weight, out=mean_grad)
        std_grad = op("subtract", weight, op("multiply", z, mean_grad))
        if self._separate:
            slope = op("multiply", excess, 0.5)
        else:
            slope = op("divide", settings.scale, op("add", op("exp", op("negative", raw)), 1.0))
        op("multiply", std_grad, slope, out=raw_grad)
        return grads


class Categorical:
    """Predicts class probabilities; the loss is the cross-entropy."""

    def predict(self, program: Program, outputs: list[Tensor]) -> list[Tensor]:
        proba = torch.zeros_like(outputs[0])
        program.call(torch.softmax, outputs[0], -1, out=proba)
        return [proba]

    def gradients(self, program: Program, outputs: list[Tensor], y: Tensor) -> list[Tensor]:
        (grad,) = self.predict(program, outputs)
        program.call(grad.scatter_add_, -1, y, program.buffer(*y.shape) - 1)
        program.op("divide", grad, y.shape[1], out=grad)
        return [grad]
