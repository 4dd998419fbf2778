"""What every pool offers, and what it asks of the code that it runs."""

from dataclasses import dataclass
from typing import Any, Protocol

from .slots import Slot


class Handler(Protocol):
    """Sent to each worker once, and then called for each job."""

    def start(self, slot: Slot, own_process: bool) -> None: ...

    def __call__(self, job: Any, /) -> Any: ...


@dataclass(frozen=True)
class Outcome:
    """The handler's `value` or, if the worker was lost, the `fault`."""

    job: Any
    slot: Slot
    seconds: float
    value: Any = None
    fault: str | None = None
    timed_out: bool = False


class Pool(Protocol):
    def start(self) -> None:
        """Wait until the handler has started once; raise InputError if it cannot."""

    def submit(self, job: Any) -> None: ...

    def next(self, deadline: float, timeout: float) -> Outcome | None:
        """The next job to end, or None at `deadline` on the monotonic clock.

        A job that has run for `timeout` seconds is ended.
        """

    def close(self) -> None: ...
