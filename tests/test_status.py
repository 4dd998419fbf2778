import json
import pickle
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import EVOLVE, ROOT, choose, cli, wait_until

import evolve


def test_a_live_run_shows_its_slots_and_a_killed_one_says_so():
    Path("c.yaml").write_text("x: {evolve_choice: [0, 600, 601]}")
    flags = ["--direction", "minimize", "--out", "run", "--workers", "3"]
    process = subprocess.Popen(
        [*EVOLVE, "run", "c.yaml", *flags, "--", "sh", "-c", "sleep {x}; echo 1"]
    )

    def doing():
        view = evolve.status("run") if Path("run/state.json").exists() else {"slots": []}
        return sorted(slot["doing"] for slot in view["slots"] if view["evaluations"])

    try:
        wait_until(lambda: doing() == ["idle", "training", "training"])
        view, text = json.loads(cli("status", "run", "--json").stdout), cli("status", "run").stdout
        assert evolve.status(shutil.copytree("run", "copy"))["state"] == "killed"
    finally:
        process.kill()
    assert (view["state"], view["process"]["pid"]) == ("running", process.pid)
    assert view["best"] == {"name": "population_0/model_0", "score": 1, "params": {"x": 0}}
    assert 0 < view["utilization"] < 0.7
    assert "training population_0/model_2 for" in text
    process.wait()
    assert "killed" in (text := cli("status", "run").stdout)
    assert "evolve resume run" in text
    assert "training population" not in text


def test_a_finished_run_shows_its_ensemble_and_its_failures_by_cause():
    def objective(config, trial):
        case = config["case"]
        if case > 2:
            raise MemoryError(f"{case * 1.5} GiB") if case > 3 else KeyError("width")
        trial.save_predictions([0, 1], mean=[case, 1])
        return case

    run = choose(objective, range(7), workers=1)
    view = evolve.status(run)
    assert (view["state"], view["evaluations"], view["failed"]) == ("finished", 7, 4)
    assert [(f["count"], f["error"][:8]) for f in view["failures"]] == [
        (3, "MemoryEr"),
        (1, "KeyError"),
    ]
    assert "Traceback" in Path(view["failures"][0]["log"]).read_text()
    assert view["ensemble"]["members"][0]["name"] == "population_0/model_0"
    assert [slot["trained"] for slot in view["slots"]] == [7]
    text = cli("status", run.folder).stdout
    assert all(word in text for word in ["exhausted", "Best", "Ensemble", "3   MemoryError"])


def test_a_run_that_failed_wholly_names_no_winner():
    with pytest.raises(evolve.EvolveError):
        choose(lambda config: None, range(2), out="run")
    view = evolve.status("run")
    assert (view["state"], view["best"]) == ("failed", None)
    assert "--retry-failed" in cli("status", "run").stdout


@pytest.mark.parametrize(
    "saved", sorted((ROOT / "tests/saved_runs").iterdir()), ids=lambda p: p.name
)
def test_runs_of_every_format_have_a_status(saved):
    view = evolve.status(saved)
    assert view["state"] == "finished"
    assert 0 < view["utilization"] <= 1


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled").absolute(),)


def test_reading_a_run_unpickles_nothing():
    shutil.copytree(ROOT / "tests/saved_runs/format_1", "run")
    for role in ("objective", "constraint"):
        Path(f"run/{role}.pkl").write_bytes(pickle.dumps(Trap()))
    Path("rows.csv").write_text("x,group\n0.5,a\n")
    cli("status", "run")
    cli("report", "run")
    cli("predict", "run", "rows.csv")
    Path("run/ensemble.json").unlink()
    for path in Path("run").glob("*/*/predictions.npz"):
        np.savez(path, y=np.array([Trap()]), mean=[0])
        record = json.loads(path.with_name("result.json").read_text())
        record["files"]["predictions.npz"] = path.stat().st_size
        path.with_name("result.json").write_text(json.dumps(record))
    assert "predictions.npz" in cli("status", "run").stderr
    cli("predict", "run", "rows.csv", status=1)
    assert not Path("unpickled").exists()


def test_progress_names_a_cause_once_and_no_time_left_at_the_end(capsys):
    def objective(config):
        if config["case"]:
            raise MemoryError(f"{config['case'] * 1.5} GiB")
        return 1

    choose(objective, range(20), generations=1, workers=0, progress=True)
    lines = capsys.readouterr().err.splitlines()
    assert sum("failed: MemoryError" in line for line in lines) == 1
    assert "left" not in next(line for line in lines if line.startswith("generation 0"))
