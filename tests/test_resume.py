import errno
import json
import shlex
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from conftest import EVOLVE, cli, is_gone, outcome, wait_until

import evolve

OBJECTIVE = """
import os, time
import numpy as np

def train(config, trial):
    with open("started.log", "a") as log:
        print(trial.folder.parent.name, trial.folder.name, sep="/", file=log)
    if os.path.exists("broken"):
        raise RuntimeError("it is broken")
    time.sleep(600 if os.path.exists("hold") else 0.02)
    y = np.linspace(0, 1, 30)
    mean = y + config["x"] + np.random.default_rng(trial.seed).normal(0, 0.3, 30)
    trial.save_predictions(y, mean=mean)
    (trial.weights / "w.txt").write_text(str(config["x"]))
    return np.mean((mean - y) ** 2)
"""
# As torch.save does, it hides the cause behind an error of its own.
FILLING = """
import os, pathlib

def train(config, trial):
    try:
        weights = trial.weights if trial else pathlib.Path(os.environ["EVOLVE_WEIGHTS"])
        return (weights / "w").write_bytes(bytes(200_000))
    except OSError:
        raise RuntimeError("the writer failed") from None

if __name__ == "__main__":
    print(train({}, None))
"""
CONFIG = """
evolve: {function: "train.py:train", direction: minimize, population: 6, workers: 2}
x: {evolve_range: [-1, 2]}
"""


@pytest.fixture(autouse=True)
def project(scratch_folder):
    Path("train.py").write_text(OBJECTIVE)
    Path("c.yaml").write_text(CONFIG)


def run_to(out, evaluations, **settings):
    return evolve.run_config("c.yaml", out=out, evaluations=evaluations, progress=False, **settings)


def launch(*more):
    command = [*EVOLVE, "run", "c.yaml", "--out", "run", *map(str, more)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def started():
    log = Path("started.log")
    return log.read_text().split() if log.exists() else []


def finished():
    return set(evolve.load("run").records)


def test_kills_at_any_point_lose_and_repeat_nothing():
    for more in np.random.default_rng(0).integers(1, 12, 6):
        known, before = len(started()), finished() if Path("run/run.json").exists() else set()
        process = launch("--evaluations", 150)
        wait_until(lambda: len(started()) >= known + more)  # noqa: B023
        workers = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        process.communicate()
        wait_until(lambda: all(is_gone(worker.pid) for worker in workers))  # noqa: B023
        assert before <= finished()
        assert not before & set(started()[known:])
    cli("resume", "run", "--workers", 3)
    assert outcome(evolve.load("run")) == outcome(run_to("whole", 150))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_run_and_says_how_to_go_on(number):
    process = launch("--generations", -1)
    wait_until(lambda: len(started()) > 8)
    Path("hold").touch()
    assert "Another evolve process" in cli("resume", "run", status=2).stderr
    process.send_signal(number)
    output, _ = process.communicate(timeout=60)
    assert process.returncode == 128 + number
    assert "Best" in output
    assert "evolve resume run" in output
    assert set(evolve.load("run").results.status) == {"ok"}
    assert len(Path("run/results.csv").read_text().splitlines()) == len(finished()) + 1


def test_more_budget_gives_what_a_longer_run_gives():
    run_to("run", 8)
    cli("resume", "run", "--evaluations", 23)
    assert len(started()) == 23
    assert outcome(evolve.load("run")) == outcome(run_to("whole", 23))


def test_a_new_limit_replaces_the_one_that_was_reached():
    run_to("run", 8)
    assert evolve.resume("run", generations=3, progress=False).results.population.max() == 2


def test_time_counts_across_resumes():
    first = run_to("run", None, time="3s")
    assert len(evolve.resume("run", time="2.9s", progress=False).results) == len(first.results)


def test_a_finished_run_trains_nothing():
    run_to("run", 8)
    assert "already finished" in cli("run", "c.yaml", "--out", "run", "--evaluations", 8).stdout
    assert len(started()) == 8


def test_a_moved_run_with_a_lambda_resumes_from_the_command_line():
    options = {"direction": "minimize", "evaluations": 3, "progress": False}
    evolve.search(lambda config: config["x"], {"x": evolve.Range(0, 1)}, out="run", **options)
    shutil.move("run", "moved")
    cli("resume", "moved", "--evaluations", 6)
    assert list(evolve.load("moved").results.status) == ["ok"] * 6


@pytest.mark.parametrize(
    ("change", "named"),
    [(["--set", "x.evolve_range=[0, 1]"], "x.evolve_range"), (["--seed", 1], "evolve.seed")],
)
def test_a_changed_config_is_named_and_not_mixed_in(change, named):
    run_to("run", 3)
    manifest = Path("run/run.json").read_text()
    assert named in cli("run", "c.yaml", "--out", "run", *change, status=2).stderr
    assert Path("run/run.json").read_text() == manifest


@pytest.mark.parametrize(
    ("damaged", "retrained"),
    [
        ("population_0/model_2/result.json", ["population_0/model_2"]),
        ("population_1/model_3/predictions.npz", ["population_1/model_3"]),
        ("population_1/model_3/weights/w.txt", ["population_1/model_3"]),
        ("population_1/population.json", []),
        ("population_1/model_0/result.json", []),
        ("state.json", []),
    ],
)
def test_a_truncated_file_is_named_and_made_again(damaged, retrained):
    run_to("run", 16)
    path = Path("run", damaged)
    path.write_bytes(path.read_bytes()[:2])
    assert damaged in cli("resume", "run", "--evaluations", 21).stdout
    assert len(path.read_bytes()) > 2
    assert [name for name in started()[16:] if name in started()[:16]] == retrained
    assert outcome(evolve.load("run")) == outcome(run_to("whole", 21))


def test_a_failed_first_generation_stops_the_run_until_it_is_mended():
    Path("broken").touch()
    message = cli("run", "c.yaml", "--out", "run", "--evaluations", 11, status=1).stderr
    assert "RuntimeError: it is broken" in message
    assert "err.txt" in message
    assert len(started()) == 6
    assert not Path("run/best_config.json").exists()
    Path("broken").unlink()
    cli("resume", "run")
    assert outcome(evolve.load("run")) == outcome(run_to("whole", 11))


def test_failing_generations_stop_the_run_and_can_be_retried():
    run_to("run", 6)
    Path("broken").touch()
    assert "--retry-failed" in cli("resume", "run", "--evaluations", 40, status=1).stderr
    Path("broken").unlink()
    cli("resume", "run", "--retry-failed")
    assert list(evolve.load("run").results.status) == ["ok"] * 40


def test_a_full_disk_is_not_held_against_the_individual():
    def objective(config):
        with Path("/dev/full" if Path("full").exists() else "scratch").open("w") as file:
            file.write("weights")
        return config["x"]

    Path("full").touch()
    with pytest.raises(OSError, match="No space") as raised:
        evolve.search(objective, "c.yaml", out="run", evaluations=4, progress=False)
    assert raised.value.errno == errno.ENOSPC
    assert not finished()
    Path("full").unlink()
    assert list(evolve.resume("run", progress=False).results.status) == ["ok"] * 4


def test_a_later_format_is_refused():
    run_to("run", 1)
    manifest = Path("run/run.json")
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "format": 99}))
    assert "Upgrade" in cli("resume", "run", status=2).stderr


def test_a_run_copied_with_its_code_runs_the_copy(tmp_path_factory):
    run_to("run", 2)
    copy = shutil.copytree(Path.cwd(), tmp_path_factory.mktemp("elsewhere") / "copy")
    (copy / "train.py").write_text("def train(config): return -7")
    assert evolve.resume(copy / "run", evaluations=3, accept_edits=True).best.score == -7


def closure_over(offset):
    calls = 0

    def objective(config):
        nonlocal calls
        calls += 1
        return np.sum(offset) + config["x"]

    return objective


@pytest.mark.parametrize(
    "make",
    [
        closure_over,
        lambda value: closure_over(np.full(3, value)),
        lambda value: closure_over(pd.Series([value])),
        lambda value: partial(lambda config, offset: offset, offset=value),
    ],
)
def test_an_objective_bound_to_other_values_is_not_mixed_in(make):
    options = {"out": "run", "workers": 0, "progress": False}
    first = make(1)
    for count, objective in enumerate([first, first, make(1)], 1):
        assert (
            len(evolve.search(objective, "c.yaml", evaluations=count, **options).results) == count
        )
    with pytest.raises(evolve.InputError, match=r"objective\.offset was"):
        evolve.search(make(2), "c.yaml", evaluations=4, **options)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text('{"form')])
@pytest.mark.parametrize("name", ["run.json", "population_0/model_1/config.json"])
def test_a_lost_manifest_or_config_is_named_and_restored(name, damage):
    run_to("run", 8)
    content = json.loads(Path("run", name).read_text())
    damage(Path("run", name))
    done = cli("resume", "run")
    assert name in done.stdout + done.stderr
    assert json.loads(Path("run", name).read_text()) == content
    assert len(started()) == 8


def test_a_deleted_population_is_made_again():
    whole = outcome(run_to("run", 21))
    shutil.rmtree("run/population_1")
    assert outcome(evolve.resume("run", progress=False)) == whole
    assert len(started()) == 21 + 5


def test_of_two_runs_started_at_once_one_is_refused():
    Path("hold").touch()
    both = [launch("--evaluations", 2) for _ in range(2)]
    wait_until(lambda: any(process.poll() is not None for process in both) and len(started()) == 2)
    for process in both:
        process.kill()
        process.communicate()
    assert sorted(process.returncode for process in both) == [-signal.SIGKILL, 2]


@pytest.mark.parametrize(
    "objective", [["--function", "fill.py:train"], ["--", "python", "fill.py"]]
)
def test_a_really_full_disk_stops_the_run_until_there_is_room(objective):
    Path("small").mkdir()
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=3m none small && eval "$0"']
    if not shutil.which("unshare") or subprocess.run([*mount, "true"], check=False).returncode:
        pytest.skip("needs user namespaces")
    Path("fill.py").write_text(FILLING)
    run = shlex.join(
        [*EVOLVE, "run", "c.yaml", "--out", "small/run", "--evaluations", "10", *objective]
    )
    script = f"head -c 2000000 /dev/zero > small/x; {run}; echo status $?; rm small/x; {run}"
    script += "; cp -r small/run ."
    done = subprocess.run([*mount, script], capture_output=True, text=True, check=True)
    assert "status 1" in done.stdout
    assert "Make room" in done.stderr
    assert "Traceback" not in done.stderr
    assert list(evolve.load("run").results.status) == ["ok"] * 10
