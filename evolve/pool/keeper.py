"""The parent of a worker, which lets nothing outlive the worker or the coordinator.

It is a process of its own, so it acts even while an objective hangs in C code.
"""

import os
import resource
import signal
import threading
from contextlib import suppress
from typing import NoReturn

from .family import STOP_SIGNALS, adopt_orphans, kill_descendants


def fork_worker(lifeline: int, channel: int) -> None:
    """Return in a new process, while this one stays behind as its keeper.

    Only the coordinator holds the other end of `lifeline`. The worker ends when that is closed.
    """
    adopt_orphans()
    if worker := os.fork():
        os.close(channel)
        _keep(worker, lifeline)
    os.close(lifeline)


def fork_shield(lifeline: int, channel: int) -> None:
    """Return in a new process, while this one stays behind to be killed in the keeper's place.

    Ray kills the children of an actor that ends, and would leave theirs running.
    """
    if keeper := os.fork():
        os.close(channel)
        os.close(lifeline)
        _ignore_stop_signals()
        _end_as(os.waitstatus_to_exitcode(os.waitpid(keeper, 0)[1]))


def _ignore_stop_signals() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _keep(worker: int, lifeline: int) -> NoReturn:
    def kill_when_cut() -> None:
        os.read(lifeline, 1)
        with suppress(ProcessLookupError):
            os.kill(worker, signal.SIGKILL)

    _ignore_stop_signals()
    threading.Thread(target=kill_when_cut, daemon=True).start()
    while (ended := os.wait())[0] != worker:
        pass
    kill_descendants()
    _end_as(os.waitstatus_to_exitcode(ended[1]))


def _end_as(status: int) -> NoReturn:
    """The coordinator learns the worker's fate from the keeper's."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status)
