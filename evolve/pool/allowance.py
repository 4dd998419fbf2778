"""The cores and the memory that this process may use, in a container or a Slurm job too."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# The limit, the use, and the prefix in memory.stat, under versions 2 and 1 of cgroups.
_MEMORY_FILES = [
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
]


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and of those above it, any of which may limit."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (CGROUPS / controllers / folder for folder in (group, *group.parents))


def allowed_cores() -> int:
    import joblib  # it knows the affinity, and the quota of the topmost group

    counts = [joblib.cpu_count()]
    with suppress(KeyError, ValueError):  # a cluster need not enforce it
        counts.append(int(os.environ["SLURM_CPUS_PER_TASK"]))
    for group in _groups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # absent, or "max"
                quota, period = map(int, " ".join((group / n).read_text() for n in names).split())
                counts.append(math.ceil(quota / period))
    return min(count for count in counts if count > 0)


class Memory:
    def __init__(self) -> None:
        machine = psutil.virtual_memory().total
        self._limits: list[tuple[int, Path, str]] = []
        for group in _groups("memory"):
            for limit_name, use_name, prefix in _MEMORY_FILES:
                with suppress(OSError, ValueError):
                    if (limit := int((group / limit_name).read_text())) < machine:
                        self._limits.append((limit, group / use_name, prefix))
        self.total = min([machine, *(limit for limit, _, _ in self._limits)])

    def free(self) -> int:
        """What can still be taken without swapping. Cached files count as free."""
        amounts = [psutil.virtual_memory().available]
        for limit, use, prefix in self._limits:
            with suppress(OSError, ValueError):
                lines = use.with_name("memory.stat").read_text().splitlines()
                stat = dict(line.split() for line in lines)
                cached = sum(int(stat.get(f"{prefix}{a}_file", 0)) for a in ("active", "inactive"))
                amounts.append(limit - int(use.read_text()) + cached)
        return min(amounts)
