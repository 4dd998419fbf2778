"""What `evolve fit` decides, says and lets the user override."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import QUIET, cli, outcome
from sklearn.metrics import f1_score, r2_score, roc_auc_score

import evolve
from evolve_models.tables import data as table_data

QUICK = {"population": 4, "evaluations": 4, "assignments": ["steps=100"], **QUIET}


def patients(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return pd.DataFrame(
        {
            "patient_id": rng.integers(25, size=rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(90, size=rows), "D"),
            "x": x,
            "y": 3 * x + rng.normal(size=rows) * (1 + (x > 0)),
        }
    )


def read(frame, **options):
    return table_data.read({"train": frame, "target": "y", **options}, [], 0)


def said(frame, target="y", **options):
    stream = io.StringIO()
    run = evolve.fit(frame, target, **QUICK | {"progress": stream} | options)
    return run, stream.getvalue()


def test_networks_and_trees_meet_in_one_run_and_one_ensemble():
    frame = patients()
    run, printed = said(frame, test=0.25, ensemble="top_k")
    assert {estimator["class"] for estimator in run.results["params.estimator"]} == {
        "mlp",
        "boosting",
    }
    assert len(run.ensemble.members) == 4
    for line in ["200 rows of 4 columns", "regression of 'y'", "1 of dates: day", "test rows"]:
        assert line in printed
    for line in ["Metric    nll", "Guess     always the mean", "--order day", "--group none"]:
        assert line in printed
    assert run.test_scores["ensemble"]["rmse"] < 0.7 * frame.y.std()
    apart = evolve.fit(frame.drop(columns="y"), frame.y, test=0.25, ensemble="top_k", **QUICK)
    assert outcome(apart) == outcome(run)


def test_the_test_rows_may_come_as_x_and_y():
    X, y = patients()[["x"]].to_numpy(), patients()[["y"]]
    run = evolve.fit(X[50:], y[50:], test=(X[:50], y[:50].to_numpy()), **QUICK | {"evaluations": 1})
    errors = run.predict(X[:50]).prediction - y.y[:50]
    assert run.test_scores["ensemble"]["mae"] == pytest.approx(errors.abs().mean())


def test_a_column_that_gives_the_target_away_is_named():
    frame = patients()
    assert "gives the target away" not in "\n".join(read(frame).summary)
    leaky = frame.assign(total=np.exp(frame.y))
    assert "'total' alone nearly gives" in "\n".join(read(leaky).summary)
    leaky = frame.assign(y=frame.y > 0, letter=np.where(frame.y > 0, "sent", "none"))
    assert "'letter' alone nearly gives" in "\n".join(read(leaky).summary)
    gappy = frame.assign(y=frame.y.where(frame.index % 10 > 0, -999))
    with pytest.raises(evolve.InputError, match=r"--missing=-999.* --numeric y"):
        read(gappy)
    assert len(read(gappy, missing=[-999]).training["y"]) == 180
    assert read(gappy, numeric=["y"]).training["y"].min() == -999
    assert "--missing=-999" in "\n".join(read(gappy.assign(y=frame.y, x=gappy.y)).summary)


def test_the_ensemble_does_not_give_away_the_users_metric():
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    frame = pd.DataFrame({"x": x, "y": (x + rng.normal(size=4000) > 2.3).astype(int)})
    frame.to_csv("t.csv", index=False)
    weights = {"0": 1, "1": evolve.Choice([1, 1.5, 2, 20])}
    config = {
        "data": {"train": "t.csv", "target": "y", "test": 0.3},
        "estimator": {"class": "LogisticRegression", "class_weight": weights},
    }
    run = evolve.run_config(config, model="sklearn", metric="balanced_accuracy", **QUIET)
    scores = {name: found["balanced_accuracy"] for name, found in run.test_scores.items()}
    assert scores["ensemble"] > scores["best"] - 0.02 > scores["baseline"] + 0.1


def test_the_model_may_be_named_by_an_assignment():
    run, _ = said(patients(), assignments=["evolve.model=mlp", "steps=100"], evaluations=1)
    assert run.settings.model == "mlp"


def test_the_same_command_goes_on_with_data_that_an_earlier_release_split_otherwise():
    patients().to_csv("t.csv", index=False)
    first, _ = said("t.csv", out="run", evaluations=1, data_options={"group": "none"})
    saved = json.loads(Path("run/run.json").read_text())
    del saved["config"]["data"]["group"]
    saved["versions"]["evolve-hpo"] = "0.3.0"
    Path("run/run.json").write_text(json.dumps(saved))
    folds = first.store.read_data()["fold"]
    for count in (2, 3):
        run, printed = said("t.csv", out="run", evaluations=count)
        assert (len(run.results), "as evolve 0.3.0 read" in printed) == (count, True)
    np.testing.assert_array_equal(run.store.read_data()["fold"], folds)
    patients(seed=1).to_csv("t.csv", index=False)
    with pytest.raises(evolve.InputError, match="the data has changed"):
        said("t.csv", out="run")


def test_the_same_command_goes_on_with_the_ranges_of_an_earlier_release(monkeypatch):
    patients().assign(y=lambda rows: rows.y > rows.y.median()).to_csv("t.csv", index=False)

    def leaves(count, rounds=20):
        options = {"assignments": [f"estimator.rounds={rounds}"], "model": "sklearn"}
        run, _ = said("t.csv", out="run", evaluations=count, **options)
        assert len(run.results) == count
        return run.baseline.config["estimator"]["leaves"]

    with monkeypatch.context() as earlier:
        earlier.setattr("evolve.starting.fitting.MOST_ROWS_FOR_SMALL_TREES", 0)
        earlier.setattr("evolve.starting.manifests.version", lambda name: "0.3.0")
        assert leaves(1) == 15
    assert [leaves(2), leaves(3)] == [15, 15]
    with pytest.raises(evolve.InputError, match="holds a different run"):
        leaves(4, rounds=30)
    shutil.rmtree("run")
    assert leaves(1) == 6


@pytest.mark.parametrize("model", ["mlp", "sklearn"])
@pytest.mark.parametrize(
    ("metric", "score"),
    [
        ("r2", lambda y, predicted: r2_score(y, predicted.prediction)),
        ("roc_auc", lambda y, predicted: roc_auc_score(y == "yes", predicted.p_yes)),
        ("f1", lambda y, predicted: f1_score(y, predicted.prediction, pos_label="yes")),
    ],
)
def test_the_metric_may_be_any_scorer(model, metric, score):
    train, valid, test = (patients(100, seed)[["x", "y"]] for seed in range(3))
    if metric != "r2":
        train, valid, test = (
            f.assign(y=np.where(f.y > 1, "yes", "no")) for f in (train, valid, test)
        )
    changes = {"assignments": ["steps=100"] * (model == "mlp"), "evaluations": 2}
    run = evolve.fit(
        train, "y", valid=valid, test=test, metric=metric, model=model, **QUICK | changes
    )
    assert run.settings.direction == "maximize"
    assert run.best.score == pytest.approx(score(valid.y, run.predict(valid, best=True)), rel=1e-4)
    for label in ("best", "ensemble"):
        predicted = run.predict(test, best=label == "best")
        assert run.test_scores[label][metric] == pytest.approx(score(test.y, predicted))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"metric": "f1"}, "f1_macro"),
        ({"metric": "r2"}, "classification, lacks.*--task"),
        ({"metric": "roc_au_ovr"}, "'roc_auc_ovr'"),
        ({"test": 20}, "between 0 and 1"),
        ({"data_options": {"drop": "y"}}, "is the target"),
        ({"model": "sklearn", "keep_weights": True, "assignments": []}, "model mlp"),
    ],
)
def test_a_bad_decision_is_refused_before_anything_trains(options, expected):
    frame = patients().assign(y=["a", "b", "c", "a"] * 50)
    with pytest.raises(evolve.InputError, match=expected):
        said(frame, **options)
    assert not list(Path().iterdir())


def test_from_a_workbook_on_the_command_line():
    frame = patients().assign(y=lambda frame: np.where(frame.y > 0, "High", "low"))
    frame.to_excel("t.xlsx", index=False)
    options = ["--test", "20%", "--group", "patient_id", "--evaluations", 1, "--out", "run"]
    printed = cli("fit", "t.xlsx", "--target", "Y", *options).stdout
    assert "Guess     always 'High'" in printed or "Guess     always 'low'" in printed
    assert "Test      ensemble" in printed
    assert "Always guessing" in Path("run/report.html").read_text()
    frame[["x", "day"]].to_parquet("new.parquet")
    predicted = pd.read_csv(io.StringIO(cli("predict", "run", "new.parquet").stdout))
    assert (predicted.prediction == frame.y).mean() > 0.75


def test_a_run_of_networks_alone_goes_on_under_the_same_call():
    patients()[["x", "y"]].to_csv("t.csv", index=False)
    evolve.fit("t.csv", "y", model="mlp", out="run", **QUICK | {"evaluations": 1})
    assert len(evolve.fit("t.csv", "y", out="run", **QUICK | {"evaluations": 2}).results) == 2


@pytest.mark.parametrize(
    ("table", "target", "options", "metric", "bound"),
    [
        ("uci/concrete.csv", "y", {}, "nll", 3.0),
        ("tables/titanic/train.csv", "Survived", {}, "log_loss", 0.43),
        ("tables/Telco-Customer-Churn.csv", "Churn", {}, "log_loss", 0.43),
        ("tables/adult.data", "last", {}, "log_loss", 0.33),
        ("tables/bank-additional.csv", "y", {}, "log_loss", 0.21),
        ("tables/penguins-raw.csv", "Species", {}, "log_loss", 0.1),
        ("tables/AirQualityUCI.csv", "CO(GT)", {"missing": -200, "order": "Date"}, "rmse", 0.9),
    ],
)
def test_real_tables(real_data, table, target, options, metric, bound):
    run = evolve.fit(real_data / table, target, data_options=options, evaluations=1, **QUIET)
    assert run.ensemble.selection_scores[metric] < bound
    assert run.predict(real_data / table).notna().all(axis=None)
