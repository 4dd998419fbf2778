"""How a running coordinator shows itself in `state.json`, and how others tell that it lives."""

import os
import socket
import time
from contextlib import suppress
from typing import Any

import psutil

from ..limits import Clock
from ..pool.jobs import Activity, Pool
from ..store import RunFolder, State

# The state is written when the slots have changed, but neither more nor less often than this.
QUICKEST_SECONDS, SLOWEST_SECONDS = 0.5, 10.0
# A process that cannot be seen from here, as on another machine, is dead after this much silence.
SILENCE_SECONDS = 120


def _process_name(pid: int) -> str | None:
    """Unlike a process id, it is never used again."""
    with suppress(psutil.Error):
        if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
            return f"{pid} at {process.create_time() - psutil.boot_time():.1f}"
    return None


def _slot_entry(activity: Activity) -> dict[str, Any]:
    return {
        "slot": activity.slot.index,
        "device": activity.slot.device,
        "doing": activity.doing,
        "individual": activity.job.name if activity.job else None,
        "seconds": round(activity.seconds, 1),
        "memory": activity.memory,
    }


class Heartbeat:
    def __init__(self, folder: RunFolder, pool: Pool, clock: Clock, earlier: State) -> None:
        self._folder, self._pool, self._clock = folder, pool, clock
        self._counted, self._slot_count = earlier, len(pool.activities())
        self._identity = {
            "host": socket.gethostname(),
            "pid": os.getpid(),
            "process": _process_name(os.getpid()),
            "folder": str(folder.path.resolve()),
        }
        self._written, self._shown = -SLOWEST_SECONDS, list[object]()

    def beat(self, share: float) -> None:
        """`share` is how much of the run is done."""
        if (silent := self._clock.seconds - self._written) < QUICKEST_SECONDS:
            return
        slots = list(map(_slot_entry, self._pool.activities()))
        if len(slots) != self._slot_count:  # as nodes come and go
            self._counted, self._slot_count = self.state(), len(slots)
        shown: list[object] = [(slot["doing"], slot["individual"]) for slot in slots]
        if shown != self._shown or silent >= SLOWEST_SECONDS:
            self._written, self._shown = self._clock.seconds, shown
            self._write(None, self._identity | {"at": time.time(), "share": share, "slots": slots})

    def end(self, ended_by: str | None) -> None:
        self._write(ended_by, None)

    def state(self, ended_by: str | None = None, live: dict[str, Any] | None = None) -> State:
        seconds, counted = self._clock.seconds, self._counted
        slot_seconds = counted.slot_seconds + self._slot_count * (seconds - counted.seconds)
        return State(seconds, ended_by, slot_seconds, live)

    def _write(self, ended_by: str | None, live: dict[str, Any] | None) -> None:
        self._folder.write_state(self.state(ended_by, live))


def is_alive(folder: RunFolder, state: State) -> bool:
    """The lock would tell too, but taking it could turn a starting run away."""
    if not (live := state.live):
        return False
    if live["host"] != socket.gethostname():
        return time.time() - live["at"] < SILENCE_SECONDS
    is_original = live["folder"] == str(folder.path.resolve())
    return is_original and _process_name(live["pid"]) == live["process"]
