import csv
import io
import json
import re
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import PLANE, bowl, outcome, search

import evolve
from evolve import Bool, Choice, Range


def test_the_run_folder_and_the_loaded_run_agree():
    run = search(generations=3, elites=2, out="run")
    assert json.loads(Path("run/population_0/model_0/config.json").read_text()) == {"x": 4, "y": 4}
    assert len(run.results) == 8 + 6 + 6
    assert run.best.score == run.results.score.min() == bowl(run.best.config)
    assert json.loads(Path("run/best_config.json").read_text()) == run.best.config
    assert json.loads((run.best.folder / "result.json").read_text())["score"] == run.best.score
    assert {"config.json", "out.txt", "err.txt", "weights"} < {
        p.name for p in run.best.folder.iterdir()
    }
    with Path("run/results.csv").open() as file:
        assert [float(row["params.x"]) for row in csv.DictReader(file)] == list(
            run.results["params.x"]
        )
    assert outcome(evolve.load("run")) == outcome(run)


def test_elites_are_the_best_so_far_and_are_not_trained_again():
    calls = []
    run = search(
        lambda c: calls.append(c) or -bowl(c), direction="maximize", generations=2, elites=3
    )
    first = run.results.query("population == 0").nlargest(3, "score")
    for index, model in enumerate(first.model):
        elite = json.loads((run.folder / f"population_1/model_{index}/result.json").read_text())
        assert elite["trained_in"] == f"population_0/model_{model}"
    assert len(calls) == len({json.dumps(config) for config in calls}) == 8 + 5


@pytest.mark.parametrize(
    ("settings", "operator", "parents"),
    [({"crossover_probability": 0}, "mutation", 1), ({"mutation_probability": 0}, "crossover", 2)],
)
def test_children_record_their_operator_and_parents(settings, operator, parents):
    children = search(generations=2, screening="off", **settings).results.query("population == 1")
    assert set(children.operator) == {operator}
    assert set(children.parents.str.count("population_0")) == {parents}


def test_results_do_not_depend_on_the_workers():
    def noisy(config, trial):
        return bowl(config) + np.random.rand() + trial.seed % 7

    runs = [search(noisy, evaluations=30, workers=count) for count in (0, 1, 3)]
    assert outcome(runs[0]) == outcome(runs[1]) == outcome(runs[2])
    assert outcome(runs[0]) != outcome(search(noisy, evaluations=30, seed=1))


def test_exactly_the_budget_starts():
    run = search(evaluations=25, population=10, workers=8)
    assert len(run.results) == len(list(run.folder.glob("*/*/out.txt"))) == 25


def test_with_no_limit_twenty_generations_are_announced_and_run():
    log = io.StringIO()
    assert search(progress=log).results.population.max() == 19
    assert "generations 20, the default" in log.getvalue()
    assert re.search(r"generation 0 .* about .* left", log.getvalue())


def test_target_score_ends_the_generation_that_reaches_it():
    results = search(target_score=0.05).results
    assert results.query("score <= 0.05").population.min() == results.population.max()


def test_patience_counts_generations_without_a_better_score():
    assert search(lambda config: 1.0, patience=3).results.population.max() == 3


def test_the_time_limit_cuts_off_running_jobs_without_recording_them():
    def slow_after_the_baseline(config):
        time.sleep(0 if config["x"] == 4 else 600)
        return 1.0

    run = search(slow_after_the_baseline, time="4s", workers=1)
    assert list(run.results.status) == ["ok"]


def test_a_small_space_is_exhausted_once():
    log = io.StringIO()
    config = {"a": Choice([1, 2, 3, 3]), "b": Bool(), "c": Range(1, 1)}
    run = search(lambda c: c["a"], config, evaluations=30, population=4, progress=log)
    assert len(run.results) == len(run.results.groupby(["params.a", "params.b"])) == 6
    assert "exhausted" in log.getvalue()


@pytest.mark.parametrize("population", [1, 2])
def test_tiny_populations_work(population):
    assert len(search(population=population, evaluations=10).results) == 10


def test_metrics_are_kept_and_one_is_chosen_by_its_dotted_path():
    def objective(config, trial):
        trial.report(1, 0.5, training=0.25)
        return {"valid": {"loss": np.float32(config["x"])}, "note": "=1+1", "gap": float("nan")}

    run = search(objective, metric="valid.loss", evaluations=4)
    assert list(run.results.score) == list(run.results["metrics.valid.loss"])
    assert ",'=1+1," in (run.folder / "results.csv").read_text()
    curves = json.loads((run.best.folder / "curves.json").read_text())
    assert curves == [{"step": 1, "score": 0.5, "training": 0.25}]


def test_an_objective_may_change_its_config():
    def objective(config):
        config["fixed"].append(1)
        return len(config["fixed"])

    assert set(search(objective, {**PLANE, "fixed": []}, evaluations=4).results.score) == {1}


def test_an_objective_that_cannot_be_pickled_fails_up_front_or_runs_in_process():
    lock = threading.Lock()
    with pytest.raises(evolve.InputError, match="workers=0"):
        search(lambda config: lock.locked() + 1, workers=1)
    assert search(lambda config: lock.locked() + 1, evaluations=2).best.score == 1


def test_default_folders_never_collide():
    assert len({search(evaluations=1).folder for _ in range(3)}) == 3


def test_a_folder_with_other_files_is_refused_untouched():
    Path("mine").mkdir()
    Path("mine/data.npz").write_text("mine")
    with pytest.raises(evolve.InputError, match="other files"):
        search(out="mine")
    assert [path.name for path in Path("mine").iterdir()] == ["data.npz"]


def test_only_the_worst_weights_are_pruned():
    def objective(config, trial):
        (trial.weights / "w").write_bytes(bytes(1000))
        return bowl(config)

    run = search(objective, generations=20, keep_disk="60KB")
    ranked = run.results.sort_values("score")
    kept = [
        (run.folder / f"population_{row.population}/model_{row.model}/weights/w").exists()
        for row in ranked.itertuples()
    ]
    assert sum(kept) == 60
    assert all(kept[:50])
    assert all(np.array(kept)[ranked.population == 19])
    assert outcome(evolve.resume(run.folder, progress=False)) == outcome(run)
