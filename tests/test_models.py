"""The contract of every built-in model. An entry in CASES puts a model under it."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from conftest import QUIET, outcome
from gin_accuracy import write_tu

import evolve
from evolve_models.gin.synthetic import bonds
from evolve_models.images.synthetic import shapes
from evolve_models.synthetic import requests

TRAIN, TEST = np.arange(90), np.arange(90, 120)


class Case(NamedTuple):
    """`write(stem, rows)` saves those of 120 generated rows, and returns the path and the labels.

    `config` must learn them quickly, and `bad` is an assignment to it that cannot be trained.
    """

    write: Callable
    config: dict
    bad: str


def write_table(stem, rows):
    x = np.random.default_rng(0).normal(size=(120, 2))[rows]
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": np.where(x.sum(1) > 0, "up", "down")})
    frame.to_csv(path := stem.with_suffix(".csv"), index=False)
    return path, frame.y.to_numpy()


def write_texts(stem, rows):
    frame = pd.DataFrame(requests(120)).iloc[rows]
    frame.to_csv(path := stem.with_suffix(".csv"), index=False)
    return path, frame.intent.to_numpy()


def write_images(stem, rows):
    images, labels = (each[rows] for each in shapes(120))
    np.savez(path := stem.with_suffix(".npz"), x=images, y=(labels := labels == "disc"))
    return path, labels.astype(int)


def write_graphs(stem, rows):
    _, graphs, labels = bonds(120)
    write_tu(stem, graphs.take(rows), labels[rows])
    return stem, labels[rows]


NETWORK = {
    "steps": 30,
    "checks": 2,
    "batch_size": 32,
    "optimizer": {"learning_rate": evolve.Range(0.02, 0.05)},
}
BOOSTING = {"class": "boosting", "learning_rate": evolve.Range(0.1, 0.3)}
CASES = {
    "mlp": Case(write_table, {"data": {"target": "y"}, **NETWORK}, "layers=[{units: 0}]"),
    "sklearn": Case(
        write_table,
        {"data": {"target": "y"}, "estimator": evolve.Choice([BOOSTING, "LinearSVC"])},
        "estimator={evolve_choice: [Forest]}",
    ),
    "text": Case(
        write_texts,
        {"data": {"target": "intent"}, "classifier": {"learning_rate": evolve.Range(1, 5)}},
        "features.words=9",
    ),
    "cnn": Case(write_images, {"stages": [[4], [8]], "hidden": 0, **NETWORK}, "stages=[[]]"),
    "gin": Case(
        write_graphs,
        {"data": {"folds": 2}, "aggregation": evolve.Choice(["sum", "pna", "laf"]), "layers": 1}
        | {"units": 16, **NETWORK},
        "aggregation=mean",
    ),
}


class Subject:
    def __init__(self, name, folder):
        self.case = case = CASES[name]
        train, test = (case.write(folder / n, rows)[0] for n, rows in [("a", TRAIN), ("b", TEST)])
        data = {**case.config.get("data", {}), "train": str(train), "test": str(test)}
        self.config = {**case.config, "evolve": {"model": name}, "data": data}
        self.test, self.whole = test, self.run(out=folder / "run", report=True)

    def run(self, config=None, **settings):
        small = {"population": 3, "evaluations": 5, "gpus": -1, **QUIET}
        return evolve.run_config(config or self.config, **small | settings)


@pytest.fixture(scope="module", params=CASES)
def model(request, tmp_path_factory):
    return Subject(request.param, tmp_path_factory.mktemp(request.param))


def test_every_built_in_model_is_under_the_contract():
    installed = distribution("evolve-hpo").entry_points.select(group="evolve.models")
    assert installed.names == CASES.keys()


def test_no_model_needs_torch_to_be_imported_or_to_check_a_config():
    script = (
        "import sys; from evolve.plugins import find_model\n"
        f"for name in {list(CASES)}: find_model(name).check({{}})\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_run_learns_and_selects_an_ensemble_no_worse_than_its_best(model):
    run = model.whole
    assert list(run.results.status) == ["ok"] * 5
    assert sum(member.weight for member in run.ensemble.members) == pytest.approx(1)
    alone = run.selection_scores(run.best.name)
    assert alone[run.settings.metric] == pytest.approx(run.best.score)
    assert run.ensemble.selection_scores["log_loss"] <= alone["log_loss"] + 1e-9
    assert run.test_scores.keys() == {"baseline", "best", "ensemble"}
    assert run.test_scores["ensemble"]["accuracy"] > 0.8


@pytest.mark.parametrize("best", [False, True])
def test_predictions_have_one_row_for_each_input_in_order(model, monkeypatch, best):
    run, (path, labels) = model.whole, model.case.write(Path("new"), TEST)
    predicted = run.predict(path, best=best)
    classes = [f"p_{label}" for label in np.unique(labels)]
    assert list(predicted) == ["prediction", *classes, "aleatoric", "epistemic"]
    np.testing.assert_allclose(predicted[classes].sum(axis=1), 1)
    scores = run.test_scores["best" if best else "ensemble"]
    assert np.mean(predicted.prediction == labels) == pytest.approx(scores["accuracy"])
    monkeypatch.setattr("evolve.predictors.CHUNK_ROWS", 3)
    for name, rows in {"some": [7, 29, 0, 7, 3, 12, 1], "one": [5]}.items():
        again = run.predict(model.case.write(Path(name), TEST[rows])[0], best=best)
        pd.testing.assert_frame_equal(again, predicted.iloc[rows].reset_index(drop=True), atol=1e-4)


def test_a_moved_run_predicts_and_resumes_to_the_same_results_without_its_data(model):
    Path("old").mkdir()
    train, _ = model.case.write(Path("old/train").resolve(), TRAIN)
    config = model.config | {"data": model.config["data"] | {"train": str(train)}}
    before = model.run(config, evaluations=2, out="old/run").predict(model.test)
    shutil.move("old/run", "moved")
    shutil.rmtree("old")
    pd.testing.assert_frame_equal(evolve.load("moved").predict(model.test), before)
    resumed = evolve.resume("moved", evaluations=5, **QUIET)
    assert outcome(resumed) == outcome(model.whole)
    assert resumed.test_scores == model.whole.test_scores


def test_fit_picks_the_model_and_takes_a_share_and_a_scorer(model):
    data, name = model.config["data"], model.config["evolve"]["model"]
    quick = {"mlp": ["steps=9"], "cnn": ["epochs=1", "steps=9"], "gin": ["epochs=1", "steps=9"]}
    options = {"assignments": quick.get(name, []), "evaluations": 1, **QUIET}
    run = evolve.fit(data["train"], data.get("target"), test="20%", metric="f1_macro", **options)
    assert run.settings.model == name.replace("mlp", "sklearn")
    assert len(run.tested.y) == 18
    assert 0 < run.test_scores["best"]["f1_macro"] <= 1


def test_results_are_the_same_on_two_workers(model):
    assert outcome(model.run(workers=2)) == outcome(model.whole)


def test_the_report_is_written_and_has_the_ensemble(model):
    page = (model.whole.folder / "report.html").read_text()
    assert all(member.name in page for member in model.whole.ensemble.members)
    assert model.whole.report().figures


def test_bad_input_is_refused_before_anything_is_written(model):
    named = {
        model.case.bad: model.case.bad.partition("=")[0],
        "stepz=3": "stepz",
        "data.trian=x": "Did you mean 'train'",
        "data.train=absent": "no file .*absent",
        "evolve.metric=acuracy": "Did you mean 'accuracy'",
    }
    for assignment, expected in named.items():
        with pytest.raises(evolve.InputError, match=expected):
            model.run(assignments=[assignment], out="refused")
    assert not Path("refused").exists()
    with pytest.raises(evolve.InputError, match="absent"):
        model.whole.predict("absent")
