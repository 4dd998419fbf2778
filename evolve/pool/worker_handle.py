"""A worker process as the coordinator sees it."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any

from .family import cause_of_end
from .jobs import Outcome
from .retries import Ticket
from .slots import Slot
from .worker import SHOW_STACK

_BOOT = (
    "import json, sys; sys.path[:], *arguments = json.loads(sys.argv.pop());"
    "from evolve.pool.worker import main; main(*arguments)"
)
# A process can be stuck in a driver, where no signal reaches it.
EXIT_SECONDS = 3


class WorkerHandle:
    """`process` is the keeper. `pid` is the worker's own, and known once it has loaded."""

    def __init__(self, slot: Slot, folder: Path, is_shielded: bool) -> None:
        self.slot = slot
        self.pid: int | None = None
        self.ticket: Ticket | None = None
        self.started = time.monotonic()
        self.has_served = False
        self.gained_bytes = 0
        self.connection, theirs = Pipe()
        watched, lifeline = os.pipe()
        self._lifeline = os.fdopen(lifeline, "wb")
        search_path = [str(Path(entry).absolute()) for entry in sys.path]
        arguments = json.dumps([search_path, theirs.fileno(), watched, slot.cores, is_shielded])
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

    @property
    def is_idle(self) -> bool:
        return self.pid is not None and self.ticket is None

    @property
    def seconds(self) -> float:
        """Since its job began or, before its first, since it was started."""
        return time.monotonic() - self.started

    def send(self, message: Any) -> None:
        with suppress(ConnectionError):  # the death shows at the next poll
            self.connection.send(message)

    def begin(self, ticket: Ticket) -> None:
        self.ticket, self.started, self.has_served = ticket, time.monotonic(), True
        self.send(ticket.job)

    def finish(self, **ending: Any) -> tuple[Ticket, Outcome]:
        ticket, self.ticket = self.ticket, None
        assert ticket
        timing = (self.started, self.seconds)
        return ticket, Outcome(ticket.job, self.slot, *timing, setbacks=ticket.setbacks, **ending)

    def log_stack(self) -> None:
        """Have it write where it hangs into its job's log."""
        if self.pid:
            with suppress(ProcessLookupError):
                os.kill(self.pid, SHOW_STACK)
                time.sleep(0.1)

    def dismiss(self) -> None:
        """The keeper now kills the worker and all that descends from it."""
        self._lifeline.close()

    def kill(self) -> None:
        self.dismiss()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(EXIT_SECONDS)
        with suppress(ProcessLookupError, PermissionError):  # the keeper may have been killed
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.connection.close()

    def cause_of_death(self) -> str:
        try:
            return f"the worker {cause_of_end(self.process.wait(EXIT_SECONDS))}"
        except subprocess.TimeoutExpired:
            return "the worker closed its connection"
