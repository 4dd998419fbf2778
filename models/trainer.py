"""The stacked trainer: many networks of one shape, trained as one tensor.

Members lie along the first axis of everything. Each has a flat row of parameters, its own training
rows and its own order of batches. A team is a run of members that share optimizer settings and
are judged together, such as the folds of one individual.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from . import adamw, devices
from .checkpoints import Checkpoint
from .recipe import LearningRate, Optimizer, Schedule

Rows = NDArray[np.intp]
# Batches are drawn this many steps ahead.
BLOCK_STEPS = 512


class Stack(Protocol):
    """`parameters` and `gradients` are (member, parameter)."""

    parameters: Tensor
    gradients: Tensor

    def backward(self, rows: Tensor) -> None:
        """Fill `gradients` for one batch; `rows` holds each member's rows in turn."""


@dataclass(frozen=True)
class Member:
    rows: Rows
    seed: int


@dataclass(frozen=True)
class Team:
    members: Sequence[Member]
    optimizer: Optimizer
    schedule: Schedule
    steps: int
    start: Checkpoint | None = None


@dataclass
class Outcome:
    """`best_step` is 0 if the team's loss was never finite. `last` is None if it ended so."""

    best_step: int = 0
    best_loss: float = math.inf
    last: Checkpoint | None = None


class Batches:
    """A member's rows without end, shuffled anew for each epoch, so that every batch is full."""

    def __init__(self, member: Member) -> None:
        self._rows, self._rng = member.rows, np.random.default_rng(member.seed)
        self._ahead = member.rows[:0]

    def take(self, count: int) -> Rows:
        epochs = math.ceil((count - len(self._ahead)) / len(self._rows))
        if epochs > 0:
            shuffled = [self._rng.permutation(self._rows) for _ in range(epochs)]
            self._ahead = np.concatenate([self._ahead, *shuffled])
        taken, self._ahead = self._ahead[:count], self._ahead[count:]
        return taken


class _TeamState:
    """`tensors` are its rows of the parameters and of AdamW's two running means."""

    def __init__(self, team: Team, tensors: Sequence[Tensor]) -> None:
        self.team, self.outcome, self.active = team, Outcome(), True
        self._tensors, self.parameters = tensors, tensors[0]
        for tensor, inherited in zip(
            tensors, team.start.values if team.start else [], strict=False
        ):
            tensor.copy_(inherited)
        self.best = self.parameters.clone()
        self.steps_done = team.start.steps if team.start else 0
        peak = team.optimizer.learning_rate
        self._rate = LearningRate(peak, team.schedule, team.steps, self.steps_done)

    def rates(self, steps: range) -> list[float] | None:
        return list(map(self._rate.at, steps)) if self.active else None

    def check(self, step: int, loss: float) -> None:
        outcome = self.outcome
        if improved := loss < outcome.best_loss:
            outcome.best_step, outcome.best_loss = step, loss
            self.best.copy_(self.parameters)
        self._rate.observe(improved)
        if not math.isfinite(loss):
            self.active = False
        elif step == self.team.steps or self._rate.is_spent:
            self.end(step)

    def end(self, step: int) -> None:
        self.active = False
        self.outcome.last = Checkpoint(torch.stack(list(self._tensors)), self.steps_done + step)


@contextmanager
def _fast_arithmetic() -> Iterator[None]:
    # The moments of dead units decay into denormal numbers, which are slow on many processors.
    torch.set_flush_denormal(True)
    try:
        with np.errstate(all="ignore"):  # divergence is found from the loss
            yield
    finally:
        torch.set_flush_denormal(False)


def train(
    stack: Stack,
    teams: Sequence[Team],
    batch_size: int,
    check_every: int,
    validate: Callable[[int, Sequence[int]], Sequence[float]],
    gives_up: Callable[[], bool] = lambda: False,
) -> list[Outcome]:
    """Train each team to its own end, and leave it with the weights of its best check.

    `validate(step, teams)` gives the losses of the teams at these positions. One step is chosen for
    a whole team: choosing for each fold on its own held-out rows would flatter their score.
    `gives_up()` may end the training after a check.
    """
    sizes = [len(team.members) for team in teams]
    parameters, device = stack.parameters, stack.parameters.device
    averages, squares = torch.zeros_like(parameters), torch.zeros_like(parameters)
    by_team = zip(*(each.split(sizes) for each in (parameters, averages, squares)), strict=True)
    states = list(map(_TeamState, teams, by_team))
    form = adamw.Broadcast if devices.is_gpu(device) else adamw.Fused
    tensors = (parameters, stack.gradients, averages, squares)
    optimizer: adamw.AdamW = form(tensors, sizes, [team.optimizer for team in teams])
    batches, step = [Batches(member) for team in teams for member in team.members], 0
    with _fast_arithmetic():
        while active := [state for state in states if state.active]:
            next_check = (step // check_every + 1) * check_every
            end = min(next_check, step + BLOCK_STEPS, *(state.team.steps for state in active))
            block = [
                each.take((end - step) * batch_size).reshape(-1, batch_size) for each in batches
            ]
            rates = [state.rates(range(step, end)) for state in states]
            optimizer.plan(rates, [state.steps_done + step for state in states])
            for index, rows in enumerate(torch.from_numpy(np.hstack(block)).to(device).unbind()):
                stack.backward(rows)
                optimizer.step(index)
            step = end
            if due := [states.index(s) for s in active if step in (next_check, s.team.steps)]:
                for index, loss in zip(due, validate(step, due), strict=True):
                    states[index].check(step, loss)
                if any(state.active for state in states) and gives_up():
                    for state in (state for state in states if state.active):
                        state.end(step)
    for state in states:
        state.parameters.copy_(state.best)
    return [state.outcome for state in states]
