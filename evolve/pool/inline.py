"""`workers: 0`: jobs run in the calling process, where nothing can cut them off."""

import time
from collections import deque
from contextlib import ExitStack, chdir
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from .jobs import Activity, Handler, Outcome
from .slots import Slot


class InlinePool:
    slot_count = 1

    def __init__(self, slot: Slot, handler: Handler, folder: Path) -> None:
        self._slot, self._handler, self._folder = slot, handler, folder
        self._queue: deque[Any] = deque()
        self.has_gpus = slot.gpu is not None
        self._started = False
        self._cleanup = ExitStack()

    def start(self, timeout: float) -> None:
        if not self._started:
            with chdir(self._folder):
                self._handler.start(self._slot, own_process=False)
            self._cleanup.enter_context(threadpool_limits(self._slot.threads))
            self._started = True

    def submit(self, job: Any) -> None:
        self._queue.append(job)

    def next(self, deadline: float, timeout: float) -> Outcome | None:
        if time.monotonic() >= deadline:
            return None
        self.start(timeout)
        job, started = self._queue.popleft(), time.monotonic()
        with chdir(self._folder):
            value = self._handler(job)
        return Outcome(job, self._slot, started, time.monotonic() - started, value)

    def activities(self) -> list[Activity]:
        """Nobody can ask during a job, so this names the one that is about to run."""
        doing = ("training", self._queue[0]) if self._queue else ("idle",)
        return [Activity(self._slot, *doing)]

    def close(self) -> None:
        self._cleanup.close()
