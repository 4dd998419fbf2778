"""AdamW for a stack in which each team has its own settings, in a form for each kind of device."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from .recipe import Optimizer

# For each team, its learning rate in each step of a block; None for one that has ended.
Rates = Sequence[list[float] | None]


class AdamW(Protocol):
    def plan(self, rates: Rates, steps_done: Sequence[int]) -> None:
        """Announce the next block of steps."""

    def step(self, index: int) -> None:
        """Take the step at this place in the block."""


class Fused:
    """One kernel call for each team, which passes over the memory once. It is best on a CPU."""

    def __init__(
        self, tensors: Sequence[Tensor], sizes: list[int], settings: Sequence[Optimizer]
    ) -> None:
        self._teams = [
            [[t] for t in team] for team in zip(*(t.split(sizes) for t in tensors), strict=True)
        ]
        self._settings = settings
        self._counts = torch.zeros(len(sizes), dtype=torch.float32, device=tensors[0].device)
        self._own_counts = [[count] for count in self._counts]

    def plan(self, rates: Rates, steps_done: Sequence[int]) -> None:
        self._counts.copy_(torch.tensor(steps_done))
        teams = zip(rates, self._teams, self._own_counts, self._settings, strict=True)
        self._active = [(own, team, count, settings) for own, team, count, settings in teams if own]

    def step(self, index: int) -> None:
        self._counts += 1
        for rates, (parameters, gradients, averages, squares), count, settings in self._active:
            # The kernel behind AdamW(fused=True); that class costs more per call than a whole step.
            torch._fused_adamw_(
                parameters,
                gradients,
                averages,
                squares,
                [],
                count,
                lr=rates[index],
                beta1=settings.beta1,
                beta2=settings.beta2,
                weight_decay=settings.weight_decay,
                eps=settings.epsilon,
                amsgrad=False,
                maximize=False,
            )


class Broadcast:
    """Eight kernel calls for any number of teams. On a GPU, calls cost more than memory does."""

    def __init__(
        self, tensors: Sequence[Tensor], sizes: list[int], settings: Sequence[Optimizer]
    ) -> None:
        self._tensors, self._sizes, self._settings = tensors, sizes, settings
        self._scratch = torch.empty_like(tensors[0])
        fixed = np.array([[1 - s.beta1, 1 - s.beta2, s.epsilon] for s in settings])
        self._fixed = self._by_member(fixed.T).unbind()

    def _by_member(self, values: np.ndarray) -> Tensor:
        """(..., team) -> (..., member, 1) on the device"""
        return torch.from_numpy(np.repeat(values, self._sizes, -1)[..., None]).to(self._scratch)

    def plan(self, rates: Rates, steps_done: Sequence[int]) -> None:
        length = max(len(own or []) for own in rates)
        rate = np.array([own or [0.0] * length for own in rates]).T
        count = np.add.outer(np.arange(1, length + 1), steps_done)
        decay, beta1, beta2 = np.array(
            [[s.weight_decay, s.beta1, s.beta2] for s in self._settings]
        ).T
        factors = [1 - rate * decay, -rate / (1 - beta1**count), (1 - beta2**count) ** -0.5]
        self._factors = self._by_member(np.stack(factors, axis=1))

    def step(self, index: int) -> None:
        (parameters, gradients, averages, squares), scratch = self._tensors, self._scratch
        (fresh1, fresh2, epsilon), (keep, size, correction) = self._fixed, self._factors[index]
        averages.lerp_(gradients, fresh1)
        squares.lerp_(torch.square(gradients, out=scratch), fresh2)
        torch.addcmul(epsilon, torch.sqrt(squares, out=scratch), correction, out=scratch)
        parameters.mul_(keep).addcmul_(torch.div(averages, scratch, out=scratch), size)
