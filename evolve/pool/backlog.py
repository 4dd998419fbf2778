"""The jobs that wait, and which slot may take which. Pools differ only in how a slot runs one.

submit -> queue -> slot -> answer | death | time-out | memory -> referee -> outcomes
            ^                                                       |
            +------------------------ retry ------------------------+
"""

from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

from ..errors import Notify
from .jobs import Outcome
from .retries import Referee, Ticket
from .slots import Slot


class Backlog:
    def __init__(self, notify: Notify) -> None:
        self._queue: deque[Ticket] = deque()
        self.retries: list[Ticket] = []
        self.outcomes: deque[Outcome] = deque()
        self.referee = Referee(self.outcomes.append, self.retries.append, notify)
        # The devices that a job needs to itself.
        self._claimed: set[str | None] = set()

    def submit(self, job: Any) -> None:
        self._queue.append(Ticket(job))

    def review(self, running: Mapping[Slot, Ticket]) -> None:
        """To be called before a round of giving out tickets."""
        in_use = self.referee.in_use
        if not self._queue:
            self.referee.settle({slot.device for slot in running})
        for ticket in self.retries:
            if ticket.device and ticket.device not in in_use and in_use:
                ticket.device = in_use[0]
        self._claimed = {t.device for t in (*self.retries, *running.values()) if t.alone}

    def barred(self, slot: Slot) -> str | None:
        """Why the slot may have no worker. A job that needs a GPU alone gets its first slot."""
        if slot.device not in self.referee.in_use:
            return "out of use"
        if slot.device in self._claimed and slot != self.referee.slots[slot.device][0]:
            return "leaving its GPU to one job"
        return None

    def ticket_for(self, slot: Slot, staffed: Iterable[Slot]) -> Ticket | None:
        """`staffed` are the slots that have a worker."""
        fitting = (ticket for ticket in self.retries if ticket.device in (None, slot.device))
        if slot.device not in self._claimed:
            return next(fitting, self._queue[0] if self._queue else None)
        if any(other.device == slot.device and other != slot for other in staffed):
            return None
        return next((ticket for ticket in fitting if ticket.alone), None)

    def take(self, ticket: Ticket) -> None:
        if self._queue and ticket is self._queue[0]:
            self._queue.popleft()
        else:
            self.retries.remove(ticket)
