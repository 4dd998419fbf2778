"""Gradient boosting of all folds in step, with one best round for them all."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evolve.ensemble.aggregate import Floats

from ..held_out import in_table_order
from ..splits import Fold
from .config import Boosting
from .forest import Forest

# Rounds without a gain are given up when their learning rates add up to this.
PATIENCE = 2.5
FEWEST_ROUNDS = 50
# A tree of a large table learns from so many rows, drawn anew each round.
MOST_ROWS = 100_000


@dataclass(frozen=True)
class Problem:
    """`objective` is LightGBM's. `categories` are the columns of `inputs` that hold codes."""

    inputs: Floats
    y: NDArray[Any]
    folds: Sequence[Fold]
    categories: list[int]
    objective: str
    outputs: int = 1


def _threads() -> int:
    return import_module("torch").get_num_threads()


def _lightgbm() -> Any:
    import_module("torch")  # LightGBM's wheel lacks the OpenMP library, and torch's brings it
    return import_module("lightgbm")


def _parameters(config: Boosting, problem: Problem, seed: int) -> dict[str, Any]:
    rows = len(problem.folds[0].trained)
    return {
        "objective": problem.objective,
        "num_class": problem.outputs,
        "learning_rate": config.learning_rate,
        "num_leaves": config.leaves,
        "min_data_in_leaf": max(1, min(config.min_leaf, rows // 8)),
        "bagging_fraction": max(min(config.rows, MOST_ROWS / rows), min(1, 8 / rows)),
        "bagging_freq": 1,
        "feature_fraction_bynode": config.columns,
        "lambda_l2": config.l2,
        "extra_trees": config.random_splits,
        "max_bin": config.bins,
        "min_data_in_bin": 1,
        "min_data_per_group": 10,
        "feature_pre_filter": False,
        "seed": seed,
        "num_threads": _threads(),
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }


def _most_rounds(config: Boosting, problem: Problem) -> int:
    # A row that a tree does not learn from must still pass through it.
    sizes = (len(fold.trained) for fold in problem.folds)
    rows = sum(min(size, MOST_ROWS + (size - MOST_ROWS) / 5) for size in sizes)
    affordable = config.max_work / (rows * problem.inputs.shape[1] * problem.outputs)
    return min(config.rounds, max(FEWEST_ROUNDS, int(affordable)))


@dataclass(frozen=True)
class Boosted:
    """A model for each fold, in LightGBM's text form."""

    texts: list[str]
    rounds: int

    @classmethod
    def train(cls, config: Boosting, problem: Problem, seed: int) -> Self:
        lightgbm, parameters, boosters = _lightgbm(), _parameters(config, problem, seed), []

        def dataset(rows: NDArray[np.intp], like: Any = None) -> Any:
            inputs, y, categories = problem.inputs[rows], problem.y[rows], problem.categories
            return lightgbm.Dataset(
                inputs, y, reference=like, categorical_feature=categories, params=parameters
            )

        for index, fold in enumerate(problem.folds):
            trained = dataset(fold.trained)
            boosters.append(lightgbm.Booster(parameters | {"seed": seed + index}, trained))
            boosters[-1].add_valid(dataset(fold.held_out, trained), "held out")
        sizes = [len(fold.held_out) for fold in problem.folds]
        best_loss, best_round = math.inf, 1
        for done in range(1, _most_rounds(config, problem) + 1):
            for booster in boosters:
                booster.update()
            loss = np.dot(sizes, [booster.eval_valid()[0][2] for booster in boosters])
            if loss < best_loss * (1 - 1e-5):
                best_loss, best_round = loss, done
            elif (done - best_round) * config.learning_rate > PATIENCE:
                break
        texts = [booster.model_to_string(num_iteration=best_round) for booster in boosters]
        return cls(texts, best_round)

    @cached_property
    def _boosters(self) -> list[Any]:
        return [_lightgbm().Booster(model_str=text) for text in self.texts]

    @cached_property
    def _forest(self) -> Forest:
        return Forest(self.texts)

    def _of_fold(self, fold: int, inputs: Floats) -> Floats:
        return self._boosters[fold].predict(
            inputs, num_threads=_threads() if len(inputs) > 100 else 1
        )

    def predict(self, inputs: Floats) -> Floats:
        """(fold, row, ...)"""
        if len(inputs) == 1:
            return self._forest.predict(inputs[0])
        return np.stack([self._of_fold(fold, inputs) for fold in range(len(self.texts))])

    def out_of_fold(self, problem: Problem) -> Floats:
        inputs, folds = problem.inputs, problem.folds
        by_fold = [self._of_fold(index, inputs[fold.held_out]) for index, fold in enumerate(folds)]
        return in_table_order(by_fold, folds)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"texts": self.texts, "rounds": self.rounds}))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_text()))
