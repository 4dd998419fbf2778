"""Telling, inside a worker, when its jobs have left so much behind that it should be replaced."""

import gc
import resource
import sys
from contextlib import suppress
from typing import NamedTuple

import psutil

from .family import descendants
from .memory import own_bytes

# What a worker may gain after its first job, which loads the data that later ones share.
SPARE_BYTES, SPARE_SHARE, SPARE_HANDLES = 200e6, 0.25, 100
# joblib and multiprocessing keep these for their next call.
_POOL_HELPERS = ("popen_loky", "resource_tracker", "multiprocessing.forkserver import")


class Footprint(NamedTuple):
    memory: int
    gpu_memory: int
    handles: int

    def outgrew(self, first: "Footprint") -> bool:
        return self.handles > first.handles + SPARE_HANDLES or any(
            now > then + max(SPARE_BYTES, SPARE_SHARE * then)
            for now, then in zip(self[:2], first[:2], strict=True)
        )


def _gpu_bytes() -> int:
    """What torch holds on the GPU, once it has given back the cache that others may need."""
    cuda = sys.modules.get("torch.cuda")
    if not cuda or not cuda.is_initialized():
        return 0
    with suppress(RuntimeError):  # after a device fault, which ends this worker anyway
        cuda.empty_cache()
    return cuda.memory_allocated()


def _is_stray(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        words = " ".join(process.cmdline())
        return bool(words) and not any(helper in words for helper in _POOL_HELPERS)
    return False


class LeakCheck:
    """Made once the objective is loaded: processes that its import started may stay."""

    def __init__(self) -> None:
        self._process, self._residents = psutil.Process(), set(descendants())
        self._first: Footprint | None = None
        self._loaded_bytes = own_bytes(self._process)
        self._most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0] / 2
        # What the jobs so far have added to the worker's memory.
        self.gained_bytes = 0

    def is_spent(self) -> bool:
        children = set(descendants()) - self._residents
        if any(map(_is_stray, children)):
            return True
        if not self._has_grown(len(children)):
            return False
        gc.collect()
        return self._has_grown(len(children))

    def _has_grown(self, children: int) -> bool:
        files = self._process.num_fds()
        handles = files + self._process.num_threads() + children
        now = Footprint(own_bytes(self._process), _gpu_bytes(), handles)
        self._first = self._first or now
        self.gained_bytes = now.memory - self._loaded_bytes
        return now.outgrew(self._first) or 0 < self._most_files < files
