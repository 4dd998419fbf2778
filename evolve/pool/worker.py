"""The inside of a worker process. Each message gets one answer: (error, value)."""

import faulthandler
import os
import pickle
import signal
import traceback
from multiprocessing.connection import Connection

from ..errors import EvolveError


def _die_with_coordinator(lifeline: int, channel: int) -> None:
    """Fork a watchdog, which works even while the objective holds the GIL.

    Only the coordinator holds the other end of `lifeline`, so the read returns when it is gone.
    """
    if os.fork() == 0:
        os.close(channel)
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)
    os.close(lifeline)


def main(channel: int, lifeline: int, cores: list[int]) -> None:
    _die_with_coordinator(lifeline, channel)
    os.set_inheritable(channel, False)
    if cores:
        os.sched_setaffinity(0, cores)
    faulthandler.enable()
    connection = Connection(channel)
    try:
        slot, pickled_handler = connection.recv()
        try:
            handler = pickle.loads(pickled_handler)
            handler.start(slot, own_process=True)
        except Exception as error:
            known = isinstance(error, EvolveError)
            connection.send((str(error) if known else traceback.format_exc(), None))
            return
        connection.send((None, None))
        while True:
            connection.send((None, handler(connection.recv())))
    except (EOFError, ConnectionError):
        return
