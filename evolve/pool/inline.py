"""`workers: 0`: jobs run in the calling process, where nothing can cut them off."""

import time
from collections import deque
from contextlib import ExitStack, chdir
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from .jobs import Handler, Outcome
from .slots import Slot


class InlinePool:
    def __init__(self, slot: Slot, handler: Handler, folder: Path) -> None:
        self._slot, self._handler, self._folder = slot, handler, folder
        self._queue: deque[Any] = deque()
        self._started = False
        self._cleanup = ExitStack()

    def start(self) -> None:
        if not self._started:
            with chdir(self._folder):
                self._handler.start(self._slot, own_process=False)
            self._cleanup.enter_context(threadpool_limits(self._slot.threads))
            self._started = True

    def submit(self, job: Any) -> None:
        self._queue.append(job)

    def next(self, deadline: float, timeout: float) -> Outcome | None:
        self.start()
        started = time.monotonic()
        if started >= deadline:
            return None
        job = self._queue.popleft()
        with chdir(self._folder):
            value = self._handler(job)
        return Outcome(job, self._slot, time.monotonic() - started, value)

    def close(self) -> None:
        self._cleanup.close()
