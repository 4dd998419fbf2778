"""When a run ends."""

import math
import time

from .records import History
from .settings import Settings


class Clock:
    """Running time, counted across resumes."""

    def __init__(self) -> None:
        self._zero = time.monotonic()

    def carry_over(self, seconds: float) -> None:
        self._zero -= seconds

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._zero

    def deadline(self, limit: float | None) -> float:
        return self._zero + (limit or math.inf)


def reached(settings: Settings, history: History, evaluations: int, seconds: float) -> str | None:
    """The name of a limit that has been reached. Scores count once their generation is whole."""
    limits, generations = settings.limits, len(history.generations)
    used: dict[str, float] = {
        "generations": generations,
        "evaluations": evaluations,
        "time": seconds,
    }
    if history.best_first:
        best, loss = history.best_first[0], history.ranking.loss
        used["patience"] = generations - 1 - best.population
        target = settings.target_score
        if target is not None and best.score is not None and loss(best.score) <= loss(target):
            return "target_score"
    return next((name for name in used if 0 < limits.get(name, 0) <= used[name]), None)


def share_used(
    settings: Settings, generations: float, evaluations: int, seconds: float, configs: float
) -> float:
    """How near the closest countable limit is, or the last of all `configs`, from 0 to 1."""
    used = {"generations": generations, "evaluations": evaluations, "time": seconds}
    shares = [used[name] / limit for name, limit in settings.limits.items() if name in used]
    return min(1.0, max([evaluations / configs, *shares]))
