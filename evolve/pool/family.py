"""The processes that descend from a worker: finding them, and saying how one ended."""

import ctypes
import os
import signal
import sys
import time
from contextlib import suppress

import psutil

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# A scheduler signals all processes of a job. Those that get it before the run have not failed.
SHUTDOWN_GRACE_SECONDS = 2.0
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Keep descendants in this process's tree even when their parents end (prctl(2))."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants() -> list[psutil.Process]:
    """Those of this process. Having none, which is usual, takes one system call to find out."""
    try:
        if sys.platform == "linux":
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return []
    return psutil.Process().children(recursive=True)


def signal_all(processes: list[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def kill_descendants() -> None:
    """For a process that adopts orphans: one that forks while it is killed is found next round."""
    while found := descendants():
        signal_all(found, signal.SIGKILL)
        with suppress(ChildProcessError):
            os.wait()


def cause_of_end(status: int) -> str:
    """Words for a return code as `subprocess` gives it. Shells give 128 + N for signal N."""
    if -status in STOP_SIGNALS or status - 128 in STOP_SIGNALS:
        time.sleep(SHUTDOWN_GRACE_SECONDS)
    if status >= 0:
        return f"exited with status {status}"
    name = next((known.name for known in signal.Signals if known == -status), -status)
    hint = ", perhaps for lack of memory" if -status == signal.SIGKILL else ""
    return f"was killed by signal {name}{hint}"
