"""Measuring the workers' memory, and judging whether the machine has room for another job."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Collection
from contextlib import suppress

import psutil

from .allowance import Memory

SAMPLE_SECONDS = 0.1
# What is left for the rest of the machine: this much, or this share of a small one.
RESERVE_BYTES, RESERVE_SHARE = 2e9, 0.08
# A job is expected to need as much as the largest of so many before it.
RECENT_JOBS = 16
LARGE_PROCESS_BYTES = 50e6


def own_bytes(process: psutil.Process) -> int:
    """Without mapped files, which the system can drop at any time."""
    sizes = process.memory_info()
    return sizes.rss - getattr(sizes, "shared", 0)


def _bytes_together(processes: list[psutil.Process]) -> int:
    sizes = {}
    for process in processes:
        with suppress(psutil.Error):
            sizes[process] = own_bytes(process)
    large = [process for process, size in sizes.items() if size > LARGE_PROCESS_BYTES]
    # Forked processes share pages. Dividing those among them is slow, so do it only where it tells.
    for process in large if len(large) > 1 else []:
        with suppress(psutil.Error):
            sizes[process] = min(
                sizes[process], getattr(process.memory_full_info(), "pss", sizes[process])
            )
    return sum(sizes.values())


def tree_bytes(roots: Collection[int]) -> dict[int, int]:
    """The memory of all that descends from each root, from one pass over the processes."""
    children: dict[int, list[psutil.Process]] = defaultdict(list)
    for process in psutil.process_iter(["ppid"]):
        children[process.info["ppid"]].append(process)
    sizes = {}
    for root in roots:
        tree = children.pop(root, [])
        for process in tree:
            tree += children.pop(process.pid, [])
        sizes[root] = _bytes_together(tree)
    return sizes


class MemoryWatch:
    """Knows workers by the process id of their keeper."""

    def __init__(self, limit: float, is_lax: bool = False) -> None:
        self.limit, self._pause = limit, SAMPLE_SECONDS * (50 if is_lax else 1)
        self.used: dict[int, int] = {}
        self._machine = Memory()
        self._reserve = min(RESERVE_BYTES, RESERVE_SHARE * self._machine.total)
        self._free = self._machine.free()
        self._peaks: dict[int, int] = {}
        self._recent: deque[int] = deque(maxlen=RECENT_JOBS)
        self._due = 0.0

    def sample(self, workers: Collection[int], longest_job: float) -> bool:
        """Measure again if it is time to, and say whether it was. Brief jobs can take little."""
        delay = 0 if longest_job > SAMPLE_SECONDS / 2 else 10 * SAMPLE_SECONDS
        if (started := time.monotonic()) < self._due + delay:
            return False
        self.used, self._free = tree_bytes(workers), self._machine.free()
        self._peaks = {pid: max(size, self._peaks.get(pid, 0)) for pid, size in self.used.items()}
        self._due = started + max(self._pause, 20 * (time.monotonic() - started))
        return True

    def learn_from(self, worker: int) -> None:
        """Its job has ended, and others may need as much."""
        self._recent.append(self._peaks.pop(worker, 0))

    def has_room(self, busy: Collection[int], newcomer: int | None) -> bool:
        """Whether one more job fits, if it and the running ones grow as large as others did."""
        expected: float = max([*self._recent, *self._peaks.values()], default=0)
        if not self._recent and self.limit < self._machine.total:
            expected = self.limit
        growth = sum(max(0, expected - self.used.get(pid or 0, 0)) for pid in [*busy, newcomer])
        return not busy or growth + self._reserve <= self._free

    def crowding(self) -> list[int]:
        """The workers that hold much memory, if there are several and it is running out."""
        least = self._reserve / 4 if self._free < self._reserve / 2 else math.inf
        large = [pid for pid, size in self.used.items() if size > least]
        return large if len(large) > 1 else []
