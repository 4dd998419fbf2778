import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from hypothesis import settings

import evolve

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]
EVOLVE = [sys.executable, "-m", "evolve"]
PLANE = {"x": evolve.Range(-5, 5, default=4), "y": evolve.Range(-5, 5, default=4)}


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture
def real_data():
    folder = Path(os.environ.get("EVOLVE_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set EVOLVE_DATA to the folder of real data")
    return folder


def bowl(config):
    return (config["x"] - 1) ** 2 + (config["y"] + 2) ** 2


def search(objective=bowl, config=PLANE, **options):
    defaults = {"direction": "minimize", "workers": 0, "progress": False}
    return evolve.search(objective, config, **defaults | options)


def cli(*arguments, status=0):
    """Run the command line, and check its exit status and that it shows no traceback."""
    done = subprocess.run(
        [*EVOLVE, *map(str, arguments)], capture_output=True, text=True, timeout=240
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def choose(objective, options, **settings):
    """A search on real workers that trains each of `options` once, as config["case"]."""
    defaults = {"direction": "minimize", "progress": False}
    return evolve.search(objective, {"case": evolve.Choice(options)}, **defaults | settings)


def outcome(run):
    """What must be the same however a run was scheduled."""
    return run.results.drop(columns=["seconds", "device"]).to_csv(), run.ensemble


@pytest.fixture
def control_groups(monkeypatch, tmp_path):
    """Stands in for /sys/fs/cgroup."""

    def write(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (path := tmp_path / "cgroup" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    monkeypatch.setattr("evolve.pool.allowance.CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr("evolve.pool.allowance.MEMBERSHIP", tmp_path / "cgroup/membership")
    return write
