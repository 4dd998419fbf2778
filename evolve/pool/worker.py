"""The inside of a worker process. Each message gets one reply."""

import faulthandler
import os
import pickle
import signal
import sys
import traceback
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from ..errors import EvolveError
from .family import adopt_orphans
from .keeper import fork_shield, fork_worker
from .leaks import LeakCheck

SHOW_STACK = signal.SIGUSR2


class Reply(NamedTuple):
    """The first has the worker's process id as its `value`, or the `error` of loading."""

    value: Any = None
    error: str | None = None
    is_spent: bool = False
    gained_bytes: int = 0


def main(channel: int, lifeline: int, cores: list[int], is_shielded: bool) -> None:
    if is_shielded:
        fork_shield(lifeline, channel)
    fork_worker(lifeline, channel)
    adopt_orphans()
    os.set_inheritable(channel, False)
    if cores:
        os.sched_setaffinity(0, cores)
    faulthandler.enable()
    faulthandler.register(SHOW_STACK)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    connection = Connection(channel)
    try:
        slot, pickled_handler = connection.recv()
        try:
            handler = pickle.loads(pickled_handler)
            handler.start(slot, own_process=True)
        except Exception as error:
            known = isinstance(error, EvolveError)
            connection.send(Reply(error=str(error) if known else traceback.format_exc()))
            return
        leaks = LeakCheck()
        connection.send(Reply(os.getpid()))
        while True:
            value = handler(connection.recv())
            connection.send(Reply(value, None, leaks.is_spent(), leaks.gained_bytes))
    except (EOFError, ConnectionError):
        return
