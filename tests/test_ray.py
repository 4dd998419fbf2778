"""Runs on a real Ray cluster. Whatever connects to it goes through `launch`, into its namespace."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from conftest import EVOLVE, is_gone, outcome, search, wait_until
from ray_cluster import Sandbox, can_unshare

import evolve
from evolve.pool.cluster.demand import Demand
from evolve.pool.cluster.parcel import Parcel
from evolve.settings import Settings

CONFIG = """
evolve: {function: train.py:train, direction: minimize, population: 4}
x: {evolve_range: [-5, 5]}
"""
# While the file `hold` exists, the second generation's trainings leave a mark and wait.
TRAIN = """
import os, subprocess, time
from pathlib import Path
from sibling import loss

def train(config, trial):
    shared, node = trial.folder.parents[2], os.environ.get("NODE")
    if trial.generation == 1 and (shared / "hold").exists():
        child = subprocess.Popen(["sleep", "600"])
        (shared / f"held_{node}_{os.getpid()}_{child.pid}").touch()
        while (shared / "hold").exists():
            time.sleep(0.02)
        child.kill(), child.wait()
    (shared / f"used_{node}").touch()
    bonus = 1 + int((trial.parent / "age").read_text()) if trial.parent else 0
    (trial.weights / "age").write_text(str(bonus))
    for step in range(1, 11):
        trial.report(step, score := loss(config["x"]) + 1 / step - bonus)
        if trial.should_stop(10):
            break
    trial.save_predictions([0, 1], mean=[score, trial.seed % 3])
    return score
"""


@pytest.fixture(scope="module")
def cluster():
    """A head that trains nothing, and the node `a` with one CPU and one GPU."""
    if not can_unshare():
        pytest.skip("no network namespace can be made here")
    # Not under pytest's folder, whose path is too long for Ray's sockets.
    with tempfile.TemporaryDirectory(dir="/tmp") as root, closing(Sandbox(Path(root))) as sandbox:
        sandbox.address = sandbox.ask("add", name="head", num_cpus=0)
        sandbox.ask("add", name="a", num_cpus=1, num_gpus=1)
        yield sandbox


@pytest.fixture
def shared(cluster, monkeypatch):
    """A folder that the nodes see. The test's own, with the code, is one that they do not."""
    monkeypatch.chdir(tempfile.mkdtemp(dir=cluster.private))
    Path("c.yaml").write_text(CONFIG)
    Path("train.py").write_text(TRAIN)
    Path("sibling.py").write_text("def loss(x): return (x - 1) ** 2")
    return Path(tempfile.mkdtemp(dir=cluster.shared))


@pytest.fixture
def launch(cluster):
    started = []

    def start(*arguments, program=EVOLVE):
        command = cluster.command(*program, *arguments)
        with Path("log").open("w") as log:
            started.append(
                subprocess.Popen(command, env=cluster.environment, stdout=log, stderr=log)
            )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def ended(process, status=0):
    process.wait(180)
    log = Path("log").read_text()
    assert process.returncode == status, log
    assert "Traceback" not in log
    return log


def held(shared, node):
    """The worker that waits on `node`, and its child."""
    wait_until(lambda: any(shared.glob(f"held_{node}_*")), 120)
    return [int(pid) for pid in next(shared.glob(f"held_{node}_*")).name.split("_")[2:]]


def on_one_machine(**settings):
    return evolve.run_config("c.yaml", workers=1, progress=False, out="a/b/local", **settings)


def test_nodes_die_and_join_and_the_results_are_those_of_one_machine(cluster, shared, launch):
    cluster.ask("add", name="doomed", num_cpus=1)
    (shared / "hold").touch()
    flags = ["--overlap", "--evaluations", 40, "--gpus", -1, "--out", shared / "run"]
    process = launch("run", "c.yaml", "--ray", cluster.address, *flags)
    orphans = held(shared, "doomed")
    held(shared, "a")
    wait_until(
        lambda: [s["doing"] for s in evolve.status(shared / "run")["slots"]] == ["training"] * 2
    )
    cluster.ask("remove", name="doomed")
    wait_until(lambda: all(map(is_gone, orphans)))
    cluster.ask("add", name="late", num_cpus=1)
    held(shared, "late")
    cluster.ask("hide", path=str(shared))
    cluster.ask("add", name="unshared", num_cpus=1)
    wait_until(lambda: "is left out, because it does not share" in Path("log").read_text())
    (shared / "hold").unlink()
    log = ended(process)
    for name in ("late", "unshared"):
        cluster.ask("remove", name=name)
    assert "is gone" in log
    assert "has joined" in log
    run = evolve.load(shared / "run")
    assert outcome(run) == outcome(on_one_machine(overlap=True, evaluations=40))
    assert set(run.results.status) == {"ok", "stopped"}
    assert sum(len(result.setbacks) for result in run.records.values()) >= 1
    assert {"used_a", "used_late"} <= {path.name for path in shared.iterdir()}
    assert not [*shared.glob("used_unshared"), *shared.rglob(".evolve.probe*")]


def test_a_stopped_or_killed_run_takes_its_workers_along_and_resumes(cluster, shared, launch):
    (shared / "hold").touch()
    flags = ["--keep-weights", "--generations", 3, "--ray", "auto", "--out", shared / "run"]
    for number, status in [(signal.SIGTERM, 143), (signal.SIGKILL, -9)]:
        process = launch("run", "c.yaml", *flags)
        workers = held(shared, "a")
        process.send_signal(number)
        ended(process, status)
        wait_until(lambda workers=workers: all(map(is_gone, workers)))
        next(shared.glob("held_*")).unlink()
    (shared / "hold").unlink()
    ended(launch("resume", shared / "run"))
    run = evolve.load(shared / "run")
    assert outcome(run) == outcome(on_one_machine(keep_weights=True, generations=3))
    assert any(result.weights_from for result in run.records.values())
    more = evolve.resume(shared / "run", ray="off", generations=4, workers=1, progress=False)
    assert more.results.device.iloc[-1] == "cpu"


FAULTS = """
import os, signal, sys, time, psutil, evolve

def objective(config, trial):
    case, marks = config["case"], trial.folder.parents[2]
    is_again = (marks / case).exists()
    (marks / case).touch()
    if case in ("hangs", "hoards"):
        held = b"x" * (300_000_000 if case == "hoards" else 0)
        time.sleep(600)
    if case == "crashes":
        os.kill(os.getpid(), signal.SIGSEGV)
    if case == "crowded" and not is_again:
        raise RuntimeError("CUDA out of memory")
    if case == "loses its actor" and not is_again:
        psutil.Process().parents()[2].kill()  # past the keeper and its shield
        time.sleep(600)
    return {"score": 1, "sees": os.environ["CUDA_VISIBLE_DEVICES"]}

cases = evolve.Choice(["works", "hangs", "hoards", "crashes", "crowded", "loses its actor"])
options = {"direction": "minimize", "metric": "score", "timeout": 5, "memory": 2e8, "per_gpu": 2}
evolve.search(objective, {"case": cases}, ray=sys.argv[1], out=sys.argv[2], **options)
"""


def test_slots_share_a_gpu_and_a_fault_costs_one_individual(cluster, shared, launch):
    Path("script.py").write_text(FAULTS)
    log = ended(launch("script.py", cluster.address, shared / "run", program=[sys.executable]))
    assert "2 on 1 node(s)" in log
    assert "0.5 GPU" in log
    run = evolve.load(shared / "run")
    results = dict(zip(run.results["params.case"], run.records.values(), strict=True))
    assert results["hangs"].status == "timeout"
    assert "memory limit" in results["hoards"].error
    assert "SIGSEGV" in results["crashes"].error
    for case, setback in [("crowded", "out of memory"), ("loses its actor", "actor died")]:
        assert results[case].status == "ok"
        assert setback in results[case].setbacks[0]
    assert results["works"].metrics["sees"] == "4"
    assert results["works"].device.endswith("/gpu:4")


def test_storage_that_is_not_shared_is_found_at_the_start(cluster, shared, launch):
    run = ["run", "c.yaml", "--ray", cluster.address]
    assert f"does not share {Path.cwd()}" in ended(launch(*run), 2)
    Path("rows.csv").touch()
    Path("c.yaml").write_text(f"{CONFIG}data: rows.csv")
    assert f"does not see {Path.cwd()}/rows.csv" in ended(launch(*run, "--out", shared / "run"), 2)
    assert not [*shared.iterdir(), *Path().glob("runs"), *Path().glob(".evolve*")]


def test_an_address_where_no_cluster_answers_is_an_error(shared, launch):
    log = ended(launch("run", "c.yaml", "--ray", "127.0.0.1:1"), 2)
    assert "No Ray cluster answers at 127.0.0.1:1" in log


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(evolve.InputError, match=r"pip install 'evolve-hpo\[ray\]'"):
        search(ray="auto", workers=None)


@pytest.mark.parametrize("address", ["local", "head", "head:70000", "ray://head:10001", True])
def test_what_is_no_address_is_refused(address, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(evolve.InputError, match="never starts a cluster"):
        search(ray=address, workers=None)


@pytest.mark.parametrize(
    ("settings", "cpus", "gpus", "count"),
    [
        ({}, 1, 1, 5),
        ({"gpus": "-1", "threads": 4}, 4, 0, 6),
        ({"gpus": "-1", "population": 8}, 1, 0, 8),
        ({"gpus": "-1", "memory": 30e9}, 1, 0, 6),
        ({"per_gpu": 3}, 0.6666, 0.3333, 15),
        ({"gpus_per_job": 2, "threads": 8}, 8, 2, 2),
        ({"gpus": "0,1", "per_gpu": 2}, 1, 0.5, 4),
        ({"workers": 100}, 1, 1, 100),
    ],
)
def test_slots_fill_the_nodes(settings, cpus, gpus, count):
    nodes = [{"CPU": 16, "GPU": 4}, {"CPU": 2, "GPU": 1}, {"CPU": 8}]
    nodes = [node | {"memory": 64e9} for node in nodes]
    demand = Demand.of(Settings(**{"population": 50} | settings), nodes)
    assert (demand.cpus, demand.gpus, demand.count(nodes)) == (cpus, gpus, count)


def test_code_is_copied_only_where_it_differs_and_still_finds_its_data(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [])
    names = ["code/a/b.py", "code/go", "code/rows.csv", "code/.venv/c.py", "same/d.py"]
    for path in map(Path, [*names, "code/runs/old/run.json"]):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("first")
    Path("code/go").chmod(0o755)
    parcel = Parcel.of([code := tmp_path / "code", tmp_path / "same"])
    assert {path.name for path in parcel.files} == {"b.py", "go", "d.py"}
    assert parcel.unpack(tmp_path / "unused") == {}
    shutil.rmtree("code/a")
    moved = parcel.unpack(Path(tempfile.mkdtemp(dir=tmp_path)))
    assert (moved[code] / "a/b.py").read_text() == (moved[code] / "rows.csv").read_text() == "first"
    assert os.access(moved[code / "go"], os.X_OK)
    assert tmp_path / "same" not in moved
