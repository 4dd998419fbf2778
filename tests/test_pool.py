import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import EVOLVE, choose, cli, is_gone, wait_until

import evolve
from evolve.limits import DefaultTimeout


def test_each_fault_costs_one_individual():
    def objective(config):
        case = config["case"]
        if case == "raise":
            raise ValueError("no good")
        if case in ("hang", "killed"):
            child = subprocess.Popen(["sleep", "600"], start_new_session=True)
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
    run = choose(objective, [*causes, "fine"], workers=2, timeout="3s")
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

    run = choose(objective, range(3), workers=1)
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


def test_a_hang_in_c_code_is_ended_and_its_place_logged():
    def stuck_here(config):
        return config["case"] or re.match(r"(a+)+b", "a" * 99)  # it holds the GIL

    run = choose(stuck_here, range(3), workers=1, timeout="1s")
    assert list(run.results.status) == ["timeout", "ok", "ok"]
    assert "in stuck_here" in (run.folder / "population_0/model_0/err.txt").read_text()


def test_the_default_time_out_follows_the_slowest_of_a_whole_generation(monkeypatch):
    def objective(config):
        time.sleep({0: 0, 1: 0.6, 2: 600}[config["case"]])
        return 0

    for name, value in {"LEAST": 0.2, "FACTOR": 3}.items():
        monkeypatch.setattr(DefaultTimeout, name, value)
    run = choose(objective, range(3), workers=1, strategy="grid", population=2)
    _, slow, hung = run.records.values()
    assert list(run.results.status) == ["ok", "ok", "timeout"]
    assert hung.seconds > 3 * slow.seconds
    assert "--timeout" in hung.error


def test_children_do_not_outlive_their_individual():
    def objective(config):
        others = [int(path.read_text()) for path in Path().glob("*.pid")]
        # The shell ends at once, and leaves an orphan in a session of its own.
        script = f"sleep 600 & echo $! > {config['case']}.pid"
        subprocess.run(script, shell=True, check=True, start_new_session=True)
        return sum(Path(f"/proc/{pid}").exists() for pid in others)

    assert list(choose(objective, range(3), workers=1).results.score) == [0, 0, 0]
    assert all(is_gone(int(path.read_text())) for path in Path().glob("*.pid"))


def test_children_in_other_sessions_die_with_a_killed_run():
    Path("c.yaml").write_text("x: {evolve_bool: true}")
    script = "setsid sleep 600 & echo $! > new; mv new child.pid; wait"
    arguments = ["run", "c.yaml", "--direction", "minimize", "--workers", "1", "--", "sh", "-c"]
    process = subprocess.Popen([*EVOLVE, *arguments, script])
    wait_until(Path("child.pid").exists)
    process.kill()
    process.wait()
    wait_until(lambda: is_gone(int(Path("child.pid").read_text())))


def test_a_worker_stays_warm_beside_the_helpers_of_joblib():
    def objective(config):
        import joblib

        joblib.Parallel(n_jobs=2)(joblib.delayed(abs)(x) for x in range(2))
        return os.getpid()

    assert choose(objective, range(3), workers=1).results.score.nunique() == 1


def test_a_class_from_a_notebook_works_with_several_workers():
    cell = {"__name__": "__main__"}
    exec("class Model:\n  def __call__(self, config): return config['case'] * FACTOR", cell)
    cell["FACTOR"] = 2
    assert set(choose(cell["Model"](), range(4), workers=2).results.score) == {0, 2, 4, 6}


def test_text_that_is_not_utf8_breaks_neither_the_log_nor_the_table():
    def objective(config):
        print(name := os.fsdecode(b"\xff"))
        if config["case"]:
            raise ValueError(f"{name} \x1b[2J")
        return {"score": 0, "file": name}

    run = choose(objective, range(2), workers=1)
    assert list(run.results.status) == ["ok", "failed"]
    assert r"ValueError: \udcff \x1b[2J" in (run.folder / "results.csv").read_text()


def test_a_draw_on_import_is_the_same_in_every_worker():
    Path("f.py").write_text(
        "import time, numpy\nSPLIT = numpy.random.rand()\n"
        "def f(config): return time.sleep(0.2) or SPLIT"
    )
    first, second = (choose("f.py:f", range(2), workers=2).results.score for _ in range(2))
    assert len({*first, *second}) == 1
