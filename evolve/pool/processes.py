"""One warm worker per slot, each a fresh interpreter in its own process group.

A lost worker costs one job; its slot gets a new worker when there is work for it.
"""

import math
import time
from collections import Counter
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import cloudpickle

from ..errors import InputError, Notify
from ..units import amount, span
from .backlog import Backlog
from .jobs import Activity, Handler, Outcome
from .memory import SAMPLE_SECONDS, MemoryWatch
from .retries import Ticket
from .slots import Slot
from .worker_handle import WorkerHandle

# Once the objective has loaded, a worker that dies while loading it may have been unlucky.
LOAD_ATTEMPTS = 3
# A short time-out is meant for the jobs, not for the imports before them.
LEAST_LOAD_SECONDS = 3600
# A job is not blamed for passing the memory limit if earlier ones left this share of it behind.
INHERITED_SHARE = 0.05


class ProcessPool:
    def __init__(
        self,
        slots: list[Slot],
        handler: Handler,
        folder: Path,
        memory_limit: float,
        notify: Notify,
        in_actor: bool = False,
    ) -> None:
        self._in_actor = in_actor
        self._slots, self._folder, self._notify = slots, folder, notify
        self._handler = cloudpickle.dumps(handler)
        self._workers: dict[Slot, WorkerHandle] = {}
        self._backlog = backlog = Backlog(notify)
        self._referee = backlog.referee
        for slot in slots:
            self._referee.add(slot)
        self.has_gpus = slots[0].gpu is not None
        # A node has many actors, and one with no limit to guard measures only to show it.
        self._memory = MemoryWatch(memory_limit, is_lax=in_actor and memory_limit == math.inf)
        self._waiting: dict[Slot, str] = {}
        self._has_loaded = False
        self._failed_loads: Counter[Slot] = Counter()
        self._load_errors: dict[str, str] = {}

    @property
    def slot_count(self) -> int:
        return len(self._slots)

    def start(self, timeout: float) -> None:
        self._hire(self._slots)
        while not self._has_loaded:
            self._collect(SAMPLE_SECONDS, timeout)

    def submit(self, job: Any) -> None:
        self._backlog.submit(job)

    def next(self, deadline: float, timeout: float) -> Outcome | None:
        while not self._backlog.outcomes:
            if (remaining := deadline - time.monotonic()) <= 0:
                return None
            self._dispatch()
            self._collect(0 if self._backlog.outcomes else min(remaining, SAMPLE_SECONDS), timeout)
        self._dispatch()  # refill the slot before the caller turns to its records
        return self._backlog.outcomes.popleft()

    def activities(self) -> list[Activity]:
        def activity(slot: Slot) -> Activity:
            worker = self._workers.get(slot)
            if worker and worker.ticket:
                memory = self._memory.used.get(worker.process.pid, 0)
                return Activity(slot, "training", worker.ticket.job, worker.seconds, memory)
            starting = worker and worker.pid is None
            return Activity(slot, "starting" if starting else self._waiting.get(slot, "idle"))

        return list(map(activity, self._slots))

    def close(self) -> None:
        for worker in self._workers.values():
            worker.dismiss()
        while self._workers:
            self._workers.popitem()[1].kill()

    def _hire(self, slots: list[Slot]) -> None:
        for slot in slots:
            self._workers[slot] = WorkerHandle(slot, self._folder, self._in_actor)
        for slot in slots:  # a large handler blocks until its worker is up, so start all first
            self._workers[slot].send((slot, self._handler))

    def _dismiss(self, worker: WorkerHandle) -> None:
        self._workers.pop(worker.slot).kill()

    def _dispatch(self) -> None:
        backlog = self._backlog
        running = {w.slot: w.ticket for w in self._workers.values() if w.ticket}
        backlog.review(running)
        busy = [w.process.pid for w in self._workers.values() if not w.is_idle]
        self._waiting, vacant = {}, []
        for slot in (slot for slot in self._slots if slot not in running):
            worker = self._workers.get(slot)
            if reason := "out of use" if slot.device in self._load_errors else backlog.barred(slot):
                self._waiting[slot] = reason
                if worker:  # even an idle one holds memory on its GPU
                    self._dismiss(worker)
            elif (not worker or worker.is_idle) and (
                ticket := backlog.ticket_for(slot, self._workers)
            ):
                if not self._memory.has_room(busy, worker.process.pid if worker else None):
                    self._waiting[slot] = "waiting for memory"
                    self._notify("Some slots wait, because memory is too short for more jobs.")
                    continue
                busy.append(worker.process.pid if worker else 0)
                if not worker or not self._give(worker, ticket):
                    vacant.append(slot)
        self._hire(vacant)

    def _give(self, worker: WorkerHandle, ticket: Ticket) -> bool:
        """False if the worker had to go instead."""
        is_stale = (ticket.alone or ticket.needs_fresh_worker) and worker.has_served
        if is_stale or worker.process.poll() is not None:
            self._dismiss(worker)
            return False
        self._backlog.take(ticket)
        worker.begin(ticket)
        return True

    def _collect(self, seconds: float, timeout: float) -> None:
        workers = list(self._workers.values())
        readable = wait([worker.connection for worker in workers], seconds)
        for worker in workers:
            if worker.connection in readable:
                self._receive(worker)
            elif worker.process.poll() is not None:
                self._lose(worker, worker.cause_of_death())
            elif worker.ticket and worker.seconds > timeout:
                worker.log_stack()
                self._lose(worker, f"it ran past the time-out of {span(timeout)}", timed_out=True)
            elif worker.pid is None and worker.seconds > max(timeout, LEAST_LOAD_SECONDS):
                self._lose(worker, f"the worker hung for {span(worker.seconds)}")
        longest = max((worker.seconds for worker in workers if not worker.is_idle), default=0)
        if self._memory.sample([worker.process.pid for worker in self._workers.values()], longest):
            self._guard_memory()

    def _receive(self, worker: WorkerHandle) -> None:
        try:
            reply = worker.connection.recv()
        except (EOFError, OSError):
            self._lose(worker, worker.cause_of_death())
            return
        if reply.error:
            self._dismiss(worker)
            self._fail_to_load(worker.slot, reply.error)
        elif worker.ticket:
            ticket, outcome = worker.finish(value=reply.value)
            worker.gained_bytes = reply.gained_bytes
            self._memory.learn_from(worker.process.pid)
            # A CUDA error can spoil its process for every later job.
            if reply.is_spent or (outcome.error and worker.slot.gpu is not None):
                self._dismiss(worker)
            self._referee.judge(ticket, outcome)
        else:
            worker.pid, self._has_loaded = reply.value, True
            self._failed_loads[worker.slot] = 0
            self._load_errors.pop(worker.slot.device, None)
            while self._load_errors:
                self._referee.take_out(*self._load_errors.popitem())

    def _lose(self, worker: WorkerHandle, fault: str, timed_out: bool = False) -> None:
        self._dismiss(worker)
        if worker.ticket:
            self._referee.judge(*worker.finish(fault=fault, timed_out=timed_out))
        elif worker.pid is None:
            error = f"While loading the objective, {fault}. Try importing it by itself."
            self._fail_to_load(worker.slot, error)

    def _fail_to_load(self, slot: Slot, error: str) -> None:
        """The GPU is to blame if the objective loads on another."""
        self._failed_loads[slot] += 1
        if self._has_loaded and self._failed_loads[slot] < LOAD_ATTEMPTS:
            return
        if self._has_loaded and len(self._referee.in_use) > 1:
            self._referee.take_out(slot.device, error)
            return
        self._load_errors[slot.device] = error
        if self._load_errors.keys() >= set(self._referee.in_use):
            raise InputError(error)

    def _guard_memory(self) -> None:
        memory = self._memory
        workers = {worker.process.pid: worker for worker in self._workers.values()}
        over = [w for pid, w in workers.items() if w.ticket and memory.used[pid] > memory.limit]
        for worker in over:
            self._dismiss(worker)
            fault = f"it went past the memory limit of {amount(memory.limit)}"
            ticket, outcome = worker.finish(fault=fault)
            if worker.gained_bytes > INHERITED_SHARE * memory.limit:
                ticket.needs_fresh_worker = True
                self._backlog.retries.append(ticket.set_back(outcome))
            else:
                self._backlog.outcomes.append(outcome)
        if not over and (crowd := [workers[pid] for pid in memory.crowding()]):
            # The one with the least work to lose gives way, so the oldest job always ends.
            worker = max(crowd, key=lambda each: (each.ticket is None, each.started))
            memory.learn_from(worker.process.pid)
            self._dismiss(worker)
            if worker.ticket:
                ticket, outcome = worker.finish(fault="the machine ran short of memory")
                self._backlog.retries.append(ticket.set_back(outcome))
