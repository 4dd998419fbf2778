import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from conftest import cli, wait_until

import evolve
from evolve.pool.slots import plan_slots
from evolve.settings import Settings


def search(objective, options, **settings):
    config = {"case": evolve.Choice(options)}
    return evolve.search(objective, config, direction="minimize", progress=False, **settings)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("visible", "settings", "expected"),
    [
        ("3,4,5", {}, ["3", "4", "5"]),
        ("3,4,5", {"gpus": "1,2"}, ["4", "5"]),
        ("3,4", {"gpus": "0,0"}, ["3", "3"]),
        ("3,4", {"per_gpu": 2}, ["3", "4", "3", "4"]),
        ("GPU-ab,MIG-cd", {}, ["GPU-ab", "MIG-cd"]),
        ("0,2,-1,1", {}, ["0", "2"]),
        ("3,4", {"gpus": "-1", "workers": 1}, [None]),
        ("-1", {"workers": 2}, [None, None]),
    ],
)
def test_slots_follow_the_visible_devices(monkeypatch, visible, settings, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [slot.gpu for slot in plan_slots(Settings(**settings))] == expected


def test_a_position_past_the_visible_devices_is_refused(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,4")
    with pytest.raises(evolve.InputError, match="3,4"):
        plan_slots(Settings(gpus="2"))


def report_surroundings(config, trial):
    # Wait for the other worker, so that both take part.
    Path(f"{os.getpid()}.pid").touch()
    while len(list(Path().glob("*.pid"))) < 2:
        time.sleep(0.01)
    return {
        "score": 0,
        "pid": os.getpid(),
        "sees": os.environ["CUDA_VISIBLE_DEVICES"],
        "device": trial.device,
        "threads": os.environ["OMP_NUM_THREADS"],
        "cores": str(sorted(os.sched_getaffinity(0))),
    }


def test_warm_workers_each_see_their_own_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,4,5")
    results = search(report_surroundings, range(24), gpus=[1, 2], population=6).results
    assert set(results["metrics.sees"]) == {"4", "5"}
    assert list(results.device) == list("gpu:" + results["metrics.sees"])
    assert set(results["metrics.device"]) == {"cuda"}
    assert results["metrics.pid"].nunique() == 2


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_cpu_workers_get_their_own_cores_and_no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    results = search(report_surroundings, range(6), gpus=-1, workers=2).results
    cores = sorted(os.sched_getaffinity(0))
    assert set(results["metrics.cores"]) == {str(cores[::2]), str(cores[1::2])}
    assert set(results["metrics.sees"]) == {""}
    assert set(results["metrics.threads"]) == {"1"}


def test_each_fault_costs_one_individual():
    def objective(config):
        case = config["case"]
        if case == "raise":
            raise ValueError("no good")
        if case in ("hang", "killed"):
            child = subprocess.Popen(["sleep", "600"], start_new_session=case == "hang")
            Path(f"{case}.pid").write_text(str(child.pid))
        actions = {
            "hang": lambda: time.sleep(600),
            "exit": lambda: sys.exit(3),
            "hard exit": lambda: os._exit(4),
            "segfault": lambda: os.kill(os.getpid(), signal.SIGSEGV),
            "killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
            "nan": lambda: float("nan"),
            "infinite": lambda: float("-inf"),
            "none": lambda: None,
            "text": lambda: "0.5",
            "metrics": lambda: {"a": 1, "b": 2},
        }
        return actions.get(case, lambda: 1.0)()

    causes = {
        "raise": "ValueError: no good",
        "hang": "time-out",
        "exit": "SystemExit: 3",
        "hard exit": "status 4",
        "segfault": "SIGSEGV",
        "killed": "SIGKILL",
        "nan": "NaN",
        "infinite": "infinity",
        "none": "None",
        "text": "text",
        "metrics": "set 'metric'",
    }
    run = search(objective, [*causes, "fine"], workers=2, timeout="3s")
    rows = run.results.set_index("params.case")
    for case, cause in causes.items():
        assert cause in rows.error[case]
        assert rows.status[case] == ("timeout" if case == "hang" else "failed")
    assert run.best.config == {"case": "fine"}
    assert "Traceback" in (run.folder / "population_0/model_0/err.txt").read_text()
    wait_until(lambda: all(is_gone(int(path.read_text())) for path in Path().glob("*.pid")))


def test_output_of_python_and_of_children_goes_to_the_individuals_logs():
    def objective(config):
        print("case", config["case"])
        os.write(2, b"\xff\xfe")
        subprocess.run(["echo", "child"], check=True)
        return 0

    run = search(objective, range(3), workers=1)
    for result in run.results.to_dict("records"):
        folder = run.folder / f"population_0/model_{result['model']}"
        assert (folder / "out.txt").read_text() == f"case {result['params.case']}\nchild\n"
        assert (folder / "err.txt").read_bytes() == b"\xff\xfe"


def test_an_objective_can_use_siblings_relative_paths_and_dataloader_workers():
    Path("code").mkdir()
    Path("number.txt").write_text("7")
    Path("code/sibling.py").write_text("ROWS = [1, 2]")
    Path("code/train.py").write_text(
        "from sibling import ROWS\nfrom torch.utils.data import DataLoader\n"
        "def train(config):\n"
        "    return sum(DataLoader(ROWS, num_workers=1)) + int(open('number.txt').read())\n"
    )
    Path("code/c.yaml").write_text(
        "evolve: {function: 'train.py:train', direction: minimize}\nx: {evolve_bool: true}"
    )
    cli("run", "code/c.yaml", "--out", "run", "--workers", 1)
    assert list(evolve.load("run").results.score) == [10, 10]


@pytest.mark.parametrize(("objective", "works"), [("train", True), ("'script.py:train'", False)])
def test_a_script_needs_no_main_guard_unless_it_imports_itself(objective, works):
    Path("script.py").write_text(
        "import evolve\ndef train(config): return config['x']\n"
        f"evolve.search({objective}, {{'x': evolve.Bool()}}, direction='minimize', workers=2)\n"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=60)
    assert (done.returncode == 0) == works
    assert ("exhausted" if works else "__main__") in done.stderr
