"""scikit-learn's scorers on predictions. Of two classes, the second is the positive one."""

import math
import re
import warnings
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .aggregate import Prediction, Probabilities

_FOR_AMOUNTS = re.compile("r2|variance|error|deviance")


def scorer_names(prediction: Prediction) -> list[str]:
    """Those for this kind of prediction."""
    from sklearn.metrics import get_scorer_names

    has_classes = isinstance(prediction, Probabilities)
    return [name for name in get_scorer_names() if has_classes != bool(_FOR_AMOUNTS.search(name))]


@cache
def _stand_ins() -> tuple[type, type]:
    """A scorer asks an estimator about rows. These hand back the rows that they are given."""
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

    class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
        def predict(self, proba: Any) -> Any:
            return proba.argmax(axis=1)

        def predict_proba(self, proba: Any) -> Any:
            return proba

    class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
        def predict(self, mean: Any) -> Any:
            return mean

    return Classifier, Regressor


def apply_scorer(name: str, prediction: Prediction, y: NDArray[Any]) -> float:
    """Raises ValueError if the scorer cannot judge these rows."""
    from sklearn.metrics import get_scorer

    classifier, regressor = _stand_ins()
    if isinstance(prediction, Probabilities):
        estimator, rows = classifier(), prediction.proba
        estimator.classes_ = np.arange(rows.shape[1])
    else:
        estimator, rows = regressor(), prediction.mean
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as of a class that is never predicted
        return float(get_scorer(name)(estimator, rows, y))


def scores_of(prediction: Prediction, y: NDArray[Any], metric: str | None) -> dict[str, float]:
    """The prediction's own scores, after `metric` if that is a scorer; NaN if it does not apply."""
    scores = prediction.scores(y)
    if not metric or metric in scores:
        return scores
    try:
        return {metric: apply_scorer(metric, prediction, y), **scores}
    except ValueError:
        return {metric: math.nan, **scores}
