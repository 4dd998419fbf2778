"""An estimator or a pipeline that the config names, fitted once for each fold."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor

from evolve.ensemble import Prediction
from evolve.ensemble.aggregate import Floats
from evolve.errors import EvolveError
from evolve.plugins import Arrays, Facts
from evolve.trial import Trial

from ..held_out import in_table_order
from ..margins import UNSEEN_MARGIN, best_sharpness, for_all_classes, from_margins
from ..splits import fold_rows, is_held_out
from ..tables.scaling import Scaling, expand
from . import saving
from .catalogue import build_estimator, named_classes
from .config import Named
from .outputs import conclude, predictor


def _features(config: Named, inputs: Floats, scaling: Scaling, facts: Facts) -> Floats:
    numbers, flags = expand(inputs, facts["columns"])
    if config.standardize:
        return scaling.apply(numbers, flags)[0].astype(np.float64)
    return np.hstack([numbers, flags])


def _outputs(estimator: Any, features: Floats, facts: Facts) -> Floats:
    """Means, probabilities or, from a classifier that has none, margins."""
    if not facts["classes"]:
        return np.asarray(estimator.predict(features), dtype=np.float64).reshape(len(features))
    count = len(facts["classes"])
    if hasattr(estimator, "predict_proba"):
        return for_all_classes(estimator.predict_proba(features), estimator.classes_, count, 0.0)
    if hasattr(estimator, "decision_function"):
        margins = estimator.decision_function(features)
        return for_all_classes(margins, estimator.classes_, count, UNSEEN_MARGIN)
    return np.eye(count)[estimator.predict(features)]


def fit(config: Named, trial: Trial, training: Arrays, facts: Facts) -> dict[str, float]:
    inputs, y, folds = training["inputs"], training["y"], fold_rows(training, trial.generation)
    scaling = Scaling.fit(*expand(inputs, facts["columns"]), y, [fold.trained for fold in folds])
    estimators, by_fold, sharpness = [build_estimator(config) for _ in folds], [], None
    if (is_regressor if facts["classes"] else is_classifier)(estimators[0]):
        raise EvolveError(
            f"The estimator does not suit the task, which is {facts['task']}. "
            "Name another, or set data.task."
        )
    for index, (estimator, fold) in enumerate(zip(estimators, folds, strict=True)):
        features = _features(config, inputs, scaling.of_fold(index), facts)
        estimator.fit(features[fold.trained], y[fold.trained])
        by_fold.append(_outputs(estimator, features[fold.held_out], facts))
    outputs = in_table_order(by_fold, folds)
    if facts["classes"] and not hasattr(estimators[0], "predict_proba"):
        sharpness = best_sharpness(outputs, y[is_held_out(training)])
        outputs = from_margins(outputs, sharpness).proba
    saved = {"estimators": estimators, "scaling": vars(scaling), "sharpness": sharpness}
    saving.save(trial.weights, saved, named_classes(config))
    return conclude(outputs, trial, training, facts)


def restore(config: Named, weights: Path, facts: Facts) -> Callable[[NDArray[Any]], Prediction]:
    saved = saving.load(weights, named_classes(config))
    scaling, sharpness = Scaling(**saved["scaling"]), saved["sharpness"]

    def by_fold(inputs: Floats) -> Floats:
        outputs = (
            _outputs(estimator, _features(config, inputs, scaling.of_fold(index), facts), facts)
            for index, estimator in enumerate(saved["estimators"])
        )
        return np.stack([from_margins(o, sharpness).proba if sharpness else o for o in outputs])

    return predictor(by_fold, weights, facts)
