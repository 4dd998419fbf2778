"""How a network is optimized: AdamW's settings and the schedule of its learning rate."""

import math
from dataclasses import dataclass, replace
from typing import Self

from evolve.schema import integer, number, one_of, option, section

DEFAULT_STEPS = 2000


@dataclass(frozen=True)
class Optimizer:
    learning_rate: float = option(number(0, ends="(]"), 0.005)
    weight_decay: float = option(number(0), 0.01)
    beta1: float = option(number(0, 1, "[)"), 0.9)
    beta2: float = option(number(0, 1, "[)"), 0.99)
    epsilon: float = option(number(0, ends="(]"), 1e-8)


@dataclass(frozen=True)
class Schedule:
    """`warmup` is a share of the steps; `factor` and `patience`, in checks, are for `plateau`.

    With `steps` it spans a whole line of descent. Otherwise each training runs through it anew.
    """

    kind: str = option(one_of("warmup_decay", "plateau", "constant"), "warmup_decay")
    steps: int | None = option(integer(1), None)
    warmup: float = option(number(0, 1, "[)"), 0.05)
    factor: float = option(number(0, 1, "()"), 0.5)
    patience: int = option(integer(0), 3)


@dataclass(frozen=True)
class Recipe:
    """The part of a config that all built-in networks share."""

    batch_size: int = option(integer(1, 1_000_000), 64)
    steps: int | None = option(integer(1), None)
    epochs: int | None = option(integer(1), None)
    max_steps: int | None = option(integer(1), None)
    checks: int = option(integer(1), 40)
    optimizer: Optimizer = option(section(Optimizer), Optimizer())
    schedule: Schedule = option(section(Schedule), Schedule())

    def total_steps(self, rows: int) -> int:
        """Enough for both `steps` and `epochs`, up to `max_steps`."""
        for_epochs = math.ceil((self.epochs or 0) * rows / min(rows, self.batch_size))
        wanted = max(self.steps or 0, for_epochs) or DEFAULT_STEPS
        return min(wanted, self.max_steps or wanted)

    def without_optimizer(self) -> Self:
        """What the individuals of one stack must have in common."""
        return replace(self, optimizer=Optimizer(), schedule=Schedule())


class LearningRate:
    """Follows a schedule over a training of `steps` steps, which comes after `steps_done`."""

    # Below this share of its start, a rate on a plateau no longer moves the weights.
    SPENT = 1e-3

    # Past the end of its schedule, a rate stays at this share.
    LAST = 0.01

    def __init__(self, peak: float, schedule: Schedule, steps: int, steps_done: int = 0) -> None:
        self._peak, self._schedule, self._steps = peak, schedule, schedule.steps or steps
        self._offset = steps_done if schedule.steps else 0
        has_warmup = schedule.steps or schedule.kind == "warmup_decay" or not steps_done
        self._warmup_steps = math.floor(schedule.warmup * self._steps) if has_warmup else 0
        self._share = 1.0
        self._stalls = 0

    def at(self, step: int) -> float:
        step += self._offset
        if step < self._warmup_steps:
            return self._peak * self._share * (step + 1) / self._warmup_steps
        if self._schedule.kind != "warmup_decay":
            return self._peak * self._share
        if step >= self._steps:
            return self._peak * self.LAST
        return self._peak * (self._steps - step) / (self._steps - self._warmup_steps)

    def observe(self, improved: bool) -> None:
        self._stalls = 0 if improved else self._stalls + 1
        if self._schedule.kind == "plateau" and self._stalls > self._schedule.patience:
            self._share *= self._schedule.factor
            self._stalls = 0

    @property
    def is_spent(self) -> bool:
        return self._share < self.SPENT
