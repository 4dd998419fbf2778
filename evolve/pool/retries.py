"""Telling an individual's failure from that of its GPU.

A failure on one of several GPUs is held back. It stands if that GPU goes on to finish another job.
If nothing is left to test the GPU with, the job itself is tried on a sounder one.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from ..errors import Notify
from .jobs import Outcome
from .slots import Slot

# As PyTorch, cuBLAS, cuDNN, TensorFlow, JAX and CuPy word it.
OUT_OF_GPU_MEMORY = re.compile(
    r"out ?of ?memory|_STATUS_ALLOC_FAILED|resource_?exhausted|\bOOM\b", re.IGNORECASE
)
# A GPU goes out of use when it has failed so many jobs in a row that then worked elsewhere.
STRIKES, STRIKES_IF_IT_NEVER_WORKED = 3, 2
MOST_DEVICES_TRIED = 3


@dataclass(eq=False)
class Ticket:
    """A job in the queue. A retry is for one `device`, and may need it `alone`.

    `lost_on` has the node of each actor that was lost while it had the job.
    """

    job: Any
    device: str | None = None
    alone: bool = False
    needs_fresh_worker: bool = False
    failed_on: list[str] = field(default_factory=list)
    lost_on: list[str] = field(default_factory=list)
    setbacks: list[str] = field(default_factory=list)

    def set_back(self, outcome: Outcome) -> "Ticket":
        self.setbacks.append(f"{outcome.slot.device}: {outcome.error}")
        return self


@dataclass
class _Health:
    has_worked: bool = False
    failures_in_a_row: int = 0
    strikes: int = 0
    held: list[tuple[Ticket, Outcome]] = field(default_factory=list)

    @property
    def doubt(self) -> tuple[bool, int]:
        return self.failures_in_a_row > 0 and not self.has_worked, self.failures_in_a_row


class Referee:
    """Passes each outcome to `accept`, or its ticket to `retry`, at once or later."""

    def __init__(
        self,
        accept: Callable[[Outcome], None],
        retry: Callable[[Ticket], None],
        notify: Notify,
    ) -> None:
        self._accept, self._retry, self._notify = accept, retry, notify
        self._health: dict[str, _Health] = {}
        self._turns: Counter[str] = Counter()
        self._taken_out: set[str] = set()
        self.slots: dict[str, list[Slot]] = defaultdict(list)
        self.in_use: list[str] = []

    def add(self, slot: Slot) -> None:
        if not self.slots[slot.device] and slot.device not in self._taken_out:
            self.in_use.append(slot.device)
        self.slots[slot.device].append(slot)
        self._health.setdefault(slot.device, _Health())

    def remove(self, slot: Slot) -> None:
        self.slots[slot.device].remove(slot)
        if not self.slots[slot.device] and slot.device in self.in_use:
            self.in_use.remove(slot.device)

    def judge(self, ticket: Ticket, outcome: Outcome) -> None:
        device, error = outcome.slot.device, outcome.error
        health = self._health[device]
        if not error:
            self._succeed(ticket, outcome)
        elif outcome.slot.gpu is None:
            self._accept(outcome)
        elif len(self.slots[device]) > 1 and not ticket.alone and OUT_OF_GPU_MEMORY.search(error):
            ticket.device, ticket.alone = device, True
            self._retry(ticket.set_back(outcome))
        else:
            health.failures_in_a_row += 1
            is_confirmed = health.has_worked and bool(ticket.failed_on)
            ticket.failed_on.append(device)
            if is_confirmed or len(ticket.failed_on) >= MOST_DEVICES_TRIED or len(self._health) < 2:
                self._accept(outcome)
            else:
                health.held.append((ticket, outcome))

    def _succeed(self, ticket: Ticket, outcome: Outcome) -> None:
        for _, failure in self._health[outcome.slot.device].held:
            self._accept(failure)
        self._health[outcome.slot.device] = _Health(has_worked=True)
        self._accept(outcome)
        for device in ticket.failed_on:
            health = self._health[device]
            health.strikes = min(health.strikes + 1, health.failures_in_a_row)
            if health.strikes >= (STRIKES if health.has_worked else STRIKES_IF_IT_NEVER_WORKED):
                cause = next(s for s in reversed(ticket.setbacks) if s.startswith(f"{device}: "))
                self.take_out(device, cause.removeprefix(f"{device}: "))

    def settle(self, busy_devices: Collection[str]) -> None:
        """With no other job waiting, decide on the failures of the GPUs that have fallen idle."""
        for device, health in self._health.items():
            while health.held and device not in busy_devices:
                ticket, outcome = health.held.pop(0)
                others = [other for other in self.in_use if other not in ticket.failed_on]
                others.sort(key=lambda other: (self._health[other].doubt, self._turns[other]))
                if others and self._health[others[0]].doubt <= health.doubt:
                    ticket.device = others[0]
                    self._turns[ticket.device] += 1
                    self._retry(ticket.set_back(outcome))
                else:
                    self._accept(outcome)

    def take_out(self, device: str, cause: str) -> None:
        if device in self.in_use and len(self.in_use) > 1:
            self.in_use.remove(device)
            self._taken_out.add(device)
            self._notify(
                f"{device} is taken out of use, because it fails where others work: {cause}"
            )
