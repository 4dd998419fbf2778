"""One warm worker per slot, each a fresh interpreter in its own process group.

    submit -> queue -> idle worker -> answer | death | time-out -> next

A lost worker costs one job; its slot gets a new worker when there is work for it.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Pipe, wait
from pathlib import Path
from typing import Any

import cloudpickle
import psutil

from ..errors import InputError
from .jobs import Handler, Outcome
from .slots import Slot

_BOOT = (
    "import json, sys; sys.path[:], *arguments = json.loads(sys.argv.pop());"
    "from evolve.pool.worker import main; main(*arguments)"
)
# A child of the objective can keep a dead worker's connection open, so deaths are also polled.
POLL_SECONDS = 0.2
# A scheduler signals all processes of a job. Workers that get it first have not failed.
SHUTDOWN_GRACE_SECONDS = 2.0


class _Worker:
    def __init__(self, slot: Slot, folder: Path) -> None:
        self.slot = slot
        self.ready = False
        self.job: Any = None
        self.started = 0.0
        self.connection, theirs = Pipe()
        watched, self._lifeline = os.pipe()
        search_path = [str(Path(entry).absolute()) for entry in sys.path]
        arguments = json.dumps([search_path, theirs.fileno(), watched, slot.cores])
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", _BOOT, arguments],
            cwd=folder,
            env=slot.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno(), watched],
            start_new_session=True,
        )
        theirs.close()
        os.close(watched)

    def send(self, message: Any) -> None:
        with suppress(ConnectionError):  # the death shows at the next poll
            self.connection.send(message)

    def kill(self) -> None:
        descendants = []
        with suppress(psutil.Error):
            if self.process.returncode is None:
                descendants = psutil.Process(self.process.pid).children(recursive=True)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        for descendant in descendants:  # some may have left the group
            with suppress(psutil.Error):
                descendant.kill()
        self.process.wait()
        self.connection.close()
        os.close(self._lifeline)

    def cause_of_death(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        status = self.process.returncode
        if status is None or status >= 0:
            return f"the worker exited with status {status}"
        if -status in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            time.sleep(SHUTDOWN_GRACE_SECONDS)
        name = next((known.name for known in signal.Signals if known == -status), -status)
        hint = ", perhaps for lack of memory" if -status == signal.SIGKILL else ""
        return f"the worker was killed by signal {name}{hint}"


class ProcessPool:
    def __init__(self, slots: list[Slot], handler: Handler, folder: Path) -> None:
        self._slots, self._folder = slots, folder
        self._handler = cloudpickle.dumps(handler)
        self._workers: dict[int, _Worker] = {}
        self._queue: deque[Any] = deque()
        self._outcomes: deque[Outcome] = deque()

    def start(self) -> None:
        self._fill_slots()
        while not any(worker.ready for worker in self._workers.values()):
            self._collect(POLL_SECONDS, float("inf"))

    def submit(self, job: Any) -> None:
        self._queue.append(job)

    def next(self, deadline: float, timeout: float) -> Outcome | None:
        while not self._outcomes:
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                return None
            self._dispatch()
            self._collect(min(remaining, POLL_SECONDS), timeout)
        self._dispatch()  # refill the slot before the caller turns to its records
        return self._outcomes.popleft()

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].kill()

    def _fill_slots(self) -> None:
        empty = [slot for slot in self._slots if slot.index not in self._workers]
        for slot in empty:
            self._workers[slot.index] = _Worker(slot, self._folder)
        for slot in empty:  # a large handler blocks until its worker is up, so start all first
            self._workers[slot.index].send((slot, self._handler))

    def _dispatch(self) -> None:
        for worker in self._workers.values():
            if (
                self._queue
                and worker.ready
                and worker.job is None
                and worker.process.poll() is None
            ):
                worker.job, worker.started = self._queue.popleft(), time.monotonic()
                worker.send(worker.job)
        if self._queue:
            self._fill_slots()

    def _collect(self, seconds: float, timeout: float) -> None:
        workers = list(self._workers.values())
        readable = wait([worker.connection for worker in workers], seconds)
        for worker in workers:
            if worker.connection in readable:
                self._receive(worker)
            elif worker.process.poll() is not None:
                self._retire(worker, worker.cause_of_death())
            elif worker.job is not None and time.monotonic() - worker.started > timeout:
                self._retire(worker, f"it ran past the time-out of {timeout:g} s", timed_out=True)

    def _receive(self, worker: _Worker) -> None:
        try:
            error, value = worker.connection.recv()
        except (EOFError, OSError):
            self._retire(worker, worker.cause_of_death())
            return
        if error:
            raise InputError(error)
        if worker.ready:
            seconds = time.monotonic() - worker.started
            self._outcomes.append(Outcome(worker.job, worker.slot, seconds, value))
        worker.ready, worker.job = True, None

    def _retire(self, worker: _Worker, fault: str, timed_out: bool = False) -> None:
        self._workers.pop(worker.slot.index).kill()
        if not worker.ready:
            raise InputError(f"While loading the objective, {fault}. Try importing it by itself.")
        if worker.job is not None:
            seconds = time.monotonic() - worker.started
            self._outcomes.append(Outcome(worker.job, worker.slot, seconds, None, fault, timed_out))
