"""Uncertainty for regressors that predict only a mean: small trees learn their held-out errors."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evolve.ensemble import Estimate, Prediction
from evolve.ensemble.aggregate import MIN_VARIANCE, Floats

from ..held_out import fold_mean, mix_folds
from ..splits import assign_folds, whole_folds
from .config import Boosting
from .trees import Boosted, Problem

FOLDS, FEWEST_ROWS = 3, 60
# Large leaves, so that no row's deviation follows the errors of its few neighbours.
TREES = Boosting(learning_rate=0.1, leaves=6, min_leaf=30, columns=0.5, rounds=200, max_work=3e8)
# Errors are capped at this many times their mean square, so that one outlier teaches little.
MOST_SQUARED = 25.0


@dataclass(frozen=True)
class Deviation:
    """The variance is `scale` times what the trees say; with few rows, just `scale`."""

    trees: Boosted | None
    scale: float

    @classmethod
    def fit(
        cls, inputs: Floats, mean: Floats, y: NDArray[Any], categories: list[int], seed: int
    ) -> tuple[Self, Estimate]:
        """Also the estimate for these rows, each from trees that have not seen its error."""
        squared = (mean - y) ** 2
        usual, trees, shape = max(squared.mean(), MIN_VARIANCE), None, np.ones(len(y))
        if len(y) >= FEWEST_ROWS:
            features = np.column_stack([inputs, mean])
            folds = whole_folds({"fold": assign_folds(np.zeros(len(y)), FOLDS, seed)})
            # The gamma loss of a squared error is the normal likelihood of the error.
            relative = np.clip(squared / usual, 1e-4, MOST_SQUARED)
            problem = Problem(features, relative, folds, categories, "gamma")
            trees = Boosted.train(TREES, problem, seed)
            shape = trees.out_of_fold(problem)
        scale = max(float(np.mean(squared / shape)), MIN_VARIANCE)
        return cls(trees, scale), Estimate(mean, scale * shape, np.zeros(len(y)))

    def predict(self, inputs: Floats, means: Floats) -> Prediction:
        """The mixture of `means`, which are (fold, row)."""
        noise = np.full_like(means, self.scale)
        if self.trees:
            noise *= fold_mean(self.trees.predict(np.column_stack([inputs, fold_mean(means)])))
        return mix_folds(Estimate(means, noise, np.zeros_like(means)))

    def save(self, folder: Path) -> None:
        (folder / "deviation.json").write_text(json.dumps({"scale": self.scale}))
        if self.trees:
            self.trees.save(folder / "deviation_trees.json")

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / "deviation_trees.json"
        saved = json.loads((folder / "deviation.json").read_text())
        return cls(Boosted.load(path) if path.exists() else None, saved["scale"])
