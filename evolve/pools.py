"""Opening the pool that the settings ask for."""

import math
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from .errors import Notify
from .evaluator import Evaluator
from .objectives import Loader
from .pool.inline import InlinePool
from .pool.jobs import Pool
from .pool.processes import ProcessPool
from .pool.slots import describe_slots, plan_slots
from .store import Manifest, RunFolder
from .store.folder import RUNS
from .watching.idleness import surplus


def open_pool(
    stack: ExitStack, manifest: Manifest, loader: Loader, folder: RunFolder | None, notify: Notify
) -> tuple[Pool, list[str]]:
    """The pool and its slots in words. The caller closes it, and then `stack`.

    A new run with no `out` has no `folder` yet.
    """
    settings, launch_folder = manifest.settings, manifest.folders[-1]
    memory = settings.memory or math.inf
    if settings.ray:
        from .pool.cluster.connection import connected

        stack.enter_context(connected(settings.ray))
        from .pool.cluster.needs import packed
        from .pool.cluster.pool import RayPool
        from .pool.cluster.station import Assignment

        handler = partial(_moved_evaluator, loader)
        assignment = Assignment(handler, launch_folder, memory, *packed(manifest))
        cluster = RayPool(settings, assignment, (folder or RunFolder(RUNS)).new_probe, notify)
        return cluster, cluster.describe() + surplus(settings, cluster.slot_count)
    slots, evaluator = plan_slots(settings), Evaluator(loader)
    lines = describe_slots(slots, settings) + surplus(settings, len(slots))
    if settings.workers == 0:
        return InlinePool(slots[0], evaluator, launch_folder), lines
    return ProcessPool(slots, evaluator, launch_folder, memory, notify), lines


def _moved_evaluator(loader: Loader, paths: Mapping[Path, Path]) -> Evaluator:
    return Evaluator(loader.moved(paths))
