"""One warm actor per slot, on whichever nodes have room.

Every answer from an actor becomes an event, which `next` handles in the coordinator's own thread.
It waits on a queue and never inside Ray, which would swallow the number of a signal.
"""

import itertools
import queue
import time
from collections import deque
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError

from ...errors import InputError, Notify
from ...settings import Settings
from ..backlog import Backlog
from ..jobs import Activity, Outcome
from ..retries import Ticket
from ..slots import Slot
from .demand import Demand
from .nodes import Nodes, cannot_run
from .station import Assignment, Report, Station

SURVEY_SECONDS, CLOSE_SECONDS, PATIENCE_SECONDS = 1.0, 5.0, 15.0
# A job has failed if so many of its actors die on nodes that live on.
MOST_LOSSES = 3
# The worker of a lost actor may still write to its job's folder for a moment.
COOLING_SECONDS = 2.0


@dataclass(eq=False)
class _Post:
    """A station as the coordinator sees it. It has a `slot` once Ray has placed it on a `node`."""

    actor: Any
    node: str = ""
    slot: Slot | None = None
    probe: Path | None = None
    has_loaded: bool = False
    has_worker: bool = True
    ticket: Ticket | None = None
    began: float = 0.0
    memory: int = 0
    doing: str = "starting"


_Handle = Callable[[_Post, Any, float], None]


class RayPool:
    """`new_probe` makes a file by which a node can show that it shares the run folder."""

    def __init__(
        self,
        settings: Settings,
        assignment: Assignment,
        new_probe: Callable[[], Path],
        notify: Notify,
    ) -> None:
        self._settings, self._new_probe, self._notify = settings, new_probe, notify
        self._nodes = Nodes()
        self._demand = Demand.of(settings, list(self._nodes.alive.values()))
        self._nodes.check(self._demand, assignment.needs, new_probe)
        self.has_gpus = self._demand.gpus > 0
        self._assignment, self._station = ray.put(assignment), ray.remote(Station)
        self._backlog = Backlog(notify)
        self._posts: set[_Post] = set()
        self._placed: dict[Slot, _Post] = {}
        self._events: queue.SimpleQueue[tuple[_Post, _Handle, futures.Future[Any], float]]
        self._events = queue.SimpleQueue()
        self._has_loaded, self._false_starts = False, 0
        self._cooling: deque[tuple[float, Ticket]] = deque()
        self._timeout = self._survey_due = 0.0
        self._staffed_at = time.monotonic()

    @property
    def slot_count(self) -> int:
        return self._demand.count(self._nodes.usable(self._demand).values())

    def describe(self) -> list[str]:
        demand, settings = self._demand, self._settings
        nodes = self._nodes.usable(demand).values()
        lines = [
            f"{self.slot_count} on {len(nodes)} node(s) of the Ray cluster at {settings.ray}, "
            f"with {demand} each"
        ]
        if (room := sum(map(demand.room_on, nodes))) < self.slot_count:
            lines.append(f"It has room for {room}. The others wait for nodes to join.")
        elif room > self.slot_count and not demand.fixed_count:
            lines.append(f"It has room for {room}, which a larger --population would use.")
        if demand.gpus and settings.gpus:
            lines.append(f"Ray picks the GPUs, so gpus {settings.gpus} only says how many.")
        return lines

    def start(self, timeout: float) -> None:
        while not self._has_loaded:
            self._advance(SURVEY_SECONDS, timeout)

    def submit(self, job: Any) -> None:
        self._backlog.submit(job)

    def next(self, deadline: float, timeout: float) -> Outcome | None:
        outcomes, self._timeout = self._backlog.outcomes, timeout
        while not outcomes:
            if (remaining := deadline - time.monotonic()) <= 0:
                return None
            self._dispatch()
            self._advance(0 if outcomes else min(remaining, SURVEY_SECONDS), timeout)
        self._dispatch()  # refill the slot before the caller turns to its records
        return outcomes.popleft()

    def activities(self) -> list[Activity]:
        def activity(slot: Slot) -> Activity:
            if not (post := self._placed[slot]).ticket:
                return Activity(slot, post.doing)
            seconds = time.monotonic() - post.began
            return Activity(slot, "training", post.ticket.job, seconds, post.memory)

        return list(map(activity, sorted(self._placed, key=lambda slot: slot.index)))

    def close(self) -> None:
        """No worker may still be writing when the run folder is unlocked."""
        closing = [post.actor.close.remote().future() for post in self._posts if post.slot]
        futures.wait(closing, CLOSE_SECONDS)
        for post in list(self._posts):
            self._dismiss(post)

    def _call(self, post: _Post, handle: _Handle, reference: Any) -> None:
        reference.future().add_done_callback(
            lambda answer: self._events.put((post, handle, answer, time.monotonic()))
        )

    def _advance(self, seconds: float, timeout: float) -> None:
        self._timeout = timeout
        if time.monotonic() >= self._survey_due:
            self._survey()
        with suppress(queue.Empty):
            events = [self._events.get(timeout=seconds)]
            events += [self._events.get() for _ in range(self._events.qsize())]
            for post, handle, answer, arrived in events:
                if post not in self._posts:
                    continue
                try:
                    value = answer.result()
                except RayError as error:
                    self._lose(post, error)
                else:
                    handle(post, value, arrived)

    def _survey(self) -> None:
        """Follow the nodes that have gone and come."""
        nodes, now, demand = self._nodes, time.monotonic(), self._demand
        self._survey_due = now + SURVEY_SECONDS
        before = nodes.usable(demand)
        nodes.refresh()
        for node in before.keys() - nodes.alive.keys():
            self._notify(f"The node {nodes.name(node)} is gone. Its individuals run elsewhere.")
        for node in nodes.usable(demand).keys() - before.keys():
            self._notify(f"The node {nodes.name(node)} has joined.")
        for post in [post for post in self._placed.values() if post.node not in nodes.alive]:
            self._release(post, "its node died")
        while self._cooling and self._cooling[0][0] <= now:
            self._backlog.retries.append(self._cooling.popleft()[1])
        vacancies = self.slot_count - len(self._posts)
        for post in [post for post in self._posts if not post.slot][: max(0, -vacancies)]:
            self._dismiss(post)
        for _ in range(vacancies):
            self._hire()
        if any(post.doing != "out of use" for post in self._placed.values()):
            self._staffed_at = now
        elif now - self._staffed_at > PATIENCE_SECONDS:
            self._notify(f"Waiting for a node with {demand} free. 'ray status' shows what is used.")

    def _hire(self) -> None:
        demand = self._demand
        actor = self._station.options(
            num_cpus=demand.cpus,
            num_gpus=demand.gpus,
            memory=demand.memory or None,
            label_selector=self._nodes.selector(),
        ).remote()
        self._posts.add(post := _Post(actor))
        self._call(post, self._on_placed, post.actor.locate.remote())

    def _on_placed(self, post: _Post, place: tuple[str, str | None], _: float) -> None:
        post.node, gpus = place
        taken = {slot.index for slot in self._placed}
        index = next(index for index in itertools.count() if index not in taken)
        post.slot = Slot(index, gpus, self._settings.threads, node=self._nodes.name(post.node))
        self._placed[post.slot], post.probe = post, self._new_probe()
        loading = post.actor.load.remote(self._assignment, post.slot, post.probe, self._timeout)
        self._call(post, self._on_loaded, loading)

    def _on_loaded(self, post: _Post, problem: str | None, _: float) -> None:
        assert post.slot
        if problem:
            self._leave_out(post.node, problem)
            return
        post.has_loaded = self._has_loaded = True
        self._backlog.referee.add(post.slot)
        post.doing = "idle"
        self._name_left_out()

    def _dispatch(self) -> None:
        backlog = self._backlog
        backlog.review({slot: post.ticket for slot, post in self._placed.items() if post.ticket})
        idle = [
            (s, post) for s, post in self._placed.items() if post.has_loaded and not post.ticket
        ]
        for slot, post in idle:
            post.doing = backlog.barred(slot) or "idle"
            if post.doing != "idle" and post.has_worker:  # even an idle one holds GPU memory
                self._call(post, self._on_rested, post.actor.rest.remote())
            staffed = (other for other, there in self._placed.items() if there.has_worker)
            if post.doing == "idle" and (ticket := backlog.ticket_for(slot, staffed)):
                backlog.take(ticket)
                if ticket.alone:
                    post.actor.rest.remote()
                post.ticket, post.began, post.has_worker = ticket, time.monotonic(), True
                self._call(
                    post, self._on_report, post.actor.train.remote(ticket.job, self._timeout)
                )

    def _on_rested(self, post: _Post, *_: object) -> None:
        post.has_worker = post.ticket is not None

    def _on_report(self, post: _Post, report: Report | str, arrived: float) -> None:
        if isinstance(report, str):
            self._leave_out(post.node, report)
        elif outcome := report.outcome:
            ticket, post.ticket, post.memory = post.ticket, None, 0
            assert ticket
            ticket.setbacks += outcome.setbacks
            own = {"job": ticket.job, "setbacks": ticket.setbacks}
            outcome = replace(outcome, started=arrived + outcome.started, **own)
            self._backlog.referee.judge(ticket, outcome)
        else:
            post.memory = report.activity.memory
            self._call(post, self._on_report, post.actor.train.remote(None, self._timeout))

    def _lose(self, post: _Post, error: RayError) -> None:
        """Ray may take a minute to tell whether the node has died with the actor."""
        self._false_starts += not self._has_loaded
        if self._false_starts > MOST_LOSSES * self.slot_count:
            raise InputError(f"The cluster {cannot_run(error)}")
        if post.slot and isinstance(error, RayTaskError):
            self._leave_out(post.node, cannot_run(error))
            return
        is_memory = isinstance(error, OutOfMemoryError)
        self._release(post, "its node ran short of memory" if is_memory else "its actor died")
        # Its idle neighbours have probably died too, and would each lose a job to show it.
        for other in list(self._placed.values()):
            if other.node == post.node and other.has_loaded and not other.ticket:
                self._dismiss(other)

    def _release(self, post: _Post, cause: str) -> None:
        """Give up an actor, and put its job back."""
        self._dismiss(post)
        if not (ticket := post.ticket) or not post.slot:
            return
        ticket.lost_on.append(post.node)
        outcome = Outcome(
            ticket.job, post.slot, post.began, time.monotonic() - post.began, fault=cause
        )
        unexplained = [node for node in ticket.lost_on if node in self._nodes.usable(self._demand)]
        if len(unexplained) >= MOST_LOSSES:
            fault = f"{cause}, {len(unexplained)} times over"
            self._backlog.outcomes.append(replace(outcome, fault=fault, setbacks=ticket.setbacks))
        else:
            self._cooling.append((time.monotonic() + COOLING_SECONDS, ticket.set_back(outcome)))

    def _leave_out(self, node: str, problem: str) -> None:
        """The node is to blame only if the objective loads on another."""
        self._nodes.left_out[node] = problem
        for post in [post for post in self._posts if post.node == node or not post.slot]:
            self._release(post, "its node was left out")
        if not self._placed and not (self._has_loaded and self._nodes.usable(self._demand)):
            raise InputError(f"The node {self._nodes.name(node)} {problem}")
        if self._has_loaded:
            self._name_left_out()

    def _name_left_out(self) -> None:
        for node, problem in self._nodes.left_out.items():
            self._notify(f"The node {self._nodes.name(node)} is left out, because it {problem}")

    def _dismiss(self, post: _Post) -> None:
        self._posts.discard(post)
        ray.kill(post.actor)
        if post.probe:
            post.probe.unlink(missing_ok=True)
        if post.slot and self._placed.get(post.slot) is post:
            del self._placed[post.slot]
            if post.has_loaded:
                self._backlog.referee.remove(post.slot)
