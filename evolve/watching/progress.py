"""Showing how a run goes: a live view in a terminal or a notebook, plain lines anywhere else."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self, TextIO

from ..ensemble import Ensemble
from ..failures import cause
from ..pool.jobs import Activity
from ..records import Result
from ..units import amount, span
from .displays import Display, open_display

# A plain log gets a line within a slow generation too, but no more often than this.
HEARTBEAT_SECONDS = 30
REDRAW_SECONDS = 0.2


@dataclass
class Status:
    """`share` is how much of the run is done, or 0 if no limit says."""

    generation: int = 0
    evaluations: int = 0
    failures: int = 0
    stopped: int = 0
    reused: int = 0
    seconds: float = 0.0
    share: float = 0.0
    best: Result | None = None
    ensemble: Ensemble | None = None

    @classmethod
    def of(cls, results: Iterable[Result]) -> Self:
        status = cls()
        for result in results:
            status.count(result)
        return status

    def count(self, result: Result) -> None:
        if result.reused_from:
            self.reused += 1
            return
        self.evaluations += 1
        self.failures += result.has_failed
        self.stopped += result.status == "stopped"

    @property
    def remarks(self) -> str:
        """What to say after the number of evaluations."""
        counts = {
            "failed": self.failures,
            "stopped early": self.stopped,
            "more reused": self.reused,
        }
        listed = ", ".join(f"{count} {label}" for label, count in counts.items() if count)
        return f" ({listed})" if listed else ""


def _lines(status: Status) -> list[str]:
    """Where the run is in time, and what it has found."""
    clock = span(status.seconds)
    if 0 < status.share < 1:
        clock += f", about {span(status.seconds * (1 / status.share - 1))} left"
    parts = [f"generation {status.generation}", f"{status.evaluations} trained{status.remarks}"]
    if status.best:
        parts.append(f"best {status.best.score:.5g}")
    if ensemble := status.ensemble:
        parts.append(f"ensemble {ensemble.metric} {ensemble.selection_scores[ensemble.metric]:.5g}")
    return [clock, " | ".join(parts)]


def _line(status: Status) -> str:
    return " | ".join(reversed(_lines(status)))


def _slot_line(activity: Activity) -> str:
    slot, job = activity.slot, activity.job
    doing = doing_in_words(activity.doing, job and job.name, activity.seconds, activity.memory)
    return f"{slot.index:<3} {slot.device}  {doing}"


def doing_in_words(doing: str, individual: str | None, seconds: float, memory: int) -> str:
    if not individual:
        return doing
    return f"{doing} {individual} for {span(round(seconds))}" + (
        f", {amount(memory)}" if memory else ""
    )


class Progress:
    """With no `stream` it shows nothing."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream
        self._last_line = time.monotonic()
        self._causes_shown: set[str] = set()
        self._said: set[str] = set()
        self._has_judged_genes = False
        self._display: Display | None = None
        self._redraw_due = 0.0

    def __enter__(self) -> Self:
        self._display = open_display(self._stream) if self._stream else None
        return self

    def __exit__(self, *_: object) -> None:
        if self._display:
            self._display.close()
            self._display = None

    def say(self, text: str) -> None:
        self._last_line = time.monotonic()
        with suppress(OSError, ValueError):  # a closed pipe or terminal must not end a long run
            if self._display:
                self._display.say(text)
            elif self._stream:
                print(text, file=self._stream, flush=True)

    def say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.say(text)

    def update(self, status: Status, activities: Callable[[], Iterable[Activity]]) -> None:
        if self._display:
            if time.monotonic() >= self._redraw_due:
                self._redraw_due = time.monotonic() + REDRAW_SECONDS
                self._display.show(
                    status.share, _lines(status), list(map(_slot_line, activities()))
                )
        elif time.monotonic() - self._last_line > HEARTBEAT_SECONDS:
            self.say(_line(status))

    def end_generation(self, status: Status) -> None:
        if not self._display:
            self.say(_line(status))

    def remark(self, result: Result, needs_weights: bool) -> None:
        """Name the first few different errors as they happen; all are in results.csv."""
        shown = self._causes_shown
        if result.error and cause(result) not in shown and len(shown) < 10:
            shown.add(cause(result))
            self.say(f"{result.name} failed: {result.error}")
        if needs_weights and result.status == "ok" and not result.weight_bytes:
            self.say_once(
                "An individual saved no weights, so nobody can go on from it. "
                "Save them in trial.weights, or in {weights} for a command."
            )

    def remark_on_sameness(self, generation: Sequence[Result]) -> None:
        scores = [result.score for result in generation if result.status == "ok"]
        if not self._has_judged_genes and len(scores) > 2:
            self._has_judged_genes = True
            if len(set(scores)) == 1:
                self.say(
                    f"All {len(scores)} individuals scored {scores[0]:g}. Check that the objective "
                    "uses the evolved values, and that this number is its score."
                )
