"""Sending individuals to the pool, and recording what comes back."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from .evaluator import Evaluation, Task
from .heartbeat import QUICKEST_SECONDS
from .limits import Clock, DefaultTimeout
from .pool.jobs import Outcome, Pool
from .records import Result
from .settings import Settings


class Dispatcher:
    def __init__(self, pool: Pool, settings: Settings, clock: Clock) -> None:
        self._pool, self._settings, self._clock = pool, settings, clock
        self.default_timeout = DefaultTimeout()

    def train(self, tasks: Sequence[Task], show: Callable[[float], None]) -> Iterator[Result]:
        """Each result once it is on disk, until time is up. `show` hears what share is done."""
        for task in tasks:
            self._pool.submit(task)
        deadline, done = self._clock.deadline(self._settings.time), 0
        while done < len(tasks):
            show(done / len(tasks))
            timeout = self._settings.timeout or self.default_timeout.seconds
            pause = min(deadline, time.monotonic() + QUICKEST_SECONDS)
            if outcome := self._pool.next(pause, timeout):
                done += 1
                yield self._record(outcome)
            elif pause == deadline:
                return

    def _record(self, outcome: Outcome) -> Result:
        task: Task = outcome.job
        if outcome.timed_out and not self._settings.timeout:
            outcome = replace(outcome, fault=f"{outcome.fault}, the default. Raise --timeout")
        evaluation = outcome.value or Evaluation(error=outcome.fault)
        if evaluation.disk_fault:
            raise evaluation.disk_fault
        if evaluation.error:
            task.run.check_room()  # a full disk can cause any error, and is nobody's failure
        started = self._clock.seconds_at(outcome.started)
        result = Result(
            **vars(task.individual),
            **{name: value for name, value in vars(evaluation).items() if name != "disk_fault"},
            status="timeout" if outcome.timed_out else evaluation.status,
            seed=task.seeds[0],
            device=outcome.slot.device,
            slot=outcome.slot.index,
            seconds=round(outcome.seconds, 4),
            started=round(started, 4),
            finished=round(started + outcome.seconds, 4),
            weights_from=task.weights_from,
            setbacks=outcome.setbacks,
        )
        task.run.model(result.name).write_result(result)
        return result
