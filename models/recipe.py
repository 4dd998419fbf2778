"""How a network is optimized: AdamW's settings and the schedule of its learning rate."""

import math
from dataclasses import dataclass

from evolve.schema import integer, number, one_of, option


@dataclass(frozen=True)
class Optimizer:
    learning_rate: float = option(number(0, ends="(]"), 0.005)
    weight_decay: float = option(number(0), 0.01)
    beta1: float = option(number(0, 1, "[)"), 0.9)
    beta2: float = option(number(0, 1, "[)"), 0.99)
    epsilon: float = option(number(0, ends="(]"), 1e-8)


@dataclass(frozen=True)
class Schedule:
    """`warmup` is a share of the steps; `factor` and `patience`, in checks, are for `plateau`."""

    kind: str = option(one_of("warmup_decay", "plateau"), "warmup_decay")
    warmup: float = option(number(0, 1, "[)"), 0.05)
    factor: float = option(number(0, 1, "()"), 0.5)
    patience: int = option(integer(0), 3)


class LearningRate:
    """Follows a schedule over `steps` steps."""

    # Below this share of its start, a rate on a plateau no longer moves the weights.
    SPENT = 1e-3

    def __init__(self, peak: float, schedule: Schedule, steps: int) -> None:
        self._peak, self._schedule, self._steps = peak, schedule, steps
        self._warmup_steps = math.floor(schedule.warmup * steps)
        self._share = 1.0
        self._stalls = 0

    def at(self, step: int) -> float:
        if step < self._warmup_steps:
            return self._peak * self._share * (step + 1) / self._warmup_steps
        if self._schedule.kind == "plateau":
            return self._peak * self._share
        return self._peak * (self._steps - step) / (self._steps - self._warmup_steps)

    def observe(self, improved: bool) -> None:
        self._stalls = 0 if improved else self._stalls + 1
        if self._schedule.kind == "plateau" and self._stalls > self._schedule.patience:
            self._share *= self._schedule.factor
            self._stalls = 0

    @property
    def is_spent(self) -> bool:
        return self._share < self.SPENT
