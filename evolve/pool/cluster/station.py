"""The inside of an actor, which keeps one slot's worker on its node."""

import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import ray

from ...errors import InputError, silent
from ..family import SHUTDOWN_GRACE_SECONDS
from ..jobs import Activity, Handler, Outcome
from ..processes import ProcessPool
from ..slots import Slot
from .needs import Needs, unmet
from .parcel import Parcel

# How often a station that trains tells the coordinator how it is doing.
REPORT_SECONDS = 1.0


@dataclass(frozen=True)
class Assignment:
    """`handler` is given the paths that lie elsewhere on this node. Jobs run in `folder`."""

    handler: Callable[[Mapping[Path, Path]], Handler]
    folder: Path
    memory_limit: float
    parcel: Parcel
    needs: Needs


class Report(NamedTuple):
    """Neither part carries the job back. The outcome's `started` counts from now."""

    outcome: Outcome | None
    activity: Activity


class Station:
    def __init__(self) -> None:
        self._cleanup = ExitStack()

    def locate(self) -> tuple[str, str | None]:
        """Its node's id, and its GPUs as entries of that node's CUDA_VISIBLE_DEVICES."""
        gpus = ",".join(sorted(map(str, ray.get_gpu_ids())))
        return ray.get_runtime_context().get_node_id(), gpus or None

    def load(self, assignment: Assignment, slot: Slot, probe: Path, timeout: float) -> str | None:
        """What is wrong with this node, or None once the objective has loaded."""
        if problem := unmet(assignment.needs, probe):
            return problem
        root = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="evolve-"))
        parcel, moved = assignment.parcel, assignment.parcel.unpack(Path(root))
        # Ray has added the coordinator's folders, in which this node may have other code.
        theirs = [entry for entry in sys.path if Path(entry) not in parcel.folders]
        sys.path[:] = [*(str(moved.get(path, path)) for path in parcel.search_path), *theirs]
        self._pool = ProcessPool(
            [slot],
            assignment.handler(moved),
            moved.get(assignment.folder, assignment.folder),
            assignment.memory_limit,
            silent,
            in_actor=True,
        )
        self._cleanup.callback(self._pool.close)
        try:
            self._pool.start(timeout)
        except InputError as error:
            return f"cannot load the objective: {error}"
        return None

    def train(self, job: Any, timeout: float) -> Report | str:
        """Begin `job` or, with None, go on. Text says what has gone wrong with this node."""
        if job is not None:
            self._pool.submit(job)
        try:
            outcome = self._pool.next(time.monotonic() + REPORT_SECONDS, timeout)
        except InputError as error:
            return f"cannot load the objective: {error}"
        if outcome:
            if "SIGKILL" in (outcome.error or ""):  # if the node is going down, go with it
                time.sleep(SHUTDOWN_GRACE_SECONDS)
            outcome = replace(outcome, job=None, started=outcome.started - time.monotonic())
        return Report(outcome, replace(self._pool.activities()[0], job=None))

    def rest(self) -> None:
        """End the worker. The next job gets a fresh one."""
        self._pool.close()

    def close(self) -> None:
        self._cleanup.close()
