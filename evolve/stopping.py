"""Early stopping: the median rule of Golovin et al. (2017), with guards for slow starters.

The rule of a generation is made from the finished generations alone, so it is repeatable. Inside
this module scores are losses, and a curve holds the best loss so far.
"""

import bisect
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .errors import Notify
from .records import Curve, History, Ranking, Result
from .space.genes import Values

# Points of a learning curve that a result keeps, and at which the rule is worked out.
POINTS = 32
SHARES = np.linspace(0, 1, POINTS + 1)
# The rule looks at the latest finished curves and the best ones, once there are enough.
FEWEST_CURVES, LATEST_CURVES, BEST_CURVES = 4, 32, 8
# An individual may still gain what the best curves did, plus this many of their deviations.
LUCK = 2.0
# Shares of the training between which an individual may be stopped.
GRACE, NEARLY_DONE = 0.15, 0.8
# A curve that is gaining speed is assumed to gain no more than this factor at a time.
MOST_ACCELERATION = 100.0


@dataclass(frozen=True)
class MedianRule:
    """Curves are compared at SHARES of `steps` or, if that is None, of each one's own steps.

    `limits` has the highest loss that may go on at each share, and `goal` is where the median
    ends. `ranked` has the finished curves, sorted at each share, and `ranked_ends` their results.
    """

    steps: float | None
    limits: Values
    goal: float
    ranked: Values
    ranked_ends: Values


def median_rule(history: History, notify: Notify) -> MedianRule | None:
    """None until the finished curves can tell a hopeless individual from a good one."""
    loss = history.ranking.loss
    recent = itertools.islice(reversed(history.trained), 20 * LATEST_CURVES)
    latest = itertools.islice((r for r in recent if r.status == "ok"), LATEST_CURVES)
    best = itertools.islice(history.best_trained(), BEST_CURVES)
    known = {result.name: result for result in (*best, *latest) if len(result.curve) > 1}
    finished = history.ranking.best_first(known.values())
    if len(finished) < FEWEST_CURVES:
        return None
    if not _reports_foretell_scores(finished):
        notify("Early stopping waits until trial.report ranks individuals as their scores do.")
        return None
    last_steps = [result.curve[-1][0] for result in finished[:BEST_CURVES]]
    steps = None if all(result.total_steps for result in finished) else float(np.median(last_steps))

    def losses(result: Result) -> Values:
        at, scores = zip(*result.curve, strict=True)
        return np.interp(SHARES * (steps or result.total_steps or 0), at, list(map(loss, scores)))

    curves = np.array([losses(result) for result in finished])
    median = np.median(curves[:BEST_CURVES], axis=0)
    gains = curves[:BEST_CURVES] - curves[:BEST_CURVES, -1:]
    could_win = curves[0, -1] + gains.mean(axis=0) + LUCK * gains.std(axis=0, ddof=1)
    limits = np.maximum(median, could_win)
    ends = np.array([history.ranking.loss_of(result) for result in finished])
    return MedianRule(steps, limits, median[-1], np.sort(curves, axis=0), ends)


def _reports_foretell_scores(finished: Sequence[Result]) -> bool:
    """An objective may report something unlike its score, such as a loss beside an accuracy."""
    reported, scores = np.array([(result.curve[-1][1], result.score) for result in finished]).T
    agreement = np.sign(reported - reported[:, None]) * np.sign(scores - scores[:, None])
    return bool((agreement > 0).sum() > 2 * (agreement < 0).sum())


class Watch:
    """Follows the reports of one training, and applies the rule to them if there is one."""

    def __init__(self, ranking: Ranking, rule: MedianRule | None) -> None:
        self._ranking, self._rule = ranking, rule
        self._steps: list[int] = []
        self._losses: list[float] = []
        self.total_steps: int | None = None
        # What it would probably have scored; None unless it was told to stop and did.
        self.projected_score: float | None = None

    def add(self, step: int, score: float) -> None:
        if self._steps and step <= self._steps[-1]:
            return  # such as a second fold that counts from the start again
        loss = self._ranking.loss(score) if math.isfinite(score) else math.inf
        self._steps.append(step)
        self._losses.append(min([loss, *self._losses[-1:]]))
        self.projected_score = None

    @property
    def curve(self) -> Curve:
        """A few of the finite points, as (step, best score so far)."""
        first, last = self._losses.count(math.inf), len(self._steps) - 1
        rows = np.linspace(first, last, min(last + 1 - first, POINTS), dtype=int)
        return [(self._steps[row], self._ranking.loss(self._losses[row])) for row in rows]

    def should_stop(self, total_steps: int | None) -> bool:
        self.total_steps, rule = total_steps, self._rule
        if not rule or not self._steps or not (rule_end := rule.steps or total_steps):
            return False
        step, loss = self._steps[-1], self._losses[-1]
        own_end = total_steps or rule_end
        if not GRACE * own_end <= step <= NEARLY_DONE * min(own_end, rule_end):
            return False
        share = step / rule_end
        if (
            loss <= np.interp(share, SHARES, rule.limits)
            or self._trend_ends_at(own_end) < rule.goal
        ):
            return False
        # It is assumed to keep its place among the finished curves.
        projected = np.interp(loss, rule.ranked[:, math.ceil(share * POINTS)], rule.ranked_ends)
        self.projected_score = self._ranking.loss(float(projected))
        return True

    def _trend_ends_at(self, end: float) -> float:
        """The loss if each further third of the steps so far changes the gain as the last did."""
        third = self._steps[-1] / 3
        if not 0 < third >= self._steps[0]:
            return -math.inf
        first, second, now = self._loss_at(third), self._loss_at(2 * third), self._losses[-1]
        earlier, latest = first - second, second - now
        if not latest > 0:
            return now
        ratio = latest / max(earlier, latest / MOST_ACCELERATION)
        return now - latest * sum(ratio**k for k in range(1, round(end / third) - 2))

    def _loss_at(self, step: float) -> float:
        after = bisect.bisect_right(self._steps, step)
        around = slice(after - 1, after + 1)
        return float(np.interp(step, self._steps[around], self._losses[around]))
