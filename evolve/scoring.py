"""Reading the score and the metrics from what an objective returned."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from .errors import EvolveError, nearest
from .schema import join


class BadScore(EvolveError):
    """The objective ran, but gave nothing that can be ranked."""


def _scalar(value: Any) -> Any:
    """NumPy and torch hand back arrays of one number."""
    try:
        return value.item()
    except (AttributeError, ValueError, RuntimeError):
        return value


def _jsonable(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(name): _jsonable(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    return value if value is None or type(value) in (bool, int, str) else str(value)


def flatten(metrics: Mapping[Any, Any], key: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in metrics.items():
        inner = join(key, name)
        flat |= flatten(value, inner) if isinstance(value, Mapping) else {inner: _scalar(value)}
    return flat


def metrics_of(returned: Any) -> dict[str, Any]:
    return _jsonable(flatten(returned)) if isinstance(returned, Mapping) else {}


def mean_metrics(repeats: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The mean of each number; anything else is taken from the first repeat."""
    columns: dict[str, list[Any]] = {
        name: [metrics.get(name) for metrics in repeats] for name in repeats[0]
    }
    return {
        name: fmean(values) if all(type(v) in (int, float) for v in values) else repeats[0][name]
        for name, values in columns.items()
    }


def score_of(returned: Any, metric: str | None) -> float:
    score, what = _scalar(returned), "the objective returned"
    if isinstance(returned, Mapping):
        metrics = flatten(returned)
        name = metric or (next(iter(metrics)) if len(metrics) == 1 else "score")
        if name not in metrics:
            lack = f"has no metric '{name}'" if metric else "has several metrics; set 'metric'"
            raise BadScore(f"the returned mapping {lack}. {nearest(metric or '', metrics)}")
        score, what = metrics[name], f"the metric '{name}' is"
    if isinstance(score, str):
        raise BadScore(f"{what} the text {score[:80]!r}, not a number")
    if not isinstance(score, int | float):
        raise BadScore(f"{what} {repr(score)[:80]}, not a number")
    if isinstance(score, int) and abs(score) > 1e308:
        score = math.inf
    if not math.isfinite(score):
        raise BadScore(f"{what} {'NaN' if math.isnan(score) else 'infinity'}")
    return float(score)
