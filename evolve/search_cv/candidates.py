"""Cross-validating one candidate. This is the objective that the workers get."""

import inspect
import math
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.utils import _safe_indexing, get_tags

from ..ensemble.selectors import MAX_ROWS
from ..errors import InputError
from ..functions import describe
from ..starting import code_prints
from ..trial import Trial
from .space import ParameterSpace, spelled

Indices = NDArray[np.intp]
# The score of a candidate that has none. It stays in the search as the worst, as in scikit-learn.
LAST = -1e300


def with_parameters(estimator: Any, parameters: Mapping[str, Any]) -> Any:
    return clone(estimator).set_params(**clone(dict(parameters), safe=False))


def takes_weights(scorer: Any) -> bool:
    """Without metadata routing, scikit-learn's searches weigh the scores of those that can."""
    accepts = getattr(scorer, "_accept_sample_weight", None)
    return accepts() if accepts else "sample_weight" in inspect.signature(scorer).parameters


@dataclass(frozen=True)
class Candidates:
    """`scorers` each come with their parameters. One may return several scores as a dict."""

    estimator: Any
    space: ParameterSpace
    X: Any
    y: Any
    splits: list[tuple[Indices, Indices]]
    fit_parameters: Mapping[str, Any]
    scorers: Mapping[str, tuple[Callable[..., Any], Mapping[str, Any]]]
    metric: str | None
    error_score: float
    scores_training: bool
    predicts: bool
    configuration: Mapping[str, Any]

    def _rows(self, values: Mapping[str, Any], rows: Indices) -> dict[str, Any]:
        """Parameters with a value for each row, such as weights, are split as the rows are."""

        def length(value: Any) -> int | None:
            shape = getattr(
                value, "shape", (len(value),) if isinstance(value, list | tuple) else ()
            )
            return shape[0] if shape else None

        count = length(self.X)
        return {n: _safe_indexing(v, rows) if length(v) == count else v for n, v in values.items()}

    def _part(self, estimator: Any, rows: Indices, train: Indices) -> tuple[Any, ...]:
        X = _safe_indexing(self.X, rows)
        if get_tags(estimator).input_tags.pairwise:  # a kernel or distances, to the training rows
            if getattr(self.X, "shape", (0, 1))[0] != getattr(self.X, "shape", (0, 1))[-1]:
                raise ValueError("X should be a square kernel matrix, as an array.")
            X = _safe_indexing(X, train, axis=1)
        return (X,) if self.y is None else (X, _safe_indexing(self.y, rows))

    def _scores(self, estimator: Any, rows: Indices, train: Indices) -> dict[str, float]:
        part, scores = self._part(estimator, rows, train), dict[str, Any]()
        for name, (scorer, parameters) in self.scorers.items():
            found = scorer(estimator, *part, **self._rows(parameters, rows))
            scores |= found if isinstance(found, Mapping) else {name: found}
        return {name: float(score) for name, score in scores.items()}

    def _fold(self, estimator: Any, train: Indices, test: Indices) -> dict[str, float]:
        started = time.perf_counter()
        estimator.fit(
            *self._part(estimator, train, train), **self._rows(self.fit_parameters, train)
        )
        fitted = time.perf_counter()
        found = {f"test_{n}": score for n, score in self._scores(estimator, test, train).items()}
        found |= {"fit_time": fitted - started, "score_time": time.perf_counter() - fitted}
        if self.scores_training:
            found |= {f"train_{n}": s for n, s in self._scores(estimator, train, train).items()}
        return found

    def _for_selection(self, test: Indices) -> Indices:
        """The selector looks at no more rows than these."""
        if len(test) <= (most := math.ceil(MAX_ROWS / len(self.splits))):
            return test
        return np.random.default_rng(0).choice(test, most, replace=False)

    @cached_property
    def _classes(self) -> NDArray[Any]:
        return np.unique(self.y)

    def _held_out(self, estimator: Any, train: Indices, test: Indices) -> Any:
        """None from an estimator that cannot join a voting ensemble."""
        X = self._part(estimator, rows := self._for_selection(test), train)[0]
        if is_regressor(estimator):
            return estimator.predict(X)
        if not (is_classifier(estimator) and hasattr(estimator, "predict_proba")):
            return None
        proba = np.zeros((len(rows), len(self._classes)))
        proba[:, np.searchsorted(self._classes, estimator.classes_)] = estimator.predict_proba(X)
        return proba

    def _enter_ensemble(self, trial: Trial, outputs: list[Any]) -> None:
        if not outputs or any(output is None for output in outputs):
            return
        rows = np.concatenate([self._for_selection(test) for _, test in self.splits])
        y, joined = np.asarray(_safe_indexing(self.y, rows)), np.concatenate(outputs)
        try:
            if joined.ndim == 1:
                trial.save_predictions(y, mean=joined)
            else:
                positions = np.searchsorted(self._classes, y)
                trial.save_predictions(positions, proba=joined, classes=range(joined.shape[1]))
        except InputError as error:  # such as NaN among them, which leaves its score as it is
            print(f"It is left out of the ensemble: {error}")

    def fingerprint(self) -> str:
        """Of all that a score depends on, the code of the user's functions and classes included."""
        scorers = [scorer for scorer, _ in self.scorers.values()]
        parts = [self.estimator, *self.space.objects, *scorers]
        parts += [getattr(scorer, "_score_func", None) for scorer in scorers]
        parts += [v for p in parts if isinstance(p, BaseEstimator) for v in p.get_params().values()]
        functions = [part for part in parts if inspect.isfunction(part)]
        for own in {
            type(part) for part in parts if not type(part).__module__.startswith("sklearn.")
        }:
            functions += (
                filter(inspect.isfunction, vars(own).values()) if hasattr(own, "fit") else []
            )
        code = sorted(item for each in functions for item in code_prints.of_function(each).items())
        data = self.X, self.y, self.splits, self.fit_parameters
        return joblib.hash([spelled(parts), code, self.metric, data])[:12]

    def raise_error(self, config: Mapping[str, Any]) -> None:
        """Fail as this candidate did, here and with the original exception."""
        for train, test in self.splits:
            self._fold(with_parameters(self.estimator, self.space.parameters(config)), train, test)

    def __call__(self, config: Mapping[str, Any], trial: Trial) -> dict[str, Any]:
        parameters, folds, errors, outputs = self.space.parameters(config), [], [], []
        with config_context(**self.configuration), warnings.catch_warnings(record=True) as caught:
            for train, test in self.splits:
                try:
                    estimator = with_parameters(self.estimator, parameters)
                    found = self._fold(estimator, train, test)
                    outputs += [self._held_out(estimator, train, test)] if self.predicts else []
                except Exception as error:
                    found = {}
                    errors.append(describe(error))
                folds.append(found)
        columns = {}
        for name in dict.fromkeys(name for fold in folds for name in fold):
            missing = 0.0 if name.endswith("_time") else self.error_score
            columns[name] = [fold.get(name, missing) for fold in folds]
        if not errors:
            self._enter_ensemble(trial, outputs)
        tests = [name for name in columns if name.startswith("test_")]
        driving = f"test_{self.metric}" if f"test_{self.metric}" in tests else next(iter(tests), "")
        score = float(np.mean(columns.get(driving, [self.error_score])))
        return {
            "score": score if math.isfinite(score) else LAST,
            "folds": columns,
            "errors": errors,
            "warnings": sorted({f"{w.category.__name__}: {w.message}" for w in caught}),
        }
