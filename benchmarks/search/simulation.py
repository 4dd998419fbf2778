"""evolve's real loop and run folder, over a pool whose trainings take only simulated time."""

import heapq
import tempfile
import time
from collections import deque
from unittest import mock

import evolve
from evolve.pool.inline import InlinePool


class SimulatedPool(InlinePool):
    """As in the real pools, a free slot is refilled only while the coordinator is in `next`."""

    def __init__(self, slots, counts_own_time, durations, spans, *arguments):
        super().__init__(*arguments)
        self.slot_count, self._counts_own_time = slots, counts_own_time
        self._durations, self._spans = durations, spans
        self._now, self._left_at = 0.0, None
        self._running, self._ended = [], deque()

    def next(self, deadline, timeout):
        if self._counts_own_time and self._left_at:
            self._now += time.process_time() - self._left_at
        if not self._ended:
            self._refill(timeout)
            self._now = max(self._now, self._running[0][0])
            while self._running and self._running[0][0] <= self._now:
                self._ended.append(heapq.heappop(self._running)[-1])
        self._refill(timeout)
        self._left_at = time.process_time()
        return self._ended.popleft()

    def _refill(self, timeout):
        while self._queue and len(self._running) < self.slot_count:
            outcome = super().next(float("inf"), timeout)
            self._spans.append((self._now, end := self._now + self._durations[-1]))
            heapq.heappush(self._running, (end, len(self._spans), outcome))


def simulate(train, space, slots, counts_own_time, **settings):
    """The start and the end of each training. `train(config)` gives a loss and its seconds.

    With `counts_own_time`, the coordinator's processor time is added to the clock.
    """
    durations, spans = [], []

    def objective(config):
        loss, seconds = train(config)
        durations.append(seconds)
        return loss

    def pool(*arguments):
        return SimulatedPool(slots, counts_own_time, durations, spans, *arguments)

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("evolve.pools.InlinePool", pool),
        mock.patch("evolve.session.save_report", lambda *_: False),
    ):
        settings |= {"direction": "minimize", "workers": 0, "out": folder, "progress": False}
        evolve.search(objective, space, **settings)
    return spans
