"""Telling when slots sit idle, and which setting would help."""

import math
from collections.abc import Collection
from statistics import fmean
from typing import NamedTuple

from ..errors import Notify
from ..records import Result
from ..settings import Settings
from .heartbeat import Heartbeat

LOW_UTILIZATION, NOTABLE_IDLE_SECONDS = 0.7, 10
# While a run goes on, only a larger loss is worth a new start.
FEWEST_GENERATIONS, COSTLY_IDLE_SECONDS = 4, 600
# Jobs are too short to keep slots busy below this many seconds, or so many for each slot.
BRIEF_JOB_SECONDS, SECONDS_PER_SLOT = 0.1, 0.01


class Idleness(NamedTuple):
    seconds: float
    headline: str
    advice: str


def idleness(
    settings: Settings, results: Collection[Result], slots: int, has_ended: bool
) -> Idleness | None:
    """Judged from the first job's start, since no setting would bring that forward.

    Unless all jobs have ended, a slot may have been busy ever since its last result.
    """
    trained = [result for result in results if not result.reused_from]
    if slots < 2 or all(result.has_failed for result in trained):
        return None
    last_ends = {r.slot: r.finished for r in sorted(trained, key=lambda r: r.finished)}
    end = (max if has_ended else min)(last_ends.values())
    spans = [(r.began, r) for r in trained]
    busy = sum(min(result.seconds, max(0, end - start)) for start, result in spans)
    offered = slots * (end - min(start for start, _ in spans))
    if busy >= LOW_UTILIZATION * offered or offered - busy < NOTABLE_IDLE_SECONDS:
        return None
    headline = f"The {slots} slots were idle {1 - busy / offered:.0%} of the time."
    return Idleness(offered - busy, headline, _advice(settings, trained, slots))


def _advice(settings: Settings, trained: list[Result], slots: int) -> str:
    if fmean(r.seconds for r in trained) < max(BRIEF_JOB_SECONDS, SECONDS_PER_SLOT * slots):
        return (
            "The trainings are so short that breeding and saving take most of the time. "
            "Fewer --workers would do as much."
        )
    if len(trained) <= slots:
        return f"There were only {len(trained)} trainings. Fewer --workers would do as much."
    if settings.overlap:
        if settings.population < population_for(slots):
            return f"Too few individuals are bred ahead. Use {_remedy(settings, slots)}."
        return (
            "A few long trainings hold up the generations after theirs. "
            f"Use --population {2 * settings.population}, or cut them off with --timeout."
        )
    cause = "Each generation waits for its slowest individual."
    if slots > settings.trained_per_generation:
        cause = f"A generation has only {settings.trained_per_generation} individuals to train."
    return f"{cause} Use {_remedy(settings, slots)}."


def surplus(settings: Settings, slots: int) -> list[str]:
    """What to say at the start, if there are more slots than jobs."""
    count = settings.trained_per_generation
    if slots <= count * settings.generations_at_once:
        return []
    return [f"A generation has {count} to train. For more, use {_remedy(settings, slots)}."]


def population_for(slots: int) -> int:
    """What keeps them busy under overlap. The larger a generation, the longer its slowest job."""
    return slots * max(2, round(1 + math.log(slots, 8)))


def _remedy(settings: Settings, slots: int) -> str:
    """The flags under which generations give `slots` enough to do."""
    if settings.retrains_elites:
        return f"--population {slots * (settings.population // slots + 1)}"
    enough = population_for(slots)
    larger = [f"--population {enough}"] * (settings.population < enough)
    return " ".join(["--overlap"] * (not settings.overlap) + larger)


class IdleWatch:
    """Speaks up once in the course of a long run, when starting anew may still pay."""

    def __init__(self, settings: Settings, heartbeat: Heartbeat, say: Notify):
        self._settings, self._heartbeat, self._say = settings, heartbeat, say
        self._due: float = FEWEST_GENERATIONS

    def remark(self, generations: int, results: Collection[Result]) -> None:
        if generations < self._due:
            return
        self._due, state = 2 * generations, self._heartbeat.state()
        slots = round(state.slot_seconds / state.seconds)
        idle = idleness(self._settings, results, slots, has_ended=False)
        if idle and idle.seconds > COSTLY_IDLE_SECONDS:
            self._due = math.inf
            self._say(
                f"{idle.headline} {idle.advice} Search settings need a new run, "
                "which can take over these results with --initial."
            )
