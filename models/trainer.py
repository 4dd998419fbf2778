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

from .moments import Moments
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
    moments: Moments | None = None  # to go on from


@dataclass
class Outcome:
    """`best_step` is 0 if the team's loss was never finite. `moments` are those at that step."""

    moments: Moments
    best_step: int = 0
    best_loss: float = math.inf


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
    def __init__(self, team: Team, parameters: Tensor, gradients: Tensor) -> None:
        start = team.moments or Moments.zero(parameters)
        self.team, self.outcome, self.active = team, Outcome(start), True
        self.parameters, self.best = parameters, parameters.clone()
        self.rate = LearningRate(team.optimizer.learning_rate, team.schedule, team.steps)
        self._moments = start.values.to(parameters.device, copy=True)
        self._tensors = [[tensor] for tensor in (parameters, gradients, *self._moments)]
        self.steps_before = start.steps

    def update(self, step: int, step_count: list[Tensor]) -> None:
        # The kernel behind AdamW(fused=True); that class costs more per call than a whole step.
        optimizer = self.team.optimizer
        parameters, gradients, averages, squares = self._tensors
        torch._fused_adamw_(
            parameters,
            gradients,
            averages,
            squares,
            [],
            step_count,
            lr=self.rate.at(step),
            beta1=optimizer.beta1,
            beta2=optimizer.beta2,
            weight_decay=optimizer.weight_decay,
            eps=optimizer.epsilon,
            amsgrad=False,
            maximize=False,
        )

    def check(self, step: int, loss: float) -> None:
        outcome = self.outcome
        if improved := loss < outcome.best_loss:
            outcome.best_step, outcome.best_loss = step, loss
            outcome.moments = Moments(self._moments.clone(), self.steps_before + step)
            self.best.copy_(self.parameters)
        self.rate.observe(improved)
        self.active = math.isfinite(loss) and step < self.team.steps and not self.rate.is_spent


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
    validate: Callable[[int], Sequence[float]],
    gives_up: Callable[[], bool] = lambda: False,
) -> list[Outcome]:
    """Train each team to its own end, and leave it with the weights of its best check.

    `validate(step)` gives each team's loss. One step is chosen for a whole team: choosing for each
    fold on its own held-out rows would flatter their score. `gives_up()` may end the training
    after a check.
    """
    sizes = [len(team.members) for team in teams]
    states = list(
        map(_TeamState, teams, stack.parameters.split(sizes), stack.gradients.split(sizes))
    )
    batches = [Batches(member) for team in teams for member in team.members]
    device = stack.parameters.device
    # Teams that have come equally far share the count behind Adam's bias correction.
    counts = {s.steps_before: [torch.zeros((), dtype=torch.float32, device=device)] for s in states}
    step = 0
    with _fast_arithmetic():
        while active := [state for state in states if state.active]:
            next_check = (step // check_every + 1) * check_every
            end = min(next_check, step + BLOCK_STEPS, *(state.team.steps for state in active))
            block = [
                each.take((end - step) * batch_size).reshape(-1, batch_size) for each in batches
            ]
            for rows in torch.from_numpy(np.hstack(block)).to(device).unbind():
                stack.backward(rows)
                for before, (count,) in counts.items():
                    count.fill_(before + step + 1)
                for state in active:
                    state.update(step, counts[state.steps_before])
                step += 1
            if due := [state for state in active if step in (next_check, state.team.steps)]:
                for state, loss in zip(states, validate(step), strict=True):
                    if state in due:
                        state.check(step, loss)
                if any(state.active for state in states) and gives_up():
                    break
    for state in states:
        state.parameters.copy_(state.best)
    return [state.outcome for state in states]
