"""Sending jobs to the pool, and recording what comes back."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from .errors import EvolveError
from .evaluator import Answer, Evaluation
from .limits import Clock, DefaultTimeout
from .pool.jobs import Outcome, Pool
from .records import Result
from .settings import Settings
from .tasks import Job
from .watching.heartbeat import QUICKEST_SECONDS


def _edited(edit: str, job: Job) -> EvolveError:
    return EvolveError(
        f"{edit}, so the run has stopped before its scores could mix. No finished work is lost. "
        f"Undo the change and resume or, if the scores still hold, go on with: "
        f"{job.run.command('resume')} --accept-edits"
    )


class Dispatcher:
    def __init__(self, pool: Pool, settings: Settings, clock: Clock) -> None:
        self._pool, self._settings, self._clock = pool, settings, clock
        self.default_timeout = DefaultTimeout()
        self._largest_stack = 1
        # How many individuals of each generation are in the pool.
        self.awaited: Counter[int] = Counter()

    def submit(self, jobs: Sequence[Job]) -> None:
        self._largest_stack = max((len(job.tasks) for job in jobs), default=1)
        for job in jobs:
            self.awaited.update(task.individual.population for task in job.wanted)
            self._pool.submit(job)

    def results(self, generation: int, show: Callable[[], None]) -> Iterator[Result]:
        """Each result once it is on disk, until `generation` is all back or time is up."""
        deadline = self._clock.deadline(self._settings.time)
        edited: EvolveError | None = None
        # After an edit, the jobs that began before it are still worth waiting for.
        while self.awaited.total() if edited else self.awaited[generation]:
            show()
            timeout = (self._settings.timeout or self.default_timeout.seconds) * self._largest_stack
            pause = min(deadline, time.monotonic() + QUICKEST_SECONDS)
            if not (outcome := self._pool.next(pause, timeout)):
                if pause == deadline:
                    break
            elif outcome.error and len(outcome.job.tasks) > 1:  # find out whose fault it was
                for task in outcome.job.wanted:
                    self._pool.submit(Job(outcome.job.run, [task], [f"its stack: {outcome.error}"]))
            else:
                self.awaited -= Counter(task.individual.population for task in outcome.job.wanted)
                if outcome.value and outcome.value.edit:
                    edited = _edited(outcome.value.edit, outcome.job)
                else:
                    yield from self._record(outcome)
        if edited:
            raise edited

    def _record(self, outcome: Outcome) -> Iterator[Result]:
        job: Job = outcome.job
        if outcome.timed_out and not self._settings.timeout:
            outcome = replace(outcome, fault=f"{outcome.fault}, the default. Raise --timeout")
        answer = outcome.value or Answer([Evaluation(error=outcome.fault)])
        if answer.disk_fault:
            raise answer.disk_fault
        started = self._clock.seconds_at(outcome.started)
        for task, evaluation in zip(job.wanted, answer.evaluations, strict=True):
            if evaluation.error:
                job.run.check_room()  # a full disk can cause any error, and is nobody's failure
            result = Result(
                **vars(task.individual),
                **vars(evaluation),
                status="timeout" if outcome.timed_out else evaluation.status,
                seed=task.seeds[0],
                device=outcome.slot.device,
                slot=outcome.slot.index,
                seconds=round(outcome.seconds / len(job.wanted), 4),
                started=round(started, 4),
                finished=round(started + outcome.seconds, 4),
                weights_from=task.parent.name if task.parent else None,
                setbacks=[*job.setbacks, *outcome.setbacks],
            )
            job.run.model(result.name).write_result(result)
            yield result
