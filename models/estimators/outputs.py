"""From the outputs of an estimator's folds to predictions with uncertainty."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolve.ensemble import Prediction
from evolve.ensemble.aggregate import Floats, of_rows
from evolve.plugins import Arrays, Facts
from evolve.trial import Trial

from ..held_out import hand_in, mix_folds, probabilities
from ..splits import is_held_out
from .deviation import Deviation


def category_columns(facts: Facts) -> list[int]:
    return [index for index, column in enumerate(facts["columns"]) if "categories" in column]


def conclude(outputs: Floats, trial: Trial, training: Arrays, facts: Facts) -> dict[str, float]:
    """`outputs` are the probabilities or the means for the held-out rows, in the table's order."""
    held_out = is_held_out(training)
    y = training["y"][held_out]
    if not np.isfinite(outputs).all():
        raise ArithmeticError("the estimator predicts NaN or infinity")
    if facts["classes"]:
        return hand_in(trial, probabilities(outputs), y, facts)
    inputs = training["inputs"][held_out]
    deviation, estimate = Deviation.fit(inputs, outputs, y, category_columns(facts), trial.seed)
    deviation.save(trial.weights)
    return hand_in(trial, estimate, y, facts)


def predictor(
    by_fold: Callable[[Floats], Floats], weights: Path, facts: Facts
) -> Callable[[NDArray[Any]], Prediction]:
    deviation = None if facts["classes"] else Deviation.load(weights)

    def predict(inputs: NDArray[Any]) -> Prediction:
        # Estimators refuse to predict no rows.
        rows = inputs if len(inputs) else np.zeros((1, inputs.shape[1]))
        outputs = by_fold(rows)
        mixture = (
            deviation.predict(rows, outputs) if deviation else mix_folds(probabilities(outputs))
        )
        return mixture if len(inputs) else of_rows(mixture, slice(0))

    return predict
