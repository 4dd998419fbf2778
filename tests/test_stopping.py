import io
import json
import math

import numpy as np
import pytest
from conftest import PLANE, bowl, outcome, search

import evolve
from evolve import Choice, Range


def train(config, trial, sign=1, steps=20, total_steps=None):
    for step in range(1, steps + 1):
        score = sign * (bowl(config) + 5 * (steps / step))
        trial.report(step, score)
        if trial.should_stop(total_steps):
            break
    return score


def minimized(config, trial):
    return train(config, trial)


def last_steps(run):
    return np.array([result.curve[-1][0] for result in run.records.values()])


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_hopeless_individuals_stop_after_the_grace_period(direction, sign):
    settings = {"direction": direction, "strategy": "random", "evaluations": 120}
    log = io.StringIO()
    run = search(lambda c, trial: train(c, trial, sign), progress=log, **settings)
    full = search(lambda c, trial: train(c, trial, sign), early_stopping="off", **settings)
    stopped = run.results.status == "stopped"
    assert set(full.results.status) == {"ok"}
    assert (run.best.name, run.best.score) == (full.best.name, full.best.score)
    assert last_steps(run).sum() < last_steps(full).sum() / 2
    assert not stopped[run.results.population == 0].any()
    assert last_steps(run)[stopped].min() > 1
    assert (last_steps(run)[~stopped] == 20).all()
    assert f"{stopped.sum()} stopped early" in log.getvalue()


def test_a_stopped_individual_is_never_the_best_an_elite_or_a_member():
    def flattering(config, trial):
        score = train(config, trial)
        cheats = trial.should_stop()
        trial.save_predictions([0.0, 1.0], mean=[0, 1] if cheats else [config["x"], 3])
        return -100 if cheats else score

    run = search(flattering, generations=8)
    stopped = {name for name, result in run.records.items() if result.status == "stopped"}
    elites = [
        json.loads(p.read_text()).get("trained_in") for p in run.folder.glob("*/*/result.json")
    ]
    assert stopped
    assert not stopped & {run.best.name, *elites, *(m.name for m in run.ensemble.members)}


def test_stopping_is_the_same_for_any_workers_and_across_a_resume():
    whole = search(minimized, evaluations=50, workers=3)
    search(minimized, evaluations=23, out="run")
    resumed = evolve.resume("run", evaluations=50, retry_failed=True, progress=False)
    assert "stopped" in set(whole.results.status)
    assert outcome(resumed) == outcome(whole)


def test_one_that_returns_nothing_when_stopped_scores_its_best_report():
    def objective(config, trial):
        score = train(config, trial)
        return None if trial.should_stop() else score

    assert outcome(search(objective, generations=4)) == outcome(search(minimized, generations=4))


def test_individuals_are_compared_at_the_same_share_of_their_own_steps():
    def objective(config, trial):
        return train(config, trial, steps=config["steps"], total_steps=config["steps"])

    config = {**PLANE, "steps": Choice([20, 400])}
    run = search(objective, config, strategy="random", evaluations=80)
    results = run.results.assign(
        true=[bowl({"x": x, "y": y}) for x, y in run.results[["params.x", "params.y"]].values]
    )
    for _, group in results.groupby("params.steps"):
        assert group.sort_values("true").status.iloc[0] == "ok"
        assert "stopped" in set(group.status)
    assert max(len(result.curve) for result in run.records.values()) == 32


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("shape", ["steady", "late"])
def test_slow_starters_are_not_lost(shape, seed):
    """The lower the rate, the worse the start and the better the end."""

    def objective(config, trial):
        slowness = -math.log10(config["rate"]) / 4
        for step in range(1, 41):
            if shape == "steady":
                left = math.exp(-step / (1 + 7 * slowness))
            else:
                left = 1 / (1 + math.exp((step - 28 * slowness) / 1.5))
            score = 1 - 0.5 * slowness + 0.2 * config["x"] ** 2 + 2 * left
            trial.report(step, score)
            if trial.should_stop():
                break
        return score

    config = {"rate": Range(1e-4, 1, scale="log"), "x": Range(-1, 2)}
    assert search(objective, config, evaluations=80, seed=seed).best.score < 0.55


def only_reports(config, trial):
    for step in range(20):
        trial.report(step, bowl(config))
    return bowl(config)


def trains_on_regardless(config, trial):
    for step in range(20):
        trial.report(step, bowl(config))
        trial.should_stop()
    return bowl(config)


def reports_the_opposite(config, trial):
    train(config, trial, sign=-1)
    return bowl(config)


@pytest.mark.parametrize("objective", [only_reports, trains_on_regardless, reports_the_opposite])
def test_nobody_is_marked_stopped_without_good_cause(objective):
    assert set(search(objective, generations=6).results.status) == {"ok"}


def test_a_grid_is_trained_in_full():
    config = {name: Range(-5, 5, step=2) for name in "xy"}
    assert set(search(minimized, config, strategy="grid").results.status) == {"ok"}


def test_a_curve_that_is_never_finite_is_cut_short():
    steps = []

    def objective(config, trial):
        score = train(config, trial, sign=math.nan if trial.generation == 1 else 1)
        steps.append(len(trial.curves))
        return score

    run = search(objective, generations=2)
    assert list(run.results.status[8:]) == ["failed"] * 6
    assert max(steps[8:]) < 20


@pytest.mark.parametrize("metric", ["log_loss", "accuracy"])
def test_the_built_in_model_stops_early_on_its_metric(metric, tmp_path):
    rows = np.random.default_rng(0).normal(size=(300, 2))
    lines = [f"{a},{b},{'in' if a * a + b * b < 1.4 else 'out'}" for a, b in rows]
    (tmp_path / "t.csv").write_text("\n".join(["a,b,y", *lines]))
    config = {
        "data": {"train": "t.csv", "target": "y", "folds": 2},
        "layers": [{"units": 8}],
        "steps": Range(100, 200, discrete=True),
        "optimizer": {"learning_rate": Range(1e-5, 0.1, scale="log")},
    }
    settings = {"model": "mlp", "metric": metric, "strategy": "random", "generations": 3}
    run = evolve.run_config(config, workers=0, progress=False, **settings)
    stopped = [result for result in run.records.values() if result.status == "stopped"]
    assert stopped
    assert all(result.curve[-1][0] < result.total_steps for result in stopped)
    curves = json.loads((run.best.folder / "curves.json").read_text())
    assert pytest.approx(run.best.score) in [point["score"] for point in curves]
