"""When a run ends."""

import math
import time

from .records import History, Result
from .settings import Settings


class Clock:
    """Running time, counted across resumes."""

    def __init__(self) -> None:
        self._zero = time.monotonic()

    def carry_over(self, seconds: float) -> None:
        self._zero -= seconds

    @property
    def seconds(self) -> float:
        return self.seconds_at(time.monotonic())

    def seconds_at(self, monotonic: float) -> float:
        return monotonic - self._zero

    def deadline(self, limit: float | None) -> float:
        return self._zero + (limit or math.inf)


class DefaultTimeout:
    """A training gets a day until a whole generation has shown how long the slow ones take."""

    FIRST, LEAST, FACTOR = 86_400.0, 3600.0, 20

    def __init__(self) -> None:
        self._longest = 0.0
        self.is_informed = False

    def add(self, result: Result) -> None:
        if not result.has_failed:
            self._longest = max(self._longest, result.seconds)

    @property
    def seconds(self) -> float:
        return max(self.LEAST if self.is_informed else self.FIRST, self.FACTOR * self._longest)


class Stall:
    """How long the best score has gone without gaining more than `min_gain`."""

    def __init__(self, settings: Settings) -> None:
        self._min_gain, self._to_beat = settings.min_gain, math.inf
        self._steps_at_gain = self.generations = self.steps = 0

    def add(self, history: History) -> None:
        steps = max(result.steps_done or 0 for result in history.last_generation)
        loss = history.ranking.loss_of(history.best_first[0]) if history.best_first else math.inf
        self.generations += 1
        if loss < self._to_beat:
            self._to_beat, self._steps_at_gain, self.generations = loss - self._min_gain, steps, 0
        self.steps = steps - self._steps_at_gain


def reached(
    settings: Settings, history: History, stall: Stall, evaluations: int, seconds: float
) -> str | None:
    """The name of a limit that has been reached. Scores count once their generation is whole."""
    limits, target = settings.limits, settings.target_score
    used: dict[str, float] = {
        "generations": history.bred_count,
        "evaluations": evaluations,
        "time": seconds,
    }
    if history.best_first:
        used |= {"patience": stall.generations, "patience_steps": stall.steps}
        best_loss = history.ranking.loss_of(history.best_first[0])
        if target is not None and best_loss <= history.ranking.loss(target):
            return "target_score"
    return next((name for name in used if 0 < limits.get(name, 0) <= used[name]), None)


def share_used(
    settings: Settings, generations: float, evaluations: int, seconds: float, configs: float
) -> float:
    """How near the closest countable limit is, or the last of all `configs`, from 0 to 1."""
    used = {"generations": generations, "evaluations": evaluations, "time": seconds}
    shares = [used[name] / limit for name, limit in settings.limits.items() if name in used]
    return min(1.0, max([0 if settings.retrains_elites else evaluations / configs, *shares]))
