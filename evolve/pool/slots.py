"""Which device and cores each worker gets."""

import itertools
import os
from collections import defaultdict
from dataclasses import dataclass

from ..errors import InputError
from ..settings import Settings
from .allowance import allowed_cores

THREAD_VARIABLES = [
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
]


@dataclass(frozen=True)
class Slot:
    """`gpu` has entries of CUDA_VISIBLE_DEVICES, verbatim. No `cores` means not pinned.

    `node` names its machine in a cluster.
    """

    index: int
    gpu: str | None
    threads: int
    cores: tuple[int, ...] = ()
    node: str | None = None

    @property
    def device(self) -> str:
        name = "cpu" if self.gpu is None else f"gpu:{self.gpu}"
        return f"{self.node}/{name}" if self.node else name

    def environment(self) -> dict[str, str]:
        threads = dict.fromkeys(THREAD_VARIABLES, str(self.threads))
        # With a random hash seed, the order of a set would differ from worker to worker.
        return {
            "PYTHONHASHSEED": "0",
            **os.environ,
            **threads,
            "CUDA_VISIBLE_DEVICES": self.gpu or "",
        }


def _driver_gpus() -> list[str]:
    import pynvml

    try:
        pynvml.nvmlInit()
        try:
            handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
            # UUIDs, because the driver and CUDA may number the devices differently.
            return [pynvml.nvmlDeviceGetUUID(handle) for handle in handles]
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError:
        return []


def visible_gpus() -> list[str]:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return _driver_gpus()
    # Like CUDA, stop at the first entry that cannot be a device.
    entries = (entry.strip() for entry in listed.split(","))
    return list(
        itertools.takewhile(lambda e: e[:1].isdigit() or e[:4] in ("GPU-", "MIG-"), entries)
    )


def _chosen_gpus(ordinals: str | None) -> list[str]:
    if ordinals == "-1":
        return []
    visible = visible_gpus()
    if ordinals is None:
        return visible
    positions = [int(position) for position in ordinals.split(",")]
    if max(positions) >= len(visible):
        raise InputError(
            f"gpus is {ordinals}, but the visible GPUs are: {','.join(visible) or 'none'}. "
            "Give positions in that list, counted from 0, or --gpus -1 for the CPU."
        )
    return [visible[position] for position in positions]


def _teams(gpus: list[str], size: int) -> list[str]:
    """The GPUs of each job. They may be shared with other jobs, but only as a whole."""
    if size == 1 or not gpus:
        return gpus
    teams = list(zip(*[iter(gpus)] * size, strict=False))
    members = [gpu for team in set(teams) for gpu in team]
    if not teams or len(set(members)) < len(members):
        raise InputError(
            f"gpus_per_job is {size}, but the GPUs {','.join(gpus)} do not form such groups. "
            "Lower it, or list each GPU once in --gpus and share the groups with --per-gpu."
        )
    return [",".join(team) for team in teams]


def plan_slots(settings: Settings) -> list[Slot]:
    gpus = _teams(_chosen_gpus(settings.gpus), settings.gpus_per_job) * settings.per_gpu
    if settings.workers == 0:
        visible = visible_gpus()
        if gpus and gpus[0] != ",".join(visible[: settings.gpus_per_job]):
            raise InputError(
                f"gpus is {settings.gpus}, but with workers 0 the calling process trains on its "
                "first visible GPU. Use a worker, or set CUDA_VISIBLE_DEVICES."
            )
        return [Slot(0, gpus[0] if gpus else None, settings.threads)]
    count = settings.workers or len(gpus) or max(1, allowed_cores() // settings.threads)
    if settings.workers is None:
        count = min(count, settings.most_jobs)
    allowed = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    # Sharing out all cores, not just as many as are needed, lets two runs avoid each other.
    pinned = not gpus and count * settings.threads <= len(allowed)
    return [
        Slot(
            index,
            gpus[index % len(gpus)] if gpus else None,
            settings.threads,
            tuple(allowed[index::count]) if pinned else (),
        )
        for index in range(count)
    ]


def describe_slots(slots: list[Slot], settings: Settings) -> list[str]:
    """The slots, and then whatever about them the user may not have meant."""
    by_device: dict[str, list[str]] = defaultdict(list)
    for slot in slots:
        by_device[slot.device].append(str(slot.index))
    lines = [f"{len(slots)} on {', '.join(by_device)}, with {settings.threads} thread(s) each"]
    if len(by_device) > 1:
        lines.append("; ".join(f"slot {', '.join(s)}: {name}" for name, s in by_device.items()))
    used = {gpu for slot in slots for gpu in (slot.gpu or "").split(",")}
    if unused := [gpu for gpu in _chosen_gpus(settings.gpus) if gpu not in used]:
        lines.append(f"No slot is on gpu:{','.join(unused)}.")
    if (threads := len(slots) * settings.threads) > (cores := allowed_cores()):
        lines.append(f"These {threads} threads share the {cores} core(s) that are allowed here.")
    return lines
