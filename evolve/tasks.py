"""From the members of a population to the jobs that train them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .errors import Notify
from .plugins import Stacking, find_model
from .records import Individual, Result
from .space import Space
from .stopping import MedianRule
from .store import Manifest, RunFolder

# Networks train faster together on a GPU, and no slower apart on a CPU, where cores are many.
GPU_STACK = 16


@dataclass(frozen=True)
class Task:
    """`parent` has the weights to go on from.

    A shadow's result is not wanted. It trains only so that a stack is the same as it was, or would
    have been, without an interruption: its size and order can change the last digits.
    """

    individual: Individual
    config: dict[str, Any]
    seeds: list[int]  # one for each repeat of each fold
    rule: MedianRule | None
    parent: Result | None
    is_shadow: bool = False


@dataclass(frozen=True)
class Job:
    """Several tasks train as one stack."""

    run: RunFolder
    tasks: list[Task]
    setbacks: list[str] = field(default_factory=list)

    @property
    def wanted(self) -> list[Task]:
        return [task for task in self.tasks if not task.is_shadow]

    @property
    def name(self) -> str:
        first, *others = self.wanted
        return first.individual.name + (f" and {len(others)} more" if others else "")


class Planner:
    def __init__(
        self, folder: RunFolder, manifest: Manifest, has_gpus: bool, notify: Notify
    ) -> None:
        self._folder, self._manifest, self._notify = folder, manifest, notify
        self._settings = settings = manifest.settings
        self._space = Space(manifest.config)
        self._model = find_model(settings.model) if settings.model else None
        self._stacking = self._model if isinstance(self._model, Stacking) else None
        stacks = self._stacking and settings.strategy == "pbt" and settings.repeats == 1
        self.stack_size = (settings.stack or (GPU_STACK if has_gpus else 1)) if stacks else 1

    def _config(self, individual: Individual) -> dict[str, Any]:
        return self._space.config_of(individual.genes)

    def jobs(
        self,
        members: Sequence[Individual],
        untrained: Sequence[Individual],
        results: Mapping[str, Result],
        rule: MedianRule | None,
    ) -> list[Job]:
        """In the order in which they should start."""
        wanted = {member.name for member in untrained}

        def task(member: Individual) -> Task:
            config, is_shadow = self._config(member), member.name not in wanted
            parent = self._parent(member, config, results)
            own_rule = None if parent else rule
            return Task(member, config, self._seeds(member), own_rule, parent, is_shadow)

        jobs = [
            Job(self._folder, list(map(task, stack)))
            for stack in self._stacks(members)
            if any(member.name in wanted for member in stack)
        ]
        # The baseline goes first, so that even a short run has it to compare with.
        return sorted(
            jobs, key=lambda j: (j.tasks[0].individual.operator != "baseline", -self._cost(j))
        )

    def _stacks(self, members: Sequence[Individual]) -> list[list[Individual]]:
        if not self._stacking or (size := self.stack_size) == 1:
            return [[member] for member in members]
        alike = defaultdict(list)
        for member in members:
            alike[self._stacking.stack_key(self._config(member))].append(member)
        return [group[i : i + size] for group in alike.values() for i in range(0, len(group), size)]

    def _cost(self, job: Job) -> float:
        facts = self._manifest.facts
        return sum(self._model.cost(task.config, facts) for task in job.tasks) if self._model else 0

    def _parent(
        self, member: Individual, config: dict[str, Any], results: Mapping[str, Result]
    ) -> Result | None:
        if not member.donor:
            return None
        parent, model = results[member.donor], self._stacking
        if not self._folder.model(parent.name).has_model(parent):
            problem = "are gone"
        elif model and model.shape(config) != model.shape(self._config(parent)):
            problem = "have another shape"
        else:
            return parent
        self._notify(f"{member.name} starts afresh: the weights of {parent.name} {problem}.")
        return None

    def _seeds(self, member: Individual) -> list[int]:
        settings, key = self._settings, (member.population, member.model)
        if settings.strategy == "replay":
            stage = self._manifest.starts[member.population - (settings.start_from_population or 0)]
            key = (member.population, stage.seeded_as or 0)
        # A shuffle by the seed must deal the same folds in every call.
        sequence = np.random.SeedSequence(settings.seed, spawn_key=() if settings.folds else key)
        seeds = sequence.generate_state(settings.repeats) >> 1  # some libraries take only 31 bits
        return seeds.repeat(settings.folds or 1).tolist()
