import os
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import stats
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_regression
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import evolve
from evolve import EvolutionSearchCV

X, Y = load_iris(return_X_y=True)
AMOUNTS = make_regression(120, 5, noise=20, random_state=0)
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, 120)
GROUPS = np.arange(120) % 7
TREES = {"max_depth": stats.randint(1, 8), "max_features": stats.uniform(0.2, 0.8)}


def checked(estimator, space):
    return EvolutionSearchCV(estimator, space, cv=2, error_score="raise", random_state=0)


@parametrize_with_checks(
    [checked(Ridge(), {"alpha": [0.1, 1]}), checked(LogisticRegression(), {"C": [0.1, 1]})]
)
def test_estimator_checks(estimator, check):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        check(estimator)


def without_times(search):
    table = pd.DataFrame(search.cv_results_).filter(regex="^(?!.*_time)")
    return table.assign(params=[{n: str(v) for n, v in each.items()} for each in table.params])


def assert_like_a_grid_search(estimator, grid, data, fit=None, **options):
    ours = EvolutionSearchCV(estimator, param_grid=grid, **options).fit(*data, **fit or {})
    theirs = GridSearchCV(estimator, grid, **options).fit(*data, **fit or {})
    tables = without_times(ours), without_times(theirs)
    pd.testing.assert_frame_equal(*tables, check_like=True)
    for name in ("best_params_", "best_score_", "n_splits_", "multimetric_", "n_features_in_"):
        assert getattr(ours, name, None) == getattr(theirs, name, None)
    if options.get("refit", True):
        np.testing.assert_array_equal(ours.predict(data[0]), theirs.predict(data[0]))
        assert ours.score(*data) == theirs.score(*data)
    return ours


def test_several_grids_with_objects_for_values():
    pipeline = Pipeline([("scale", StandardScaler()), ("model", SVC())])
    grids = [
        {"scale": ["passthrough"], "model__C": np.array([0.01, 0.1, 0.3])},
        {"model": [KNeighborsClassifier()], "model__n_neighbors": range(20, 50, 10)},
        {"model__class_weight": [{0: 1, 1: 99, 2: 1}], "model__gamma": ("scale", 50.0)},
    ]
    assert_like_a_grid_search(pipeline, grids, (X, Y), return_train_score=True)


@pytest.mark.parametrize("refit", ["r2", False, lambda results: results["mean_test_r2"].argmin()])
def test_several_metrics_groups_and_weights(refit):
    options = {"scoring": ["neg_mean_absolute_error", "r2"], "cv": GroupKFold(3), "refit": refit}
    fit = {"groups": GROUPS, "sample_weight": WEIGHTS}
    ours = EvolutionSearchCV(Ridge(), {"alpha": [1, 30, 300]}, **options).fit(*AMOUNTS, **fit)
    theirs = GridSearchCV(Ridge(), {"alpha": [1, 30, 300]}, **options).fit(*AMOUNTS, **fit)
    pd.testing.assert_frame_equal(without_times(ours), without_times(theirs), check_like=True)
    assert getattr(ours, "best_params_", None) == getattr(theirs, "best_params_", None)


def test_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(mean_absolute_error).set_score_request(sample_weight="judged")
        fit = {"groups": GROUPS, "sample_weight": WEIGHTS, "judged": WEIGHTS[::-1]}
        ridge = Ridge().set_fit_request(sample_weight=True)
        options = {"scoring": scorer, "cv": GroupKFold(3)}
        assert_like_a_grid_search(ridge, {"alpha": [1, 30]}, AMOUNTS, fit, **options)


def test_a_precomputed_kernel_and_no_target():
    assert_like_a_grid_search(SVC(kernel="precomputed"), {"C": [1e-3, 1]}, (X @ X.T, Y))
    assert_like_a_grid_search(KMeans(random_state=0), {"n_clusters": [2, 3]}, (X,))


def test_failing_candidates():
    grid = {"C": [-1.0, 0.05, 1.0]}
    for error_score in (np.nan, 0):
        with pytest.warns(FitFailedWarning), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "One or more of the test scores")
            assert_like_a_grid_search(SVC(), grid, (X, Y), error_score=error_score)
    with pytest.raises(ValueError, match="'C' parameter"):
        EvolutionSearchCV(SVC(), grid, error_score="raise").fit(X, Y)
    with pytest.raises(ValueError, match=r"(?s)All the 5 fits failed.*'C' parameter"):
        EvolutionSearchCV(SVC(), {"C": [-1]}).fit(X, Y)
    with pytest.raises(ValueError, match="'gamma'"):
        EvolutionSearchCV(SVC(), {"gama": [1]}).fit(X, Y)


def test_distributions_and_markers_stay_in_their_ranges():
    space = {
        "C": stats.loguniform(1e-4, 10),
        "gamma": stats.expon(scale=0.1),
        "degree": stats.poisson(2, loc=1),
        "coef0": evolve.Range(0, 1, step=0.5),
        "class_weight": evolve.Choice([None, {0: 2}]),
    }
    state = np.random.get_state()[1].copy()
    search = EvolutionSearchCV(SVC(), param_distributions=space, n_iter=20, random_state=0).fit(
        X, Y
    )
    table = pd.DataFrame(search.cv_results_["params"])
    assert len(table) == 20
    assert table.C.between(1e-4, 10).all()
    assert (table.gamma > 0).all()
    assert table.degree.dtype.kind == "i"
    assert set(table.coef0) == {0, 0.5, 1}
    assert {0: 2} in list(table.class_weight)
    assert search.best_score_ == search.cv_results_["mean_test_score"].max() > 0.95
    assert search.ensemble_ is search.best_estimator_
    assert (np.random.get_state()[1] == state).all()
    assert not list(Path().iterdir())


def test_the_ensemble_is_a_plain_estimator():
    names = np.array(["a", "b", "c"])[Y]
    tree = DecisionTreeClassifier(splitter="random")
    search = EvolutionSearchCV(tree, TREES, n_iter=12, random_state=0).fit(X, names)
    assert type(search.ensemble_) is VotingClassifier
    copy = pickle.loads(pickle.dumps(search))
    assert (copy.ensemble_.predict(X) == names).mean() > 0.93
    assert b"evolve" not in pickle.dumps(search.ensemble_)

    search = EvolutionSearchCV(DecisionTreeRegressor(), TREES, n_iter=12, random_state=0)
    ensemble = search.fit(*AMOUNTS).ensemble_
    assert type(ensemble) is VotingRegressor
    # Its clones train anew, or they would know the rows that they are scored on.
    assert cross_val_score(ensemble, *AMOUNTS).mean() < ensemble.score(*AMOUNTS) - 0.1


def test_workers_give_the_same_results_and_a_crash_costs_one_candidate():
    search = EvolutionSearchCV(DecisionTreeRegressor(), TREES, n_iter=12, random_state=3)
    alone, together = search.fit(*AMOUNTS), clone(search).set_params(n_jobs=2).fit(*AMOUNTS)
    pd.testing.assert_frame_equal(without_times(alone), without_times(together))

    def crashing(estimator, X, y):
        return os._exit(1) if estimator.alpha == 2 else estimator.score(X, y)

    search = EvolutionSearchCV(Ridge(), {"alpha": [1, 2, 3]}, scoring=crashing, n_jobs=2)
    with pytest.warns(FitFailedWarning, match="5 fits failed"):
        assert list(search.fit(*AMOUNTS).cv_results_["rank_test_score"]) == [1, 3, 2]


def test_it_nests_in_cross_validation():
    search = EvolutionSearchCV(SVC(), {"C": stats.loguniform(1e-3, 10)}, n_iter=4, cv=2)
    assert cross_val_score(search, X, Y, cv=2, n_jobs=2).min() > 0.85


def test_a_kept_folder_goes_on_and_is_never_mixed():
    search = EvolutionSearchCV(DecisionTreeRegressor(), TREES, n_iter=3, out="run")
    first = search.fit(*AMOUNTS).cv_results_["mean_fit_time"]
    again = search.set_params(n_iter=5).fit(*AMOUNTS).cv_results_["mean_fit_time"]
    assert (list(again[:3]), len(again)) == (list(first), 5)
    assert Path("run/report.html").exists()
    for change in [{"cv": 3}, {"estimator__min_samples_leaf": 2}]:
        with pytest.raises(evolve.InputError, match="different run"):
            clone(search).set_params(**change).fit(*AMOUNTS)

    scored = clone(search).set_params(out="scored")
    scored.set_params(scoring=lambda model, X, y: model.score(X, y)).fit(*AMOUNTS)
    with pytest.raises(evolve.InputError, match="different run"):
        scored.set_params(scoring=lambda model, X, y: -model.score(X, y)).fit(*AMOUNTS)


def test_workers_map_large_data_and_score_it_as_the_caller_would():
    X, y = make_regression(60_000, 4, noise=20, random_state=0)
    data = pd.DataFrame(X), y
    options = {"n_iter": 4, "cv": 2, "random_state": 0}
    here, apart = (
        EvolutionSearchCV(Ridge(), {"alpha": evolve.Range(1, 1e5)}, n_jobs=jobs, **options).fit(
            *data
        )
        for jobs in (1, 2)
    )
    np.testing.assert_allclose(*(each.cv_results_["mean_test_score"] for each in (here, apart)))
    assert apart.ensemble_.score(*data) == pytest.approx(here.ensemble_.score(*data))
