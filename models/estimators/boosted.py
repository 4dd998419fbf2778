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

from ..held_out import in_table_order
from ..splits import fold_rows
from .config import Boosting
from .outputs import category_columns, conclude, predictor
from .trees import Boosted, Problem

TREES, UNITS = "trees.json", "units.npz"


def _in_units(outputs: Floats, units: Arrays, facts: Facts) -> Floats:
    if not facts["classes"]:
        return outputs * units["scale"] + units["centre"]
    return np.column_stack([1 - outputs, outputs]) if outputs.ndim == 1 else outputs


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
    by_fold = [trees.predict(index, inputs[fold.held_out]) for index, fold in enumerate(folds)]
    outputs = _in_units(in_table_order(by_fold, folds), units, facts)
    return conclude(outputs, trial, training, facts) | {"best_step": trees.rounds}


def restore(config: Boosting, weights: Path, facts: Facts) -> Callable[[NDArray[Any]], Prediction]:
    trees, units = Boosted.load(weights / TREES), read_arrays(weights / UNITS)

    def by_fold(inputs: Floats) -> list[Floats]:
        outputs = (trees.predict(index, inputs) for index in range(len(trees.boosters)))
        return [_in_units(output, units, facts) for output in outputs]

    return predictor(by_fold, weights, facts)
