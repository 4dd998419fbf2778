import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import QUIET, cli
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import evolve
from evolve_models.synthetic import spirals

GRID = {"a": {"search_choice": [1, 2, 3]}, "b": {"search_choice": ["x", "yy"]}, "fixed": 0.5}


def test_every_combination_of_a_command_on_every_fold():
    Path("configs").mkdir()
    Path("configs/grid.json").write_text(json.dumps(GRID))
    script = "echo $(( ($1 - 2) * ($1 - 2) * 10 + ${#2} + $3 + 100 * ($4 - $EVOLVE_FOLDS) ))"
    command = ["sh", "-c", script, "sh", "{a}", "{b}", "{fold}", "{folds}"]
    options = ["--folds", 3, "--search_type", "grid", "--direction", "minimize", "--out", "run"]
    printed = cli("paramsearch", "configs/grid.json", *options, "--", *command).stdout
    assert 'Winner    score 2, with\n          a = 2\n          b = "x"' in printed
    winner = json.loads(Path("configs/grid_cvbest.json").read_text())
    assert winner == {"a": 2, "b": "x", "fixed": 0.5}
    assert sorted(evolve.load("run").results.score) == [2, 3, 12, 12, 13, 13]


def test_a_function_is_told_its_fold_or_that_there_is_none():
    seen = []

    def objective(config, trial):
        seen.append((trial.fold, trial.folds))
        return config["a"] + (trial.fold or 0)

    options = {"function": objective, "direction": "maximize", **QUIET}
    assert evolve.paramsearch(GRID, folds=2, **options).best.score == 3.5
    assert evolve.paramsearch(GRID, **options).best.score == 3
    assert seen == [(0, 2), (1, 2)] * 6 + [(None, None)] * 6

    Path("rows.csv").write_text("x,y\n1,2\n3,4\n")
    Path("more.csv").write_text("x,y\n5,6\n")
    data = {"data": {"train": "rows.csv", "valid": "more.csv"}}
    assert evolve.paramsearch(GRID | data, folds="loo", **options).settings.folds == 3
    with pytest.raises(evolve.InputError, match="--folds N"):
        evolve.paramsearch(GRID, folds="loo", **options)


def test_without_folds_a_command_gets_no_such_flag():
    command = [sys.executable, "-Sc", "import sys; print(len(sys.argv))", "--fold", "{fold}", "{a}"]
    run = evolve.paramsearch(GRID, command=command, direction="minimize", evaluations=1, **QUIET)
    assert run.best.score == 2


def test_an_objective_that_ignores_its_fold_is_pointed_out():
    options = {"direction": "maximize", **QUIET, "progress": (stream := io.StringIO())}
    evolve.paramsearch(GRID, folds=2, function=lambda config: config["a"], **options)
    assert "trial.fold" in stream.getvalue()


@pytest.mark.parametrize(("folds", "held_out"), [(None, 15), (3, 45), ("loo", 45)])
def test_a_built_in_model_crosses_train_and_valid_rows_together(folds, held_out):
    rows = pd.DataFrame(spirals(45))
    rows[:30].to_csv("train.csv", index=False)
    rows[30:].to_csv("valid.csv", index=False)
    config = {
        "evolve": {"model": "sklearn", "metric": "accuracy"},
        "data": {"train": "train.csv", "valid": "valid.csv", "target": "arm"},
        "estimator": {"class": "KNeighborsClassifier", "n_neighbors": {"search_choice": [1, 25]}},
        "standardize": False,
    }
    Path("knn.json").write_text(json.dumps(config))
    run = evolve.paramsearch("knn.json", folds=folds, **QUIET)
    assert len(np.load(run.best.folder / "predictions.npz")["y"]) == held_out
    winner = json.loads(Path("knn_cvbest.json").read_text())
    assert (winner["data"], winner["estimator"]["n_neighbors"]) == (config["data"], 1)
    if folds == "loo":
        scores = cross_val_score(
            KNeighborsClassifier(1), rows.iloc[:, :2], rows.arm, cv=LeaveOneOut()
        )
        assert run.best.score == pytest.approx(scores.mean())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"folds": 1}, "2 or more"),
        ({"folds": "ten"}, "whole number"),
        ({"search_type": "gird"}, "'grid'"),
    ],
)
def test_bad_options(options, expected):
    with pytest.raises(evolve.InputError, match=expected):
        evolve.paramsearch(GRID, function=len, direction="minimize", **options)


def test_a_shuffle_by_the_seed_deals_the_same_folds_to_every_config():
    held_out = []

    def objective(config, trial):
        held_out.append(np.random.permutation(9)[trial.fold :: trial.folds].tolist())
        return 0

    config = {"x": evolve.Choice([1, 2])}
    evolve.paramsearch(config, function=objective, folds=3, direction="minimize", **QUIET)
    assert held_out[:3] == held_out[3:]
    assert sorted(np.ravel(held_out[:3])) == list(range(9))


def test_only_a_whole_grid_replaces_the_winner_beside_the_config():
    Path("p.json").write_text(json.dumps({"x": {"search_choice": [3, 2, 1]}}))
    Path("p_cvbest.json").write_text("{}")
    options = {"function": lambda config: config["x"], "direction": "minimize", "out": "run"}
    evolve.paramsearch("p.json", evaluations=1, **options, **QUIET)
    assert json.loads(Path("p_cvbest.json").read_text()) == {}
    assert json.loads(Path("run/p_cvbest.json").read_text()) == {"x": 3}
    evolve.paramsearch("p.json", **options, **QUIET)
    assert json.loads(Path("p_cvbest.json").read_text()) == {"x": 1}


def test_rows_are_counted_as_the_data_section_says_to_read_them():
    Path("t.csv").write_text("name,y\n" + "caf\xe9,1\n" * 3, encoding="cp1252")
    config = {"data": {"train": "t.csv", "encoding": "cp1252"}, "x": evolve.Choice([1, 2])}
    options = {"function": lambda config, trial: trial.folds, "direction": "minimize", **QUIET}
    assert evolve.paramsearch(config, folds="loo", **options).best.score == 3
    with pytest.raises(evolve.InputError, match=r"data is 't\.csv'"):
        evolve.paramsearch({"data": "t.csv", "steps": evolve.Choice([1, 2])}, folds=3, model="mlp")
