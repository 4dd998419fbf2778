"""The estimator `boosting`: LightGBM's trees on the table as it is, with gaps and categories."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolve.ensemble import Prediction
from evolve.ensemble.aggregate import Floats
from evolve.plugins import Arrays, Facts
from evolve.store.files import read_arrays, write_arrays
from evolve.trial import Trial

from ..splits import fold_rows
from .config import Boosting
from .outputs import category_columns, conclude, predictor
from .trees import Boosted, Problem

TREES, UNITS = "trees.json", "units.npz"


def _in_units(outputs: Floats, units: Arrays, facts: Facts) -> Floats:
    if not facts["classes"]:
        return outputs * units["scale"] + units["centre"]
    return np.stack([1 - outputs, outputs], -1) if len(facts["classes"]) == 2 else outputs


def fit(config: Boosting, trial: Trial, training: Arrays, facts: Facts) -> dict[str, float]:
    inputs, y, folds = training["inputs"], training["y"], fold_rows(training, trial.generation)
    # LightGBM keeps targets in single precision, too coarse for small changes in a large amount.
    known = y[folds[0].trained]
    units = {"centre": known.mean(), "scale": known.std() or 1.0}
    if (count := len(facts["classes"] or [])) == 0:
        y = (y - units["centre"]) / units["scale"]
    objective = {0: "regression", 2: "binary"}.get(count, "multiclass")
    problem = Problem(
        inputs, y, folds, category_columns(facts), objective, count if count > 2 else 1
    )
    trees = Boosted.train(config, problem, trial.seed)
    trees.save(trial.weights / TREES)
    write_arrays(trial.weights / UNITS, units)
    outputs = _in_units(trees.out_of_fold(problem), units, facts)
    return conclude(outputs, trial, training, facts) | {"best_step": trees.rounds}


def restore(config: Boosting, weights: Path, facts: Facts) -> Callable[[NDArray[Any]], Prediction]:
    trees, units = Boosted.load(weights / TREES), read_arrays(weights / UNITS)

    return predictor(lambda rows: _in_units(trees.predict(rows), units, facts), weights, facts)
