import io
import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import cli, outcome, search
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import evolve
from evolve import Choice, Range
from evolve.strategies.pbt import confidence_of_lower

RATE = {"rate": Range(1e-3, 1, scale="log"), "width": Range(1, 9, discrete=True)}


def descend(config, trial):
    """Noisy gradient descent on x squared: a high rate is quick, and a low one ends closer."""
    saved = json.loads((trial.parent / "w").read_text()) if trial.parent else {}
    assert saved.get("width", config["width"]) == config["width"], "the weights do not fit"
    x, rng = saved.get("x", np.full(30, 3.0)), np.random.default_rng(trial.seed)
    for step in range(1, 11):
        x = x - config["rate"] * (x + rng.normal(size=30))
        trial.report(step, np.mean(x**2))
    (trial.weights / "w").write_text(json.dumps({"x": list(x), "width": config["width"]}))
    trial.save_predictions(np.zeros(30), mean=x)
    return np.mean(x**2)


def pbt(objective=descend, config=RATE, **settings):
    return search(objective, config, **{"strategy": "pbt", "generations": 8} | settings)


@given(
    st.integers(0, 2**32),
    st.integers(2, 12),
    st.integers(2, 12),
    st.sampled_from([1e-200, 1, 1e200]),
)
def test_the_t_test_matches_scipy(seed, first_count, second_count, scale):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(0, 1, first_count), rng.normal(0.5, 3, second_count)
    p = stats.ttest_ind(first, second, equal_var=False, alternative="less").pvalue
    assert confidence_of_lower(first * scale, second * scale) == pytest.approx(1 - p)


def test_scores_without_variance_are_compared_by_their_means():
    assert [confidence_of_lower([1, 1], [n, n]) for n in (0, 1, 2)] == [0, 0.5, 1]


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_members_go_on_or_copy_one_that_the_test_finds_better(direction):
    run = pbt(direction=direction, generations=4)
    assert set(run.results.status) == {"ok"}
    assert list(run.results.model) == list(range(8)) * 4
    assert set(run.results.query("population > 0").operator) == {"continued", "copied"}
    for result in (result for result in run.records.values() if result.population):
        own = run.records[f"population_{result.population - 1}/model_{result.model}"]
        donor = run.records[result.weights_from]
        assert result.steps_done == 10 * (result.population + 1)
        assert result.genes["width"] == donor.genes["width"]
        if result.operator == "continued":
            assert (donor, result.genes) == (own, own.genes)
            continue
        side = "less" if direction == "minimize" else "greater"
        assert stats.ttest_ind(donor.recent, own.recent, equal_var=False, alternative=side)[1] < 0.2
        assert 0 < abs(math.log(result.genes["rate"] / donor.genes["rate"])) <= 0.2 * math.log(1e3)


def test_truncation_replaces_the_bottom_quarter_from_the_top_quarter():
    results = pbt(exploit="truncation", generations=2).results
    ranked = list(results.query("population == 0").sort_values("score").model)
    copies = results.query("operator == 'copied'")
    assert set(copies.model) == set(ranked[-2:])
    assert set(copies.parents) <= {f"population_0/model_{model}" for model in ranked[:2]}


def test_without_reports_the_scores_of_the_ancestors_are_compared():
    def silent(config, trial):
        (trial.weights / "w").write_text("w")
        return config["rate"]

    run = pbt(silent, generations=4, window=3)
    assert (run.results.query("population == 1").operator == "copied").sum() == 2
    last = run.records["population_3/model_0"]
    assert (last.steps_done, len(last.recent), last.recent[-1]) == (4, 3, last.score)


@pytest.mark.parametrize("way", ["raises", "reports nan", "saves nothing"])
def test_a_diverged_member_is_always_replaced_and_never_a_donor(way):
    def objective(config, trial):
        score = descend(config, trial)
        if trial.generation or config["width"] < 6:
            return score
        if way == "saves nothing":
            (trial.weights / "w").unlink()
        trial.report(11, math.nan if way == "reports nan" else -1)
        return -1 / (way != "raises")

    results = pbt(objective, generations=2, exploit="off").results
    first, second = (results.query(f"population == {number}") for number in (0, 1))
    assert list(second.operator == "copied") == list(first["params.width"] >= 6)
    assert second["params.width"].max() < 6


def test_it_beats_fixed_genes_at_equal_steps():
    gains = [pbt(seed=s, exploit="off").best.score / pbt(seed=s).best.score for s in range(3)]
    assert np.median(gains) > 1.1


def test_markers_say_what_is_perturbed_and_a_constraint_holds():
    config = RATE | {"batch": Choice([8, 16], perturb=True), "share": Range(0, 1, perturb=False)}
    log = io.StringIO()
    run = pbt(config=config, progress=log, constraint=lambda c: c["rate"] < 0.2)
    assert "Perturbed rate, batch\nFrozen    width, share" in log.getvalue()
    assert run.results["params.rate"].max() < 0.2
    for copy in (result for result in run.records.values() if result.operator == "copied"):
        changed = copy.genes.items() - run.records[copy.donor].genes.items()
        assert {name for name, _ in changed} == {"rate", "batch"}


def test_it_stops_when_nothing_has_gained_enough_for_so_many_steps():
    def slowing(config, trial):
        descend(config, trial)
        return [9, 5, 4.9, 4.8, 4.7, 4.6, 4.5][trial.generation]

    run = pbt(slowing, generations=None, patience_steps=25, min_gain=0.5)
    assert (run.state.ended_by, run.results.population.max()) == ("patience_steps", 4)


def test_the_best_weights_ever_are_kept_when_later_ones_are_worse():
    def overfitting(config, trial):
        return descend(config, trial) + 100 * abs(trial.generation - 1)

    run = pbt(overfitting, generations=12, keep_disk="1B")
    assert run.best.name.startswith("population_1/")
    assert (run.best.folder / "weights/w").exists()
    assert not list(run.folder.glob("population_9/*/weights/w"))
    assert run.results.query("population > 0").operator.isin(["continued", "copied"]).all()
    assert all(r.weights_from for r in run.records.values() if r.population)


def test_it_resumes_and_restarts_with_its_weights():
    whole = pbt(generations=4)
    part = pbt(generations=None, evaluations=13)
    assert outcome(evolve.resume(part, generations=4, workers=2, progress=False)) == outcome(whole)
    shutil.copytree(whole.folder / "population_2", "kept")
    restarted = search(descend, RATE, path_to_population="kept", generations=2)
    assert list(restarted.results.score) == list(whole.results.score[16:])
    with pytest.raises(evolve.InputError, match="not whole"):
        evolve.replay(restarted, progress=False)


@pytest.mark.parametrize("settings", [{"strategy": "pbt"}, {"keep_weights": True}])
def test_the_winners_schedule_is_saved_and_replays_to_its_score(settings):
    run = search(descend, RATE, generations=5, **settings)
    stages = json.loads((run.folder / "schedule.json").read_text())["stages"]
    assert stages == [vars(stage) for stage in run.schedule]
    assert (len(stages) > 1, stages[-1]["individual"]) == (True, run.best.name)
    replayed = evolve.replay(run, progress=False).results
    assert list(replayed.score) == [stage["score"] for stage in stages]
    assert list(replayed["params.rate"]) == [stage["params"]["rate"] for stage in stages]
    assert evolve.replay(run, seed=1, progress=False).best.score != run.best.score


def test_a_network_never_loads_weights_of_another_shape():
    config = {"data": {"synthetic": "two_bands"}, "steps": 20, "checks": 2}
    config["layers"] = [{"units": Choice([4, 5, 6, 7], perturb=True)}]
    options = {"strategy": "pbt", "exploit": "truncation", "generations": 2, "workers": 0}
    run = evolve.run_config(config, model="mlp", progress=(log := io.StringIO()), **options)
    (copy,) = (result for result in run.records.values() if result.operator == "copied")
    assert (copy.status, copy.weights_from, copy.steps_done) == ("ok", None, 20)
    assert "have another shape" in log.getvalue()


def test_the_members_of_a_stack_that_fails_run_singly(monkeypatch):
    import evolve_models.mlp as mlp

    def picky(configs, *rest, train=mlp.train_stack):
        assert all(config["optimizer"]["learning_rate"] != 0.02 for config in configs), "not 0.02"
        return train(configs, *rest)

    config = {"data": {"synthetic": "two_bands"}, "steps": 20, "checks": 2}
    config["optimizer"] = {"learning_rate": Choice([0.01, 0.02, 0.03, 1e30])}
    options = {"model": "mlp", "strategy": "pbt", "generations": 1, "workers": 0, "progress": False}
    together = evolve.run_config(config, stack=4, **options).results
    assert list(together.error.dropna().str[:8]) == ["Diverged"]
    monkeypatch.setattr(mlp, "train_stack", picky)
    run = evolve.run_config(config, stack=4, **options)
    assert list(run.results.status == "ok") == list(
        together["params.optimizer.learning_rate"].isin([0.01, 0.03])
    )
    assert all("not 0.02" in result.setbacks[0] for result in run.records.values())
    assert run.best.score == pytest.approx(together.score[int(run.best.name[-1])], abs=1e-4)


def test_the_bundled_example_from_the_command_line():
    assert (
        "Retrain   evolve replay run"
        in cli("run", "own_pbt", "--generations", 3, "--out", "run").stdout
    )
    assert "the schedule was replayed" in cli("replay", "run", "--out", "again").stdout
    assert evolve.load("again").best.score == evolve.load("run").best.score
    assert Path("again/schedule.json").exists()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"elites": 1}, "no elites"),
        ({"population": 1}, "2 or more"),
        ({"strategy": "genetic", "patience_steps": 5}, "for the strategy pbt"),
    ],
)
def test_settings_that_do_not_suit_it_are_refused(settings, expected):
    with pytest.raises(evolve.InputError, match=expected):
        pbt(**settings)
