import io
import os
import sys
import time
import types
from pathlib import Path

import pynvml
import pytest
from conftest import choose, outcome, search

import evolve
from evolve.pool import allowance
from evolve.pool.slots import plan_slots
from evolve.settings import Settings


@pytest.mark.parametrize(
    ("visible", "settings", "expected"),
    [
        ("3,4,5", {}, ["3", "4", "5"]),
        ("3,4,5", {"gpus": "1,2"}, ["4", "5"]),
        ("3,4", {"gpus": "0,0"}, ["3", "3"]),
        ("3,4", {"per_gpu": 2}, ["3", "4", "3", "4"]),
        ("3,4,5,6,7", {"gpus_per_job": 2}, ["3,4", "5,6"]),
        ("3,4", {"gpus_per_job": 2, "per_gpu": 2}, ["3,4", "3,4"]),
        ("", {"gpus_per_job": 2, "workers": 1}, [None]),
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
    results = choose(report_surroundings, range(24), gpus=[1, 2], population=6).results
    assert set(results["metrics.sees"]) == {"4", "5"}
    assert list(results.device) == list("gpu:" + results["metrics.sees"])
    assert set(results["metrics.device"]) == {"cuda"}
    assert results["metrics.pid"].nunique() == 2


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_cpu_workers_get_their_own_cores_and_no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    results = choose(report_surroundings, range(6), gpus=-1, workers=2).results
    cores = sorted(os.sched_getaffinity(0))
    assert set(results["metrics.cores"]) == {str(cores[::2]), str(cores[1::2])}
    assert set(results["metrics.sees"]) == {""}
    assert set(results["metrics.threads"]) == {"1"}


@pytest.mark.parametrize(("gpus", "size"), [(None, 3), ("0,0", 2)])
def test_gpus_that_form_no_group_are_refused(monkeypatch, gpus, size):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,4")
    with pytest.raises(evolve.InputError, match=f"gpus_per_job is {size}"):
        plan_slots(Settings(gpus=gpus, gpus_per_job=size))


def test_a_job_sees_all_gpus_of_its_slot_and_the_slots_are_printed(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,4,5,6,7")
    log = io.StringIO()
    run = choose(report_surroundings, range(6), gpus_per_job=2, progress=log)
    assert set(run.results["metrics.sees"]) == {"3,4", "5,6"}
    assert "slot 0: gpu:3,4; slot 1: gpu:5,6" in log.getvalue()
    assert "No slot is on gpu:7" in log.getvalue()
    for result in run.records.values():
        assert result.device == ["gpu:3,4", "gpu:5,6"][result.slot]
        assert result.finished - result.started == pytest.approx(result.seconds, abs=1e-3)


def test_without_the_variable_every_gpu_of_the_driver_is_used(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    driver = {"nvmlInit": str, "nvmlShutdown": str, "nvmlDeviceGetCount": lambda: 2}
    driver |= {"nvmlDeviceGetHandleByIndex": int, "nvmlDeviceGetUUID": "GPU-{}".format}
    for name, function in driver.items():
        monkeypatch.setattr(pynvml, name, function)
    assert [slot.gpu for slot in plan_slots(Settings())] == ["GPU-0", "GPU-1"]


def test_workers_inherit_nothing_that_the_caller_has_loaded(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda_context", types.ModuleType("cuda_context"))
    assert choose(lambda config: int("cuda_context" in sys.modules), [1]).best.score == 0


def test_a_run_that_chose_gpus_resumes_where_there_are_none(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,4")
    run = choose(lambda config: 0, range(4), gpus=1, evaluations=2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    results = evolve.resume(run, evaluations=4, progress=False).results
    assert list(results.device) == ["gpu:4", "gpu:4", "cpu", "cpu"]


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step", {"job/cpu.max": "100000 100000", "job/step/cpu.max": "max 100000"}),
        (
            "2:cpu:/job",
            {"cpu/job/cpu.cfs_quota_us": "50000", "cpu/job/cpu.cfs_period_us": "100000"},
        ),
        ("", {"SLURM_CPUS_PER_TASK": "1"}),
    ],
)
def test_workers_stay_within_the_allowed_cores(monkeypatch, control_groups, membership, files):
    control_groups(membership, files)
    if not membership:
        monkeypatch.setenv(*files.popitem())
    assert allowance.allowed_cores() == len(plan_slots(Settings())) == 1


def gpu():
    return os.environ["CUDA_VISIBLE_DEVICES"]


@pytest.mark.parametrize("way", ["raises", "crashes", "breaks later"])
def test_the_individuals_of_a_broken_gpu_run_elsewhere(monkeypatch, way):
    def objective(config, trial):
        # With nothing from this module, the workers that replace failed ones start quickly.
        device = os.environ["CUDA_VISIBLE_DEVICES"]
        if device == "4" and (way != "breaks later" or trial.generation):
            if way == "crashes":
                os._exit(1)
            raise RuntimeError("uncorrectable ECC error")
        time.sleep(0.3)
        return (config["x"] - 1) ** 2 + (config["y"] + 2) ** 2

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,4,5")
    log = io.StringIO()
    run = search(objective, workers=None, evaluations=44, progress=log)
    assert "gpu:4 is taken out of use" in log.getvalue()
    assert outcome(run) == outcome(search(evaluations=44))
    assert any(r.setbacks and r.setbacks[0].startswith("gpu:4: ") for r in run.records.values())


def test_a_gpu_on_which_the_objective_cannot_load_is_left_out(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,4")
    Path("f.py").write_text(
        "import os, time\nassert os.environ['CUDA_VISIBLE_DEVICES'] != '3', 'no device'\n"
        "time.sleep(1)\ndef f(config): return 0"
    )
    log = io.StringIO()
    assert set(choose("f.py:f", range(4), progress=log).results.device) == {"gpu:4"}
    assert "gpu:3 is taken out of use" in log.getvalue()


def test_failures_of_individuals_are_not_held_against_their_gpus(monkeypatch):
    def objective(config):
        return 1 / (config["case"] % 2)

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,4")
    log = io.StringIO()
    results = choose(objective, range(12), progress=log).results
    assert list(results.status == "failed") == list(results["params.case"] % 2 == 0)
    assert "out of use" not in log.getvalue()


def test_running_out_of_gpu_memory_earns_one_try_alone(monkeypatch):
    def objective(config):
        case = config["case"]
        with Path("starts").open("a") as log:
            print(case, file=log)
        Path(f"{os.getpid()}.pid").touch()
        while len(list(Path().glob("*.pid"))) < 2:
            time.sleep(0.01)
        time.sleep(0.2)
        others = {int(path.stem) for path in Path().glob("*.pid")} - {os.getpid()}
        is_crowded = any(Path(f"/proc/{pid}").exists() for pid in others)
        if case == "too large" or (case == "large" and is_crowded):
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return 0

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    run = choose(objective, ["large", "too large", "a", "b", "c"], gpus="0,0")
    assert list(run.results.query("status != 'ok'")["params.case"]) == ["too large"]
    starts = sorted(Path("starts").read_text().splitlines())
    assert starts == ["a", "b", "c", "large", "large", "too large", "too large"]


def test_an_error_on_a_gpu_does_not_spoil_the_next_job(monkeypatch):
    def objective(config):
        if config["case"] == 0:
            os.environ["POISONED"] = "1"
        assert "POISONED" not in os.environ, "device-side assert triggered"
        return 0

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    assert list(choose(objective, range(3)).results.status) == ["failed", "ok", "ok"]
