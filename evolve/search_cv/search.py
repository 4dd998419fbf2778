"""The estimator that runs a search when it is fitted."""

import math
import os
import random
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import check_scoring
from sklearn.model_selection import RandomizedSearchCV, check_cv
from sklearn.utils import check_random_state, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from .. import api
from ..errors import InputError, nearest
from ..run import Run
from ..settings import Settings
from ..space import Space
from .candidates import Candidates, takes_weights, with_parameters
from .results import cv_results, errors_of, pass_on_troubles
from .shared import Shared
from .space import ParameterSpace

DEFAULT_CANDIDATES = 50


@contextmanager
def _callers_generators_kept() -> Iterator[None]:
    """Each candidate seeds the global generators, which in this process are the user's."""
    states = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


class EvolutionSearchCV(RandomizedSearchCV):  # type: ignore[misc]
    """A drop-in for RandomizedSearchCV and GridSearchCV, whose parameters and attributes it has.

    `space` holds their lists and distributions, or evolve's markers; `param_distributions` and
    `param_grid` are other names for it. `n_iter` candidates are tried: by default 50, all of a
    `param_grid`, or as many as fit in `time`. `ensemble_` votes among up to `ensemble_size` of
    them. `out` keeps the run folder, from which an interrupted search goes on.
    """

    def __init__(
        self,
        estimator: Any,
        space: Any = None,
        *,
        param_distributions: Any = None,
        param_grid: Any = None,
        n_iter: int | None = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        random_state: Any = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
        time: float | str | None = None,
        population: int | None = None,
        ensemble_size: int = 5,
        out: str | os.PathLike[str] | None = None,
    ) -> None:
        self.estimator, self.space = estimator, space
        self.param_distributions, self.param_grid = param_distributions, param_grid
        self.n_iter, self.scoring, self.n_jobs, self.refit = n_iter, scoring, n_jobs, refit
        self.cv, self.verbose, self.pre_dispatch = cv, verbose, pre_dispatch
        self.random_state, self.error_score = random_state, error_score
        self.return_train_score, self.time = return_train_score, time
        self.population, self.ensemble_size, self.out = population, ensemble_size, out

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = get_tags(self.estimator).target_tags.multi_output
        return tags

    def _given_space(self) -> Any:
        given = [
            s for s in (self.space, self.param_distributions, self.param_grid) if s is not None
        ]
        if len(given) != 1:
            raise InputError("Give one of space, param_distributions and param_grid.")
        return given[0]

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        # A search that is to go on from its folder must draw as it did.
        is_kept = self.out and self.random_state is None
        return 0 if is_kept else int(check_random_state(self.random_state).randint(2**31 - 1))

    def _scorers(self) -> dict[str, Any]:
        scoring = self.scoring
        if isinstance(scoring, list | tuple | set):
            names = sorted(scoring) if isinstance(scoring, set) else scoring
            scoring = {name: name for name in names}
        if not isinstance(scoring, Mapping):
            return {"score": check_scoring(self.estimator, scoring)}
        scorers = {name: check_scoring(self.estimator, each) for name, each in scoring.items()}
        self._check_refit(list(scorers))
        return scorers

    def _check_refit(self, metrics: list[str]) -> None:
        if self.refit is not False and not callable(self.refit) and self.refit not in metrics:
            raise InputError(
                f"For multi-metric scoring, refit must be False, a function or a metric, not "
                f"{self.refit!r}. {nearest(self.refit, metrics)}"
            )

    def _routed(self, scorers: Mapping[str, Any], params: dict[str, Any]) -> tuple[Any, Any, Any]:
        """The parameters for the estimator, for the splitter, and for each scorer."""
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            router, mapping = (
                MetadataRouter(owner=self),
                MethodMapping().add(caller="fit", callee="score"),
            )
            offered = router.add(method_mapping=mapping, **scorers).route_params(
                caller="fit", params=params
            )
            scoring = {name: dict(offered[name].score) for name in scorers}
            return dict(routed.estimator.fit), dict(routed.splitter.split), scoring
        splitting, weights = {"groups": params.pop("groups", None)}, params.get("sample_weight")
        scoring = {
            name: {"sample_weight": weights}
            if weights is not None and takes_weights(scorer)
            else {}
            for name, scorer in scorers.items()
        }
        return params, splitting, scoring

    @property
    def _count(self) -> int | None:
        return self.n_iter or (None if self.time else DEFAULT_CANDIDATES)

    def _is_tried_whole(self, space: ParameterSpace) -> bool:
        is_asked = self.param_grid is not None and not (self.n_iter or self.time)
        size = Space(space.config).size
        return size < math.inf and (is_asked or size <= (self._count or 0))

    def _space(self, seed: int) -> ParameterSpace:
        space = partial(ParameterSpace, self._given_space(), self.estimator.get_params(), seed)
        return space(keeps_order=self._is_tried_whole(space()))

    def _settings(self, space: ParameterSpace) -> dict[str, Any]:
        jobs = joblib.effective_n_jobs(self.n_jobs)
        settings = {
            "workers": 0 if jobs == 1 else jobs,
            "threads": max(1, joblib.cpu_count() // jobs),
            "ensemble_size": self.ensemble_size,
            "time": self.time,
            "progress": sys.stdout if self.verbose else False,
            "report": bool(self.out),
        }
        if self._is_tried_whole(space):
            size = int(Space(space.config).size)
            return settings | {"strategy": "grid", "population": min(size, 10_000)}
        # A quarter of a generation is carried over, and the rest must fill the workers.
        population = self.population or max(Settings.population, math.ceil(jobs * 4 / 3))
        return settings | {"evaluations": self._count, "population": population}

    def _search(self, candidates: Candidates, seed: int, scratch: Path) -> Run:
        config, options = candidates.space.config, self._settings(candidates.space)
        objective: Candidates | Shared = Shared(candidates, scratch)
        if self.out:  # it must resume without the scratch folder, and never mix two searches
            config = config | {"the estimator, data, folds and scoring": candidates.fingerprint()}
            objective, options["accept_edits"] = candidates, True  # the rest is evolve's code
        options |= {"seed": seed, "out": self.out or scratch / "run"}
        with _callers_generators_kept():
            return api.search(objective, config, direction="maximize", metric="score", **options)

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """`params` go to the estimator's `fit`, except `groups`, which goes to the splitter."""
        X, y = indexable(X, y)
        seed, scorers = self._seed(), self._scorers()
        fitting, splitting, scoring = self._routed(scorers, params)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        if not (splits := list(splitter.split(X, y, **splitting))):
            raise InputError("cv gave no split. Give a number, a splitter or a list of splits.")
        raises = self.error_score == "raise"
        candidates = Candidates(
            self.estimator,
            self._space(seed),
            X,
            y,
            splits,
            fitting,
            {name: (scorer, scoring[name]) for name, scorer in scorers.items()},
            self.refit if isinstance(self.refit, str) else None,
            math.nan if raises else float(self.error_score),
            self.return_train_score,
            bool(self.refit) and self.ensemble_size > 1 and np.ndim(y) == 1,
            get_config(),
        )
        with tempfile.TemporaryDirectory(prefix="evolve-") as scratch:
            run = self._search(candidates, seed, Path(scratch))
            members = run.ensemble.members if run.ensemble else []
        results = list(run.records.values())
        configs = [run.space.config_of(result.genes) for result in results]
        for result, config in zip(results, configs, strict=True):
            if raises and errors_of(result, len(splits)):
                candidates.raise_error(config)
        pass_on_troubles(results, len(splits), candidates.error_score)
        parameters = list(map(candidates.space.parameters, configs))
        self.cv_results_ = cv_results(results, parameters, len(splits), candidates.error_score)
        self.n_splits_ = len(splits)
        self._choose_best(scorers)
        if self.refit:
            row = {result.name: index for index, result in enumerate(results)}
            self._refit(X, y, fitting, {row[member.name]: member.weight for member in members})
        return self

    def _choose_best(self, scorers: dict[str, Any]) -> None:
        table, is_one = self.cv_results_, list(scorers) == ["score"]
        metrics = [key.removeprefix("rank_test_") for key in table if key.startswith("rank_test_")]
        self.multimetric_ = metrics != ["score"]
        self.scorer_ = scorers["score"] if is_one else scorers
        if self.multimetric_:
            self._check_refit(metrics)
        if callable(self.refit):
            self.best_index_ = self.refit(table)
        elif self.refit or not self.multimetric_:
            metric = self.refit if self.multimetric_ else "score"
            self.best_index_ = table[f"rank_test_{metric}"].argmin()
            self.best_score_ = table[f"mean_test_{metric}"][self.best_index_]
        else:
            return
        self.best_params_ = table["params"][self.best_index_]

    def _refit(self, X: Any, y: Any, fitting: Mapping[str, Any], weights: dict[int, float]) -> None:
        def unfitted(row: int) -> Any:
            return with_parameters(self.estimator, self.cv_results_["params"][row])

        def fitted(row: int) -> Any:
            (estimator := unfitted(row)).fit(*([X] if y is None else [X, y]), **fitting)
            return estimator

        started = time.perf_counter()
        self.ensemble_ = self.best_estimator_ = best = fitted(self.best_index_)
        self.refit_time_ = time.perf_counter() - started
        if hasattr(best, "feature_names_in_"):
            self.feature_names_in_ = best.feature_names_in_
        if len(weights) > 1:
            # Voting would fit its members itself, with other labels and without their parameters.
            members = {row: best if row == self.best_index_ else fitted(row) for row in weights}
            frozen = [(f"candidate_{row}", FrozenEstimator(one)) for row, one in members.items()]
            shares = list(weights.values())
            if is_classifier(best):
                self.ensemble_ = VotingClassifier(frozen, voting="soft", weights=shares)
            else:
                self.ensemble_ = VotingRegressor(frozen, weights=shares)
            self.ensemble_.fit(X, y)
            # A clone must train its members anew.
            self.ensemble_.estimators = [(f"candidate_{row}", unfitted(row)) for row in members]
