"""The metric of a built-in model, and what plain guessing scores by it."""

import math
from dataclasses import replace

from ..ensemble import Probabilities
from ..ensemble.scorers import apply_scorer, scorer_names, scores_of
from ..errors import bad_value, nearest, one_line
from ..plugins import Data
from ..settings import Settings


def _check_scorer(metric: str, data: Data) -> None:
    names = [*data.metrics, *(scorer_names(data.guess.prediction) if data.guess else [])]
    if not data.guess or metric not in names:
        task = f"the task, {data.facts['task']}," if "task" in data.facts else "this model"
        other = " Or give another --task." if "task" in data.facts else ""
        problem = f"which {task} lacks. {nearest(metric, names)}{other}"
        raise bad_value("evolve.metric", metric, problem)
    try:
        apply_scorer(metric, data.guess.prediction, data.guess.y)
    except ValueError as error:
        others = [name for name in names if name.startswith(f"{metric}_")]
        advice = f"Use one of: {', '.join(others)}." if others else "Use another."
        problem = f"which cannot judge these rows ({one_line(error)}). {advice}"
        raise bad_value("evolve.metric", metric, problem) from None


def with_metric(settings: Settings, data: Data) -> Settings:
    metric = settings.metric or next(iter(data.metrics))
    if metric not in data.metrics:
        _check_scorer(metric, data)
    direction = data.metrics.get(metric, "maximize")
    if settings.direction not in (None, direction):
        raise bad_value(
            "evolve.direction",
            settings.direction,
            f"but {metric} is one to {direction}. Remove it.",
        )
    return replace(settings, metric=metric, direction=direction)


def guess_facts(settings: Settings, data: Data) -> dict[str, object]:
    if not (guess := data.guess):
        return {}
    if isinstance(guess.prediction, Probabilities):
        always = f"{(guess.classes or [])[guess.prediction.proba[0].argmax()]!r}"
    else:
        always = f"the mean ({guess.prediction.mean[0]:.5g})"
    scores = scores_of(guess.prediction, guess.y, settings.metric)
    finite = {name: score for name, score in scores.items() if math.isfinite(score)}
    return {"guess": {"always": always, "scores": finite}}
