"""The `sklearn` model."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from conftest import QUIET
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import evolve
from evolve_models.estimators import saving
from evolve_models.estimators.config import Boosting
from evolve_models.estimators.trees import Boosted, Problem
from evolve_models.splits import whole_folds
from evolve_models.synthetic import growing_noise_truth, spirals

ONE = evolve.Choice([True])


def run_of(estimator, synthetic="spirals", standardize=ONE, data=None, **settings):
    config = {"estimator": estimator, "standardize": standardize}
    config["data"] = data or {"synthetic": synthetic, "folds": 2}
    return evolve.run_config(config, model="sklearn", **QUIET | settings)


@pytest.mark.parametrize(
    "estimator",
    [
        "KNeighborsClassifier",
        {"class": "HistGradientBoostingClassifier", "max_iter": 15},
        {"class": "lightgbm.LGBMClassifier", "n_estimators": 20},
        {"class": "BaggingClassifier", "estimator": {"class": "DecisionTreeClassifier"}},
        {
            "class": "VotingClassifier",
            "estimators": [["a", {"class": "SVC"}], ["b", {"class": "NuSVC"}]],
        },
        [{"class": "MinMaxScaler", "feature_range": [-3, 3]}, None, "SelectKBest", "SVC"],
        [
            "SplineTransformer",
            "PolynomialFeatures",
            {"class": "RidgeClassifier", "class_weight": {"0": 2}},
        ],
        {"class": "CalibratedClassifierCV", "estimator": {"class": "SVC"}, "cv": 2},
        {"class": "MLPClassifier", "hidden_layer_sizes": [16], "solver": "lbfgs", "max_iter": 60},
        {"class": "boosting", "rounds": 60},
        [
            {"class": "SelectKBest", "score_func": "mutual_info_classif"},
            {"class": "StackingClassifier", "estimators": [["a", {"class": "SVC"}]], "cv": 2},
        ],
    ],
    ids=str,
)
def test_any_classifier_trains_saves_and_predicts(estimator):
    run, rows = run_of(estimator), pd.DataFrame(spirals())
    predicted = evolve.load(run).predict(rows)
    assert (predicted.prediction == rows.arm).mean() > 0.85
    assert run.ensemble.selection_scores["log_loss"] < 0.7


def test_a_pipeline_scores_as_it_does_in_scikit_learn():
    run = run_of(
        ["StandardScaler", {"class": "SVC", "C": 0.3}],
        standardize=evolve.Choice([False]),
        metric="accuracy",
    )
    data = run.store.read_data()
    pipeline, folds = make_pipeline(StandardScaler(), SVC(C=0.3)), PredefinedSplit(data["fold"])
    predicted = cross_val_predict(pipeline, data["inputs"], data["y"], cv=folds)
    assert run.best.score == (predicted == data["y"]).mean()


@pytest.mark.parametrize("estimator", ["boosting", {"class": "SVR", "gamma": 10}], ids=str)
def test_a_regressor_of_means_learns_how_its_noise_grows(estimator):
    predicted = run_of(estimator, "growing_noise").predict({"x": (x := np.linspace(-4, 4, 30))})
    mean, std = growing_noise_truth(x)
    assert np.abs(predicted.prediction - mean).mean() < 0.15
    assert np.abs(np.log(predicted.aleatoric / std)).mean() < 0.3


@pytest.mark.parametrize("estimator", ["boosting", "LinearSVC", "GaussianNB"])
def test_a_class_that_a_fold_has_not_seen_gets_its_column(estimator):
    rows = pd.DataFrame(spirals(60))
    rows.loc[0, "arm"] = "black"
    rows.to_csv("t.csv", index=False)
    predicted = run_of(estimator, data={"train": "t.csv", "target": "arm"}).predict(rows)
    assert predicted.p_black[1:].mean() < 0.05
    np.testing.assert_allclose(predicted.filter(like="p_").sum(axis=1), 1)


def test_the_choice_of_estimator_is_a_gene():
    run = evolve.run_config(
        "estimators", generations=1, population=6, assignments=["data.folds=2"], **QUIET
    )
    assert run.baseline.config["estimator"]["class"] == "LogisticRegression"
    assert run.best.score < run.baseline.score / 2


def test_a_class_of_the_users_own():
    Path("own_estimators.py").write_text(
        "from sklearn.neighbors import KNeighborsClassifier\nclass Near(KNeighborsClassifier): pass"
    )
    assert len(run_of("own_estimators.Near").predict(spirals(5))) == 5


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        ("RandomForrestClassifier", "'RandomForestClassifier'"),
        ({"class": "SVC", "gama": 1}, "'gamma'"),
        ({"class": "SVC", "C": evolve.Range(-1, 1)}, "'C' parameter"),
        ({"class": "boosting", "leafs": 3}, "'leaves'"),
        (["StandardScaler", "boosting"], "no other step"),
        ({"C": 1}, "must have a class"),
        (["StandardScaler"], "does not predict"),
        ("absent.Model", "cannot be imported"),
        ({"class": "os.mkdir", "path": "made"}, "no estimator class"),
    ],
)
def test_a_bad_estimator_is_refused_before_anything_trains(estimator, expected):
    with pytest.raises(evolve.InputError, match=expected):
        run_of(estimator)
    assert not list(Path().iterdir())


def test_an_estimator_for_the_other_task_says_so():
    with pytest.raises(evolve.EvolveError, match="does not suit the task"):
        run_of("Ridge")


def test_a_saved_estimator_may_hold_only_trusted_types():
    run = run_of("GaussianNB")
    skops.io.dump({"estimators": [os.mkdir]}, Path(saving.FILE))
    with pytest.raises(evolve.EvolveError, match=r"mkdir.*cannot be loaded safely"):
        saving.load(Path(), [])
    assert saving.load(run.best.folder / "weights", [])["estimators"]


@pytest.mark.parametrize(
    ("objective", "outputs"), [("regression", 1), ("gamma", 1), ("binary", 1), ("multiclass", 3)]
)
@pytest.mark.parametrize(
    "settings", [{"leaves": 40, "min_leaf": 2}, {"random_splits": True}, {"l2": 1e40}]
)
def test_one_row_takes_the_way_through_the_trees_that_lightgbm_does(objective, outputs, settings):
    rng = np.random.default_rng(0)
    inputs = np.column_stack([rng.normal(size=(1500, 3)), rng.integers([70, 4], size=(1500, 2))])
    signal = inputs[:, 0] * inputs[:, 1] + np.sin(inputs[:, 3]) + inputs[:, 4] % 2
    inputs[rng.random(1500) < 0.2 + 0.3 * (signal > 1), 2] = np.nan
    classes = np.digitize(signal, [0, 1])
    y = {"gamma": np.exp(signal / 4), "binary": classes > 0, "multiclass": classes}
    folds = whole_folds({"fold": np.arange(1500) % 3})
    problem = Problem(inputs, y.get(objective, signal), folds, [3, 4], objective, outputs)
    trees = Boosted.train(Boosting(rounds=15, **settings), problem, 0)
    rows = np.where(
        rng.random((80, 5)) < 0.2, rng.choice([np.nan, -1, 0, 99], (80, 5)), inputs[:80]
    )
    one_by_one = np.concatenate([trees.predict(row[None]) for row in rows], axis=1)
    np.testing.assert_allclose(one_by_one, trees.predict(rows), rtol=1e-12, atol=1e-12)
