import io
import itertools
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from conftest import choose

from evolve.pool.allowance import Memory
from evolve.pool.memory import tree_bytes

MB = 10**6


def test_the_limit_covers_the_whole_process_tree():
    def objective(config):
        hog = f"import time; x = b'x' * {config['case'] * MB}; time.sleep(1.5)"
        children = [subprocess.Popen([sys.executable, "-c", hog]) for _ in range(3)]
        return sum(child.wait() for child in children)

    results = choose(objective, [150, 10], workers=1, memory="350MB").results
    assert list(results.status) == ["failed", "ok"]
    assert "memory limit of 350MB" in results.error[0]


def test_memory_that_forked_children_share_counts_once():
    def objective(config):
        data = b"x" * (150 * MB)
        for _ in range(4):
            if not os.fork():
                time.sleep(1)
                os._exit(0)
        return sum(os.wait()[1] for _ in range(4)) + len(data)

    assert list(choose(objective, [0], memory="350MB").results.status) == ["ok"]


def test_an_individual_is_not_blamed_for_what_earlier_ones_left():
    def objective(config):
        vars(sys).setdefault("kept", []).append(b"x" * (200 * MB))
        time.sleep(0.7)
        return 0

    run = choose(objective, range(2), workers=1, memory="350MB")
    assert list(run.results.status) == ["ok", "ok"]
    assert "memory limit" in run.records["population_0/model_1"].setbacks[0]


@pytest.mark.parametrize(("leak", "most"), [("memory", 350 * MB), ("threads", 150), ("files", 150)])
def test_leaks_do_not_add_up(leak, most):
    def objective(config):
        kept, process = vars(sys).setdefault("kept", []), psutil.Process()
        if leak == "memory":
            kept.append(b"x" * (20 * MB))
            return process.memory_info().rss
        for _ in range(10):
            if leak == "files":
                kept.append(os.open(os.devnull, os.O_RDONLY))
            else:
                threading.Thread(target=threading.Event().wait).start()
        return process.num_fds() + process.num_threads()

    results = choose(objective, range(40), workers=1, strategy="grid").results
    assert set(results.status) == {"ok"}
    assert results.score.max() < most


@pytest.mark.parametrize(
    ("membership", "names", "prefix"),
    [
        ("0::/job/step", ["job/memory.max", "job/memory.current", "job/memory.stat"], ""),
        (
            "4:memory:/job",
            [f"memory/job/memory.{name}" for name in ("limit_in_bytes", "usage_in_bytes", "stat")],
            "total_",
        ),
    ],
)
def test_a_containers_limit_counts_and_its_file_cache_is_free(
    control_groups, membership, names, prefix
):
    stat = f"anon 5\n{prefix}inactive_file 200\n{prefix}active_file 30\n"
    control_groups(membership, dict(zip(names, ["1000\n", "900\n", stat], strict=True)))
    assert (Memory().total, Memory().free()) == (1000, 330)


def test_jobs_wait_or_give_way_when_the_machine_is_short_of_memory(monkeypatch):
    """The machine's size is made up; what the jobs take of it is real."""

    def free(self):
        keepers = psutil.Process().children()
        return 700 * MB - sum(tree_bytes([keeper.pid for keeper in keepers]).values())

    def objective(config):
        """The first two meet, and each holds its memory until it is alone, however slow all is."""
        (own := Path(f"job_{os.getpid()}")).write_text("running")
        while len(jobs := list(Path().glob("job_*"))) < 2:
            time.sleep(0.01)
        data = b"x" * (300 * MB)
        while any(j != own and j.read_text() and psutil.pid_exists(int(j.name[4:])) for j in jobs):
            time.sleep(0.01)
        time.sleep(1.5)
        own.write_text("")
        return len(data)

    monkeypatch.setattr("evolve.pool.memory.RESERVE_BYTES", 200 * MB)
    monkeypatch.setattr(Memory, "free", free)
    log = io.StringIO()
    run = choose(objective, range(3), workers=2, progress=log)
    results = sorted(run.records.values(), key=lambda result: result.started)
    assert [result.status for result in results] == ["ok"] * 3
    assert all(a.finished <= b.started for a, b in itertools.pairwise(results))
    assert [s for r in results for s in r.setbacks] == ["cpu: the machine ran short of memory"]
    assert "memory is too short" in log.getvalue()
