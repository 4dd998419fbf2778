"""Grids, random search, repeats and constraints, through the public calls."""

import io
import json
import threading
from pathlib import Path

import numpy as np
import pytest
from conftest import bowl, cli, outcome, search

import evolve
from evolve import Bool, Choice, List, Range


def test_a_grid_needs_no_limit_and_trains_every_config():
    log = io.StringIO()
    config = {
        "x": Range(0, 2, step=0.1),
        "kind": Choice([0, {"on": Bool()}]),
        "layers": List(Bool(), length=(1, 2)),
    }
    run = search(lambda c: abs(c["x"] - 1.3), config, strategy="grid", progress=log)
    assert len(run.results) == 21 * 3 * 6
    assert run.best.config["x"] == 1.3
    assert "grid of 378 configs" in log.getvalue()
    assert "exhausted" in log.getvalue()


def test_a_grid_refuses_a_range_of_floats():
    with pytest.raises(evolve.InputError, match=r"x is a range of floats.*'step'"):
        search(strategy="grid")


@pytest.mark.parametrize(
    "settings", [{"strategy": "grid"}, {"strategy": "random"}, {"screening": "trees"}, {}]
)
def test_a_resumed_run_equals_an_uninterrupted_one(settings):
    config = {name: Range(-5, 5, step=0.5) for name in "xy"}
    search(config=config, evaluations=77, out="run", **settings)
    resumed = evolve.resume("run", evaluations=110, progress=False)
    assert outcome(resumed) == outcome(search(config=config, evaluations=110, **settings))


def test_random_search_ignores_the_scores():
    runs = [search(f, strategy="random", generations=3).results for f in (bowl, lambda c: 1)]
    assert list(runs[0]["params.x"]) == list(runs[1]["params.x"])
    assert list(runs[0].operator) == ["baseline"] + ["random"] * 23


def test_repeats_are_averaged_and_the_first_is_the_model():
    seen = []

    def objective(config, trial):
        seen.append((config.pop("x"), trial.seed, np.random.rand()))
        (trial.weights / "seed").write_text(str(trial.seed))
        return {"score": seen[-1][2], "double": 2 * seen[-1][2], "note": "text"}

    run = search(objective, repeats=3, evaluations=4)
    x, seeds, scores = np.array(seen).reshape(4, 3, 3).transpose(2, 0, 1)
    assert (x == x[:, :1]).all()
    assert len(np.unique(seeds)) == 12
    np.testing.assert_allclose(run.results.score, scores.mean(axis=1))
    np.testing.assert_allclose(run.results["metrics.double"], 2 * run.results.score)
    folder = run.folder / "population_0/model_0"
    assert json.loads((folder / "result.json").read_text())["scores"] == list(scores[0])
    assert [int(path.read_text()) for path in folder.rglob("seed")] == [seeds[0, 0]]


def test_one_failed_repeat_fails_the_individual():
    scores = iter([1, 1, 0, float("nan")])
    run = search(lambda config: next(scores), repeats=2, evaluations=2)
    assert list(run.results.status) == ["ok", "failed"]
    assert run.best.score == 1


def test_a_constraint_holds_from_the_baseline_on_and_after_resuming():
    search(constraint=lambda c: c["x"] < c["y"], evaluations=20, out="run")
    cli("resume", "run", "--evaluations", 60)
    run = evolve.load("run")
    assert len(run.results) == 60
    assert (run.results["params.x"] < run.results["params.y"]).all()
    assert run.baseline is None
    assert run.best.score < 5  # 4.5 on the border
    with pytest.raises(evolve.InputError, match="constraint was"):
        search(evaluations=70, out="run")


def test_a_tightened_constraint_needs_a_new_run_which_keeps_what_it_allows():
    search(constraint=lambda c: c["x"] > -9, evaluations=5, out="run")
    with pytest.raises(evolve.InputError, match="now forbids population_0"):
        search(constraint=lambda c: c["x"] > 2, out="run")
    assert len(evolve.resume("run", evaluations=20, progress=False).results) == 20
    run = search(constraint=lambda c: c["x"] > 2, initial="run", evaluations=5)
    assert len(run.results) > 5
    assert run.results["params.x"].min() > 2


def test_a_tight_constraint_still_fills_the_populations():
    run = search(constraint=lambda c: abs(c["x"] - 2) < 0.005, generations=3)
    assert list(run.results.groupby("population").size()) == [8, 6, 6]


def test_a_constraint_can_be_named_in_a_config():
    Path("mine.py").write_text("def f(c): return c['n']\ndef even(c): return c['n'] % 2 == 0\n")
    Path("mine.yaml").write_text(
        "evolve: {function: 'mine.py:f', constraint: 'mine.py:even', direction: maximize}\n"
        "n: {evolve_range: [0, 9], discrete: true}\n"
    )
    assert "meets the constraint" in cli("run", "mine.yaml", "--out", "run").stdout
    assert sorted(evolve.load("run").results.score) == [0, 2, 4, 6, 8]


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        (lambda c: c["z"] > 0, "raised KeyError: 'z' for {'x'"),
        (lambda c: c["x"] - 1, "returned 3.0 for"),
        (lambda c: False, "allows none"),
    ],
)
def test_a_bad_constraint_is_named(constraint, message):
    with pytest.raises(evolve.InputError, match=message):
        search(constraint=constraint)


def test_a_constraint_that_cannot_be_saved_is_never_dropped():
    lock = threading.Lock()
    search(constraint=lambda c: not lock.locked(), evaluations=2, out="run")
    with pytest.raises(evolve.InputError, match="constraint of run could not be saved"):
        evolve.resume("run", evaluations=20)
