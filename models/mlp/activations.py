"""Each activation writes its forward pass into a program, and returns how to write the backward.

The backward pass turns the gradient of the output into that of the input, in place.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..program import Program

Backward = Callable[[Tensor], None]
_aten = torch.ops.aten


def _native(program: Program, kernel: Any, *saved: Any) -> Backward:
    return lambda grad: program.call(kernel.grad_input, grad, *saved, grad_input=grad)


def relu(program: Program, x: Tensor) -> tuple[Tensor, Backward]:
    program.call(x.relu_)
    return x, _native(program, _aten.threshold_backward, x, 0)


def sigmoid(program: Program, x: Tensor) -> tuple[Tensor, Backward]:
    program.call(x.sigmoid_)
    return x, _native(program, _aten.sigmoid_backward, x)


def tanh(program: Program, x: Tensor) -> tuple[Tensor, Backward]:
    program.op("tanh", x, out=x)
    return x, _native(program, _aten.tanh_backward, x)


def silu(program: Program, x: Tensor) -> tuple[Tensor, Backward]:
    y = torch.zeros_like(x)
    program.call(_aten.silu.out, x, out=y)
    return y, _native(program, _aten.silu_backward, x)


def gelu(program: Program, x: Tensor) -> tuple[Tensor, Backward]:
    y = torch.zeros_like(x)
    program.call(_aten.gelu.out, x, out=y)
    return y, _native(program, _aten.gelu_backward, x)


def mish(program: Program, x: Tensor) -> tuple[Tensor, Backward]:
    """x tanh(softplus(x)). With s = sigmoid(-x) the gate is 2 / (1 + s²) - 1, which is quicker."""
    op = program.op
    s = op("negative", x)
    program.call(s.sigmoid_)
    gate = op("multiply", s, s)
    op("add", gate, 1.0, out=gate)
    op("divide", 2.0, gate, out=gate)
    op("subtract", gate, 1.0, out=gate)

    def backward(grad: Tensor) -> None:
        # The slope is gate + x (1 - s) (1 - gate²).
        op("subtract", 1.0, s, out=s)
        op("multiply", s, x, out=s)
        _native(program, _aten.tanh_backward, gate)(s)
        op("add", s, gate, out=s)
        op("multiply", grad, s, out=grad)

    return op("multiply", x, gate), backward


def sin(program: Program, x: Tensor) -> tuple[Tensor, Backward]:
    def backward(grad: Tensor) -> None:
        program.op("multiply", grad, program.op("cos", x, out=x), out=grad)

    return program.op("sin", x), backward


ACTIVATIONS = {f.__name__: f for f in (relu, sigmoid, tanh, silu, mish, gelu, sin)}
