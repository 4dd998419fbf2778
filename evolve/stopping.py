"""Early stopping: the median rule of Golovin et al. (2017), with guards for slow starters.

The rule of a generation is made from the finished generations alone, so it is repeatable.
"""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .records import History, Ranking, Result

# Points of a learning curve that a result keeps, and at which the rule is worked out.
POINTS = 32
# The median is that of the latest finished curves, if there are enough.
FEWEST_CURVES, LATEST_CURVES = 4, 32
# What the best few looked like on their way is never hopeless.
LEADERS = 3
# Shares of the training between which an individual may be stopped.
GRACE, NEARLY_DONE = 0.15, 0.8

Curve = list[tuple[int, float]]


def condensed(reports: Iterable[Mapping[str, float]], ranking: Ranking) -> Curve:
    """At most POINTS of (step, best score so far), from the first finite report to the last."""
    best, curve = math.nan, {}
    for report in sorted(reports, key=lambda report: report["step"]):
        if math.isfinite(score := report["score"]):
            best = min(score, best, key=ranking.loss)
        if math.isfinite(best):
            curve[int(report["step"])] = best
    points = list(curve.items())
    return [points[i] for i in np.linspace(0, len(points) - 1, min(len(points), POINTS), dtype=int)]


@dataclass(frozen=True)
class MedianRule:
    """`limits` is the highest loss that may go on, at each point of `progress`.

    Progress is the share of an individual's own `total_steps` if `relative`, or else the step.
    """

    ranking: Ranking
    relative: bool
    progress: NDArray[np.float64]
    limits: NDArray[np.float64]

    def is_hopeless(self, step: int, total_steps: int | None, best_score: float) -> bool:
        if (self.relative and not total_steps) or (total_steps and step >= total_steps):
            return False
        progress = step / total_steps if self.relative and total_steps else step
        limit = np.interp(progress, self.progress, self.limits, left=math.nan, right=math.nan)
        return bool(np.nan_to_num(self.ranking.loss(best_score), nan=math.inf) > limit)


def median_rule(history: History) -> MedianRule | None:
    """None until the finished curves can tell a hopeless individual from a good one."""
    latest = itertools.islice(reversed(history.trained), 20 * LATEST_CURVES)
    finished = [r for r in latest if r.status == "ok" and len(r.curve) > 1][:LATEST_CURVES]
    leaders = [result for result in history.best_first[:LEADERS] if len(result.curve) > 1]
    if len(finished) < FEWEST_CURVES or not _reports_foretell_scores(finished):
        return None
    relative = all(result.total_steps for result in finished + leaders)
    end = 1.0 if relative else float(np.median([result.curve[-1][0] for result in finished]))
    progress = np.linspace(GRACE * end, NEARLY_DONE * end, POINTS)

    def losses(result: Result) -> NDArray[np.float64]:
        steps, scores = np.array(result.curve).T
        total = result.total_steps if relative else 1
        return np.interp(progress, steps / total, list(map(history.ranking.loss, scores)))

    median = np.median([losses(result) for result in finished], axis=0)
    return MedianRule(
        history.ranking, relative, progress, np.max([median, *map(losses, leaders)], 0)
    )


def _reports_foretell_scores(finished: Sequence[Result]) -> bool:
    """An objective may report something unlike its score, such as a loss beside an accuracy."""
    reported, scores = np.array([(result.curve[-1][1], result.score) for result in finished]).T
    agreement = np.sign(reported - reported[:, None]) * np.sign(scores - scores[:, None])
    return bool((agreement > 0).sum() > 2 * (agreement < 0).sum())
