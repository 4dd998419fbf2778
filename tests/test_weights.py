"""Elites that train again: from their weights, or on the next part of the data."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import PLANE, bowl, outcome, search

import evolve


def accumulating(config, trial):
    rounds = int((trial.parent / "rounds").read_text()) + 1 if trial.parent else 1
    (trial.weights / "rounds").write_text(str(rounds))
    return {"score": bowl(config) / 100 - rounds, "rounds": rounds}


def test_elites_go_on_from_their_own_weights_and_children_start_afresh():
    run = search(accumulating, keep_weights=True, generations=4)
    for result in run.records.values():
        is_elite = result.population > 0 and result.model < 2
        assert result.metrics["rounds"] == (result.population + 1 if is_elite else 1)
        assert result.weights_from == (result.parents[0] if is_elite else None)
        assert not is_elite or result.genes == run.records[result.weights_from].genes
    assert len(run.records) == 32


def test_a_run_that_keeps_weights_resumes_to_the_same_results():
    run = search(accumulating, keep_weights=True, evaluations=17)
    resumed = evolve.resume(run, evaluations=30, workers=2, progress=False)
    assert outcome(resumed) == outcome(search(accumulating, keep_weights=True, evaluations=30))


def test_continued_scores_stay_out_of_the_surrogate():
    def lying(config, trial):
        score = accumulating(config, trial)["score"]
        return 99 * trial.seed if trial.parent else score

    def children(objective):
        results = search(objective, keep_weights=True, generations=3, metric="score").results
        return list(results.query("operator != 'continued'")["params.x"])

    assert children(lying) == children(accumulating)


def test_a_command_gets_the_folder_of_its_parent():
    script = 'n=$(cat "$1/n" || echo 0); echo $((n + 1)) | tee "$EVOLVE_WEIGHTS/n"'
    command = ["sh", "-c", script, "sh", "{parent}"]
    options = {"direction": "maximize", "keep_weights": True, "generations": 3, "progress": False}
    assert evolve.run_config(PLANE, command=command, **options).best.score == 3


def test_an_individual_that_saved_nothing_is_reported_and_never_a_donor():
    log = io.StringIO()
    run = search(keep_weights=True, generations=2, progress=log)
    assert log.getvalue().index("saved no weights") < log.getvalue().index("generation 0")
    assert len(run.records) == 8 + 6


def test_a_child_whose_donor_was_pruned_says_how_it_started():
    run = search(accumulating, keep_weights=True, generations=2)
    child = run.records["population_1/model_0"]
    run.store.model(child.weights_from).prune(run.records[child.weights_from])
    shutil.rmtree(run.folder / child.name)
    again = evolve.resume(run, progress=False).records[child.name]
    assert (again.weights_from, again.metrics["rounds"]) == (None, 1)


def test_generations_take_turns_on_the_parts_and_rank_within_themselves():
    def objective(config):
        return (
            bowl(config)
            + {"a_0.csv.gz": 0, "a_1.csv.gz": 1000, "a_2.csv.gz": 2000}[config["data"]["train"]]
        )

    results = search(
        objective, PLANE | {"data": {"train": "a_0.csv.gz"}}, train_partition=3, generations=5
    ).results
    assert list(results.score // 1000) == [g % 3 for g in range(5) for _ in range(8)]
    for row in results.query("operator == 'retrained'").itertuples():
        before = results[results.population == row.population - 1].sort_values("score")
        assert (
            row.parents == f"population_{row.population - 1}/model_{before.model.iloc[row.model]}"
        )


def write_parts(slopes):
    rng = np.random.default_rng(0)
    for name, slope in slopes.items():
        x = rng.normal(size=200)
        table = pd.DataFrame({"x": x, "y": slope * x + rng.normal(0, 0.1, 200)})
        (table[["y", "x"]].rename(columns=str.upper) if "1" in name else table).to_csv(
            name, index=False
        )


def mlp(data, **settings):
    config = {"data": {"target": "y", **data}, "steps": 40, "checks": 4}
    config["optimizer"] = {"learning_rate": evolve.Range(1e-3, 2e-3)}
    options = {"model": "mlp", "metric": "rmse", "population": 2, "workers": 0, "progress": False}
    return evolve.run_config(config, **options | settings)


def test_the_mlp_trains_on_one_part_and_validates_on_the_same_rows():
    write_parts({"part_0.csv": 1, "part_1.csv": -1, "valid.csv": 1})
    run = mlp({"train": "part_0.csv", "valid": "valid.csv"}, train_partition=2, generations=3)
    assert list(run.results.score < 0.7) == [True, True, False, False, True, True]
    assert len({np.load(path)["y"].tobytes() for path in run.folder.glob("*/*/pred*")}) == 1
    with pytest.raises(evolve.InputError, match=r"part_2\.csv"):
        mlp({"train": "part_0.csv"}, train_partition=3)


def test_the_mlp_goes_on_from_its_weights_and_optimizer_state():
    from evolve_models.checkpoints import Checkpoint

    write_parts({"train.csv": 1})
    run = mlp({"train": "train.csv"}, keep_weights=True, generations=2)
    child = run.records["population_1/model_0"]
    parent = run.records[child.weights_from]
    first_checks = [
        json.loads(Path(run.folder, r.name, "curves.json").read_text())[0] for r in (parent, child)
    ]
    assert first_checks[1]["score"] < first_checks[0]["score"] / 2
    assert Checkpoint.load(run.folder / child.name / "weights").steps == child.steps_done == 80
