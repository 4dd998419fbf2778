import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch
from hypothesis import settings
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import evolve
from evolve_models import devices

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]
EVOLVE = [sys.executable, "-m", "evolve"]
VISIBLE_GPUS = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
# In this process, and without the second or so that a report takes.
QUIET = {"workers": 0, "progress": False, "report": False}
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
    return evolve.search(objective, config, **{"direction": "minimize", **QUIET} | options)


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
    defaults = {"direction": "minimize", "progress": False, "report": False}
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


class Recording(TorchDispatchMode):
    """Like a CUDA graph: it repeats the kernel calls on the same memory, and no Python code."""

    def __init__(self, compute):
        super().__init__()
        self.calls = []
        with self:
            compute()

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        assert kernel != torch.ops.aten._local_scalar_dense.default, "a graph cannot read a value"
        self.calls.append((kernel, args, kwargs or {}, result := kernel(*args, **kwargs or {})))
        return result

    @torch.no_grad()
    def __call__(self):
        for kernel, args, kwargs, result in self.calls:
            for old, new in zip(*map(tree_leaves, (result, kernel(*args, **kwargs))), strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.data.copy_(new)


# Asked at collection, before a fixture hides the GPUs.
ON_GPU = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
)


@pytest.fixture(params=["cpu", "as on a gpu", ON_GPU])
def device(request, monkeypatch, capsys):
    """The second runs the GPU's kernel calls on the CPU."""
    if request.param == "as on a gpu":
        monkeypatch.setattr(devices, "is_gpu", lambda device: True)
        monkeypatch.setattr(devices, "_capture", Recording)
    if request.param == "cuda":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", VISIBLE_GPUS)
    torch.set_num_threads(1)
    yield torch.device("cuda" if request.param == "cuda" else "cpu")
    assert "without a CUDA graph" not in capsys.readouterr().err
