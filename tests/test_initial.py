import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import PLANE, bowl, cli, outcome, search

import evolve
from evolve import Choice, Range

CALLS = []


def counted(config, trial):
    CALLS.append(config)
    (trial.weights / "w").write_text(str(config["x"]))
    trial.save_predictions([0.0, 1.0], mean=[config["x"] - 1, config["y"] + 3])
    return bowl(config)


def predict(config, weights, data):
    return np.full(len(data), float((weights / "w").read_text()))


@pytest.fixture
def earlier():
    run = search(counted, {**PLANE, "epochs": 3}, evaluations=70, out="earlier")
    CALLS.clear()
    return run


def again(config, objective=counted, **settings):
    log = io.StringIO()
    run = search(objective, config, initial="earlier", evaluations=10, progress=log, **settings)
    return run, log.getvalue()


def test_configs_follow_the_baseline_and_take_its_values_where_they_give_none():
    Path("two.yaml").write_text("- {x: 0.5, y: 1e-1}\n- {y: 4}\n")
    run = search(initial=[{"x": np.float64(1)}, Path("two.yaml")], generations=1)
    assert run.results[["params.x", "params.y"]][:3].values.tolist() == [[4, 4], [1, 4], [0.5, 0.1]]
    assert list(run.results.operator) == ["baseline", "initial", "initial"] + ["random"] * 5


def test_more_configs_than_a_population_are_all_trained():
    run = search(initial=[{"x": x} for x in range(-5, 4)], population=4, generations=1)
    assert list(run.results["params.x"]) == [4, *range(-5, 4)]


def test_the_option_that_equals_a_config_wins_over_one_that_contains_it():
    config = {"optimizer": Choice([{"name": "sgd", "momentum": Range(0, 1)}, {"name": "sgd"}])}
    run = search(
        lambda c: len(c["optimizer"]), config, initial={"optimizer": {"name": "sgd"}}, evaluations=2
    )
    assert run.best.config == {"optimizer": {"name": "sgd"}}


@pytest.mark.parametrize(
    ("initial", "message"),
    [
        ({"x": 7}, r"initial.0.x is 7, which the config cannot give. Use one like 5.0"),
        ([{}, {"z": 1}], r"initial.1.z is 1, but the config has no such key"),
        ({"x": "1"}, r"initial.0.x is '1', which is text"),
        ({"x": -4}, "breaks the constraint"),
        ("absent.json", "there is no file"),
        ("/", "has no run.json"),
        (3, "must be a config, or the path"),
    ],
)
def test_a_bad_starting_point_is_refused_before_anything_is_written(initial, message):
    with pytest.raises(evolve.InputError, match=message):
        search(initial=initial, constraint=lambda c: c["x"] > 0)
    assert not Path("runs").exists()


def test_results_within_a_changed_range_are_reused_and_the_run_stands_alone(earlier):
    config = {**PLANE, "x": Range(0, 9, default=4), "epochs": Range(1, 9, discrete=True, default=3)}
    run, log = again(config, out="run", predict=predict)
    valid = earlier.results[earlier.results["params.x"] >= 0]
    assert f"{len(valid)} of the 70 results" in log
    assert len(CALLS) == 10
    assert sorted(run.results.dropna(subset="reused_from").score) == sorted(valid.score)
    assert run.baseline.score == earlier.baseline.score
    assert np.median([bowl(config) for config in CALLS]) < 1  # it does not start afresh
    shutil.rmtree("earlier")
    assert len(run.predict([0, 0])) == 2
    assert outcome(again(config, out="run")[0]) == outcome(run)
    evolve.resume(run, evaluations=12, progress=False)
    assert len(evolve.load("run").results) == len(valid) + 12


def test_only_survivors_bring_their_weights(earlier):
    run, _ = again({**PLANE, "epochs": 3})
    assert 50 <= len(list(run.folder.glob("population_0/*/weights/w"))) < 70
    assert len(list(earlier.folder.glob("*/*/weights/w"))) == 70


def test_a_result_that_is_lost_on_both_sides_is_trained_again(earlier):
    run, _ = again({**PLANE, "epochs": 3}, out="run")
    shutil.rmtree("earlier")
    (run.folder / "population_0/model_1/result.json").unlink()
    resumed = evolve.resume("run", evaluations=11, progress=False)
    assert list(resumed.results.score) == list(run.results.score)


@pytest.mark.parametrize(
    ("config", "settings", "reason"),
    [
        ({**PLANE, "epochs": 30}, {}, "epochs was 3 and is now 30"),
        ({**PLANE, "epochs": 3, "z": Range(0, 1)}, {}, "z was absent"),
        ({**PLANE, "epochs": 3}, {"repeats": 2}, "repeats was 1"),
        ({**PLANE, "epochs": 3}, {"objective": lambda c: bowl(c) + 9}, "function was"),
    ],
)
def test_scores_that_no_longer_hold_are_not_reused_but_the_best_configs_are(
    earlier, config, settings, reason
):
    run, log = again(config, **settings)
    assert reason in log
    assert len(run.results) == 10
    assert run.results["params.x"][1] == earlier.best.config["x"]


def test_two_lambdas_are_told_apart_by_their_code():
    search(lambda config: config["x"], evaluations=8, out="earlier")
    assert "8 of the 8" in again(PLANE, lambda config: config["x"])[1]
    assert "code has changed" in again(PLANE, lambda config: config["y"])[1]


SCRIPT = """
import argparse
NAME, OPTIONS, ARGS, LOG, count = "a.csv", {"size": 1}, argparse.Namespace(rate=1), [], 0
def helper(x, power=2): return sum(x**power * OPTIONS["size"] for _ in NAME)
def f(config):
    global count
    count += 1
    LOG.append(config)
    return helper(config["x"]) * ARGS.rate
"""


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("a.csv", "b.csv", "NAME in the objective's code has changed"),
        ('"size": 1', '"size": 2', "OPTIONS in"),
        ("rate=1", "rate=2", "ARGS in"),
        ("x**power", "x*power", "helper in"),
        ("power=2", "power=3", "helper in"),
        ("[], 0", "[1], 5  # what it changes itself does not count", "3 of the 3"),
    ],
)
def test_constants_and_helpers_belong_to_the_objective(old, new, said):
    def objective(script):
        exec(script, scope := {"__name__": "script"})
        return scope["f"]

    search(objective(SCRIPT), evaluations=3, out="earlier")
    assert said in again(PLANE, objective(SCRIPT.replace(old, new)))[1]
    assert "a.csv" not in Path("earlier/run.json").read_text()


def test_scores_outlive_their_weights_and_the_best_get_new_ones(earlier):
    for weights in earlier.folder.glob("*/*/weights"):
        shutil.rmtree(weights)
    run, log = again({**PLANE, "epochs": 3}, predict=predict)
    assert "66 of the 70" in log
    assert earlier.best.config in CALLS
    assert list(run.predict([0], best=True).prediction) == [run.best.config["x"]]


def test_a_run_with_scores_from_two_versions_of_the_code_is_not_reused():
    with pytest.raises(evolve.EvolveError):
        search(lambda config: config["z"], out="earlier")
    search(lambda config: config["x"], evaluations=8, out="earlier")
    assert "8 of the 8" in again(PLANE, lambda config: config["x"])[1]
    search(lambda config: config["y"], evaluations=9, out="earlier", accept_edits=True)
    assert "code has changed" in again(PLANE, lambda config: config["y"])[1]


def test_the_command_line_starts_from_runs_and_files_and_sees_an_edit():
    Path("train.py").write_text("def train(config): return config['x']  # first\n")
    settings = {"function": "train.py:train", "direction": "minimize", "evaluations": 3}
    Path("c.json").write_text(json.dumps({"evolve": settings, **PLANE}))
    cli("run", "c.json", "--out", "a")
    Path("train.py").write_text("def train(config):\n    return config['x']\n")
    both = ["--initial", "a", "--initial", "a/best_config.json"]
    assert "3 evaluations (3 more reused)" in cli("run", "c.json", *both).stdout
    Path("train.py").write_text("def train(config): return -config['x']\n")
    assert "code has changed" in cli("run", "c.json", *both).stdout
