import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import EVOLVE, bowl, choose, cli, outcome, search, wait_until

import evolve
from evolve.records import Result
from evolve.settings import Settings
from evolve.watching.idleness import idleness


def training(mean_seconds=0.0):
    """It refers to nothing in this module, which would have each worker import torch."""

    def train(config, trial):
        time.sleep(np.random.default_rng().exponential(mean_seconds))
        for step in range(1, 11):
            trial.report(step, score := (config["x"] - 1) ** 2 + abs(config["y"]) + 1 / step)
            if trial.should_stop(10):
                break
        trial.save_predictions([0, 1], mean=[config["x"], config["y"]])
        (trial.weights / "w").write_text("w" * 1000)
        return score

    return train


def test_later_generations_train_while_one_individual_holds_out(tmp_path):
    def objective(config, trial):
        if trial.folder.match("population_1/model_0"):
            while len(list(tmp_path.glob("run/population_3/*/result.json"))) < 4:
                time.sleep(0.01)
            assert not (tmp_path / "run/population_4").exists()
        return abs(config["x"])

    options = {"population": 4, "generations": 6, "workers": 2, "timeout": 30}
    run = search(objective, overlap=True, out="run", **options)
    assert set(run.results.status) == {"ok"}
    assert run.results.population.max() == 5
    for child in (result for result in run.records.values() if result.population > 1):
        known = max(0, child.population - 3)
        assert all(run.records[parent].population <= known for parent in child.parents)
    assert any(result.parents for result in run.records.values() if result.population == 2)


@pytest.mark.parametrize(
    "limit", [{"evaluations": 75, "keep_disk": "20kb"}, {"patience": 1}, {"target_score": 0.5}]
)
def test_results_depend_neither_on_the_workers_nor_on_who_finishes_first(limit):
    alone = search(training(), overlap=True, **limit)
    together = search(training(0.01), overlap=True, workers=3, **limit)
    assert outcome(alone) == outcome(together)
    assert alone.state.ended_by == together.state.ended_by == next(iter(limit))
    assert len(alone.records) == limit.get("evaluations", len(alone.records))
    assert "stopped" in set(alone.results.status) or "evaluations" not in limit
    for member in together.ensemble.members:
        assert (together.folder / member.name / "weights/w").exists()


@pytest.mark.parametrize("options", [{}, {"screening": "off"}, {"screening": "trees"}])
def test_a_run_that_is_given_more_ends_as_one_that_had_it_all(options):
    whole = search(training(), overlap=True, evaluations=50, **options)
    search(training(), overlap=True, generations=3, out="run", **options)
    evolve.resume("run", evaluations=31, progress=False)
    assert outcome(evolve.resume("run", evaluations=50, progress=False)) == outcome(whole)
    assert not whole.results.duplicated(["params.x", "params.y"]).any()


def test_a_run_that_is_killed_with_holes_in_three_generations_resumes_to_the_same_end():
    Path("c.yaml").write_text("x: {evolve_range: [0, 1]}")
    Path("hold").touch()
    script = "case {folder} in *_[123]/model_2) [ -e hold ] && sleep 600;; esac; echo {x}"
    flags = ["c.yaml", "--overlap", "--direction", "minimize", "--p_size", 4, "--evaluations", 22]
    command = ["--", "sh", "-c", script]
    killed = [*EVOLVE, "run", *map(str, flags), "--workers", "4", "--out", "run", *command]
    with subprocess.Popen(killed) as process:
        try:
            wait_until(lambda: len(list(Path("run").glob("*/*/result.json"))) == 13)
        finally:
            process.kill()
    Path("hold").unlink()
    assert "Training it again" not in cli("resume", "run", "--workers", 1).stdout
    cli("run", *flags, "--workers", 0, "--out", "whole", *command)
    assert outcome(evolve.load("run")) == outcome(evolve.load("whole"))


def test_a_lost_generation_is_bred_and_trained_as_before():
    whole = search(training(), overlap=True, generations=7, out="run")
    before = outcome(whole)
    shutil.rmtree("run/population_4")
    assert outcome(evolve.resume("run", progress=False)) == before


@pytest.mark.parametrize("options", [{"generations": 1}, {"evaluations": 9, "overlap": True}])
def test_time_that_cuts_the_last_jobs_off_is_named_as_the_end(options, monkeypatch):
    def objective(config):
        monkeypatch.setattr(time, "monotonic", lambda now=time.monotonic: now() + 3600)
        return 1

    run = search(objective, time="1h", **options)
    assert (run.state.ended_by, len(run.records)) == ("time", 1)


@pytest.mark.parametrize("strategy", ["genetic", "grid", "random"])
def test_a_small_space_is_trained_once(strategy):
    run = choose(
        lambda c: c["case"], range(14), overlap=True, population=4, strategy=strategy, workers=0
    )
    assert sorted(run.results.score) == list(range(14))
    assert run.state.ended_by == "exhausted"


def test_starting_points_are_bred_from_at_once():
    first = search(evaluations=20)
    run = search(overlap=True, initial=first, generations=2)
    assert any(result.parents for result in run.records.values() if result.population == 1)


def test_a_run_gives_up_when_all_fail_and_goes_on_once_mended():
    def objective(config):
        return bowl(config) if Path("mended").exists() else None

    with pytest.raises(evolve.EvolveError, match="all failed"):
        search(objective, overlap=True, generations=5, out="run")
    assert len(evolve.load("run").records) == 16
    Path("mended").touch()
    assert set(evolve.resume("run", progress=False).results.status) == {"ok"}


@pytest.mark.parametrize("other", [{"strategy": "pbt"}, {"keep_weights": True}])
def test_inherited_weights_are_refused(other):
    with pytest.raises(evolve.InputError, match="overlap does not go with"):
        search(overlap=True, **other)


@pytest.mark.parametrize(
    ("settings", "seconds", "advice"),
    [
        ({}, 1, "only 6 individuals to train. Use --overlap --population 16."),
        ({"population": 16}, 1, "slowest individual. Use --overlap."),
        ({"population": 9, "strategy": "pbt"}, 1, "Use --population 16."),
        ({"overlap": True}, 1, "Use --population 16."),
        ({"overlap": True, "population": 16}, 1, "--population 32, or cut them off"),
        ({}, 0.01, "Fewer --workers"),
    ],
)
def test_idle_slots_name_the_setting_that_would_help(settings, seconds, advice):
    def advised(period):
        starts = [(slot, turn * period) for turn in range(500) for slot in range(8)]
        results = [
            Result(0, 0, {}, "", [], "ok", 1, None, {}, 0, "cpu", slot, seconds, at + seconds, {})
            for slot, at in starts
        ]
        return idleness(Settings(**settings), results, 8, has_ended=True)

    assert advice in advised(2 * seconds).advice
    assert not advised(1.2 * seconds)


def test_jobs_that_were_cut_off_are_not_taken_for_idleness():
    results = [
        Result(0, 0, {}, "", [], "ok", 1, None, {}, 0, "cpu", slot, 60, 60 * end, {})
        for slot, end in [(0, 1), (1, 1), (1, 2), (1, 3), (1, 4)]
    ]
    assert idleness(Settings(), results, 2, has_ended=True)
    assert not idleness(Settings(), results, 2, has_ended=False)


def test_a_long_run_says_so_as_it_goes_and_at_its_end(monkeypatch, capsys):
    monkeypatch.setattr("evolve.watching.idleness.NOTABLE_IDLE_SECONDS", 0)
    monkeypatch.setattr("evolve.watching.idleness.COSTLY_IDLE_SECONDS", 0)
    monkeypatch.setattr("evolve.watching.idleness.BRIEF_JOB_SECONDS", 0)
    options = {"population": 1, "generations": 9, "workers": 2, "progress": True}
    run = search(lambda config: time.sleep(0.03) or config["x"], **options)
    lines = [line for line in capsys.readouterr().err.splitlines() if "slots were idle" in line]
    assert len(lines) == 2
    assert all("Use --overlap --population 4." in line for line in lines)
    assert "--overlap" in run.report().findings[-1].detail
