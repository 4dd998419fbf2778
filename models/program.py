"""A fixed sequence of kernel calls on fixed buffers.

Small networks spend their time on autograd, allocation and dispatch rather than on arithmetic.
A program pays for those once, when it is written down.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import devices


def _uses_numpy(tensor: Tensor) -> bool:
    return not devices.is_gpu(tensor.device)


class Program:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._calls: list[Callable[[], Any]] = []
        # Calls that fill buffers with random values. A CUDA graph would freeze their draws.
        self.draws: list[Callable[[], Any]] = []

    def __call__(self) -> None:
        self.draw()
        self.compute()

    def draw(self) -> None:
        for call in self.draws:
            call()

    def compute(self) -> None:
        for call in self._calls:
            call()

    def buffer(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.float32, device=self.device)

    def call(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> None:
        self._calls.append(partial(function, *arguments, **keywords))

    def op(self, name: str, *operands: Tensor | float, out: Tensor | None = None) -> Tensor:
        """A function that NumPy and torch both have; `out` defaults to a new buffer.

        On the CPU it goes to NumPy, over the same memory: a call costs a third as much, and its
        matmul takes one layer out of each member's parameter row without copying.
        """
        if out is None:
            shapes = (each.shape for each in operands if isinstance(each, Tensor))
            out = self.buffer(*np.broadcast_shapes(*shapes))
        if _uses_numpy(out):
            arrays = (
                x.numpy() if isinstance(x, Tensor) else np.array(x, np.float32) for x in operands
            )
            self.call(getattr(np, name), *arrays, out=out.numpy())
        else:
            tensors = (torch.as_tensor(each, device=self.device) for each in operands)
            self.call(getattr(torch, name), *tensors, out=out)
        return out

    def matmul(self, left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
        if out is None:
            out = self.buffer(*left.shape[:-1], right.shape[-1])
        if left.shape[-1] == 1:  # NumPy does not hand outer products to BLAS
            self.call(torch.mul, left, right, out=out)
        elif _uses_numpy(out) and torch.get_num_threads() == 1:
            # With more threads, the waiting ones of NumPy and of torch would fight for the cores.
            self.op("matmul", left, right, out=out)
        else:
            self.call(torch.bmm, left, right, out=out)
        return out
