"""What a slot asks of the cluster, and how many such slots its nodes can hold."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ...errors import InputError
from ...settings import Settings

Resources = Mapping[str, float]
# Ray counts resources in these parts of one.
PARTS = 10_000


def _rounded_down(amount: float) -> float:
    return math.floor(amount) if amount >= 1 else math.floor(amount * PARTS) / PARTS


@dataclass(frozen=True)
class Demand:
    """`fixed_count` slots are asked for even if they do not fit, so that an autoscaler can act."""

    cpus: float
    gpus: float
    memory: float
    fixed_count: int | None
    most: int

    @classmethod
    def of(cls, settings: Settings, nodes: list[Resources]) -> "Demand":
        cpus, gpus, count = float(settings.threads), 0.0, settings.workers
        with_gpus = [node for node in nodes if node.get("GPU", 0) >= settings.gpus_per_job]
        any_gpu = any(node.get("GPU") for node in nodes)
        if settings.gpus != "-1" and (any_gpu or settings.gpus):
            if settings.gpus_per_job > 1 and settings.per_gpu > 1:
                raise InputError(
                    "Ray shares single GPUs, but not groups. Drop per_gpu or gpus_per_job."
                )
            gpus, nodes = _rounded_down(settings.gpus_per_job / settings.per_gpu), with_gpus
            # As on one machine, a lack of cores leaves no GPU unused.
            shares = (node.get("CPU", 0) / cls._gpu_slots(node, gpus) for node in with_gpus)
            cpus = _rounded_down(min([cpus, *filter(None, shares)]))
            if settings.gpus:
                listed = len(settings.gpus.split(",")) // settings.gpus_per_job
                count = count or max(1, listed) * settings.per_gpu
        memory = settings.memory if settings.memory and settings.memory < math.inf else 0
        memory = min(memory, max((node.get("memory", 0) for node in nodes), default=memory))
        return cls(cpus, gpus, int(memory), count, settings.most_jobs)

    @staticmethod
    def _gpu_slots(node: Resources, gpus: float) -> int:
        count = node.get("GPU", 0)
        return int(count // gpus if gpus >= 1 else count * (PARTS // round(gpus * PARTS)))

    def room_on(self, node: Resources) -> int:
        counts = [round(node.get("CPU", 0) * PARTS) // max(1, round(self.cpus * PARTS))]
        if self.gpus:
            counts.append(self._gpu_slots(node, self.gpus))
        if self.memory:
            counts.append(int(node.get("memory", 0) // self.memory))
        return min(counts)

    def count(self, nodes: Iterable[Resources]) -> int:
        return self.fixed_count or max(1, min(self.most, sum(map(self.room_on, nodes))))

    def __str__(self) -> str:
        return f"{self.cpus:g} CPU" + (f" and {self.gpus:g} GPU" if self.gpus else "")
