"""What every pool offers, and what it asks of the code that it runs."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from .slots import Slot


class Answer(Protocol):
    @property
    def error(self) -> str | None: ...


class Handler(Protocol):
    """Sent to each worker once, and then called for each job."""

    def start(self, slot: Slot, own_process: bool) -> None: ...

    def __call__(self, job: Any, /) -> Answer: ...


@dataclass(frozen=True)
class Outcome:
    """The handler's `value` or, if the worker was lost, the `fault`.

    `started` is on the monotonic clock. `setbacks` says why earlier attempts did not count.
    """

    job: Any
    slot: Slot
    started: float
    seconds: float
    value: Any = None
    fault: str | None = None
    timed_out: bool = False
    setbacks: list[str] = field(default_factory=list)

    @property
    def error(self) -> str | None:
        return self.fault or self.value.error


@dataclass(frozen=True)
class Activity:
    """What a slot is doing. `seconds` and `memory` are those of its `job`, if it has one."""

    slot: Slot
    doing: str
    job: Any = None
    seconds: float = 0.0
    memory: int = 0


class Pool(Protocol):
    has_gpus: bool

    @property
    def slot_count(self) -> int:
        """How many it wants. In a cluster, `activities` has only those that it has got."""

    def start(self, timeout: float) -> None:
        """Wait until the handler has started once; raise InputError if it cannot."""

    def submit(self, job: Any) -> None: ...

    def next(self, deadline: float, timeout: float) -> Outcome | None:
        """The next job to end, or None at `deadline` on the monotonic clock.

        A job that has run for `timeout` seconds is ended.
        """

    def activities(self) -> list[Activity]: ...

    def close(self) -> None: ...
