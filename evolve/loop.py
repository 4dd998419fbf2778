"""The generation loop.

It always starts at generation 0 and takes from the run folder whatever is already there, so
resuming is the same as running. Every random draw comes from (seed, generation, index).
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from . import limits
from .errors import EvolveError, InputError
from .evaluator import Evaluation, Task
from .pool.jobs import Outcome, Pool
from .progress import Progress, Status
from .records import History, Individual, Population, Ranking, Result
from .results_table import results_table
from .settings import Settings, is_from_python
from .space import Space
from .stopping import median_rule
from .store import ModelFolder, RunFolder, State
from .store.files import DamagedFile
from .strategies import Breeder
from .survivors import Selector, WeightKeeper, survivors

# A run gives up when this many generations and individuals in a row have all failed.
FAILED_GENERATIONS, FAILED_INDIVIDUALS = 3, 12


class Loop:
    def __init__(
        self,
        folder: RunFolder,
        space: Space,
        settings: Settings,
        breeder: Breeder,
        results: dict[str, Result],
        pool: Pool,
        cost: Callable[[dict[str, Any]], float],
        clock: limits.Clock,
        progress: Progress,
    ) -> None:
        self._folder, self._space, self._settings, self._results = folder, space, settings, results
        self._pool, self._cost, self._clock, self._progress = pool, cost, clock, progress
        self._breeder = breeder
        self._ranking = Ranking(settings.direction)
        self._history = History(space, self._ranking)
        self._selector = Selector(folder, settings, progress.say)
        self._weights = WeightKeeper(folder, settings, results)
        self._status = Status()
        self._longest_job = 0.0
        self._table_due = 0.0
        self._published_best: str | None = None
        self._failure_streak: list[Result] = []
        # The ensemble that the current population was bred with.
        self._members: list[str] = []
        for result in results.values():
            self._count(result)

    def run(self) -> None:
        ended_by = None
        self._folder.write_state(State(self._clock.seconds, ended_by))
        try:
            ended_by = self._evolve()
        except KeyboardInterrupt:
            ended_by = "signal"
            # It may have struck between saving a result and counting it.
            self._results = self._folder.read_results(lambda _: None)
            raise
        finally:
            self._pool.close()
            self._folder.write_state(State(self._clock.seconds, ended_by))
            self._table_due, self._members = 0.0, self._folder.last_members()
            self._publish(self._ranking.best_first(self._results.values()))
        if ended_by == "failures" or self._status.best is None:
            raise self._failure()

    def _evolve(self) -> str:
        while not (limit := self._limit_reached()):
            generation = len(self._history.generations)
            stored = self._folder.read_population(generation, self._progress.say)
            if not (population := stored or self._breed(generation)):
                return "exhausted"
            self._members = population.ensemble
            self._carry_elites(population.members)
            if generation == 0:
                self._reuse(population.members)
            trained = self._train(population.members)
            if any(member.trained_in not in self._results for member in population.members):
                continue  # a limit cut the generation short
            self._history.add(population.members, self._results)
            if trained and self._keeps_failing(population.members):
                return "failures"
            if trained:
                needed = self._publish(self._history.best_first) + self._history.generations[-1]
                if not self._folder.has_population(generation + 1):  # or it may still need them
                    self._weights.prune(needed)
                self._progress.end_generation(self._status)
        return limit

    def _limit_reached(self) -> str | None:
        return limits.reached(
            self._settings, self._history, self._status.evaluations, self._clock.seconds
        )

    def _breed(self, generation: int) -> Population | None:
        rng = np.random.default_rng([self._settings.seed, generation])
        members = self._breeder.breed(self._history, rng)
        if not members:
            return None
        # If a lost population.json is bred again, what was trained from it still stands.
        for index, member in enumerate(members):
            if known := self._results.get(member.name):
                members[index] = Individual(**{name: getattr(known, name) for name in vars(member)})
        ensemble = self._selector.select(self._survivors(self._history.best_first))
        population = Population(members, [m.name for m in ensemble.members] if ensemble else [])
        self._folder.write_population(generation, population)
        return population

    def _config(self, individual: Individual) -> dict[str, Any]:
        return self._space.config(self._space.genome(individual.genes))

    def _carry_elites(self, members: Sequence[Individual]) -> None:
        for elite in (member for member in members if member.is_elite):
            score = self._results[elite.trained_in].score
            self._folder.model(elite.name).write_elite(elite, self._config(elite), score)

    def _reuse(self, members: Sequence[Individual]) -> None:
        """Copy the results that earlier runs have. One that is gone by now is trained instead."""
        for member in (member for member in members if member.name not in self._results):
            if not (start := self._breeder.start_of(member)) or not start.source:
                continue
            source = ModelFolder(Path(start.source))
            with suppress(DamagedFile):
                if (old := source.read_result()) and old.score == start.score:
                    result = replace(old, **vars(member), finished=0.0, reused_from=start.source)
                    model, config = self._folder.model(member.name), self._config(member)
                    self._add(model.copy_from(source, result, config, start.with_weights))

    def _train(self, members: Sequence[Individual]) -> int:
        """Train the members that have no result, as far as the limits allow; count them."""
        settings = self._settings
        untrained = [m for m in members if not m.is_elite and m.name not in self._results]
        if settings.evaluations:
            untrained = untrained[: settings.evaluations - self._status.evaluations]
        if self._folder.has_population(members[0].population + 1):
            for member in untrained:
                self._progress.say(
                    f"{member.name} has no result.json with a score. Training it again."
                )
        stops = untrained and settings.stops_early
        rule = median_rule(self._history, self._progress.say_once) if stops else None
        tasks = [Task(self._folder, m, self._config(m), self._seeds(m), rule) for m in untrained]
        # The baseline goes first, so that even a short run has it to compare with.
        tasks.sort(key=lambda t: (t.individual.operator != "baseline", -self._cost(t.config)))
        for task in tasks:
            self._pool.submit(task)
        for done in range(len(tasks)):
            self._show(done / len(tasks))
            timeout = settings.timeout or max(3600, 20 * self._longest_job)
            outcome = self._pool.next(self._clock.deadline(settings.time), timeout)
            if outcome is None:
                return done
            self._record(outcome)
        return len(tasks)

    def _seeds(self, individual: Individual) -> list[int]:
        key = (individual.population, individual.model)
        sequence = np.random.SeedSequence(self._settings.seed, spawn_key=key)
        # Some libraries take only 31 bits.
        return (sequence.generate_state(self._settings.repeats) >> 1).tolist()

    def _record(self, outcome: Outcome) -> None:
        evaluation = outcome.value or Evaluation(error=outcome.fault)
        if evaluation.disk_fault:
            raise evaluation.disk_fault
        result = Result(
            **vars(outcome.job.individual),
            status="timeout" if outcome.timed_out else evaluation.status,
            score=evaluation.score,
            error=evaluation.error,
            metrics=evaluation.metrics,
            seed=outcome.job.seeds[0],
            device=outcome.slot.device,
            slot=outcome.slot.index,
            seconds=round(outcome.seconds, 4),
            finished=round(self._clock.seconds, 4),
            files=evaluation.files,
            curve=evaluation.curve,
            total_steps=evaluation.total_steps,
            projected_score=evaluation.projected_score,
            scores=evaluation.scores,
        )
        self._folder.model(result.name).write_result(result)
        self._add(result)
        if result.error:
            self._progress.failure(result)

    def _add(self, result: Result) -> None:
        self._results[result.name] = result
        self._weights.add(result)
        self._count(result)

    def _count(self, result: Result) -> None:
        status = self._status
        status.count(result)
        if result.status != "timeout":
            self._longest_job = max(self._longest_job, result.seconds)
        if result.status == "ok":
            status.best = min(status.best or result, result, key=self._ranking.key)

    def _show(self, share_of_generation: float) -> None:
        status = self._status
        status.generation, status.seconds = len(self._history.generations), self._clock.seconds
        status.share = limits.share_used(
            self._settings,
            status.generation + share_of_generation,
            status.evaluations,
            status.seconds,
            self._space.size,
        )
        self._progress.update(status)

    def _survivors(self, best_first: Sequence[Result]) -> list[Result]:
        members = [self._results[name] for name in self._members if name in self._results]
        return survivors(self._settings, best_first, members)

    def _publish(self, best_first: Sequence[Result]) -> list[Result]:
        """Bring the ensemble and the derived files up to date, and return the survivors."""
        candidates = self._survivors(best_first)
        self._status.ensemble = ensemble = self._selector.select(candidates)
        self._folder.write_ensemble(ensemble)
        if best_first and best_first[0].name != self._published_best:
            self._folder.write_best_config(self._config(best_first[0]))
            self._published_best = best_first[0].name
        if (started := time.monotonic()) >= self._table_due:
            self._folder.write_table(*results_table(self._space, self._results.values()))
            # Rewriting a long table after every quick generation would take over the run.
            self._table_due = started + 50 * (time.monotonic() - started)
        return candidates

    def _keeps_failing(self, members: Sequence[Individual]) -> bool:
        results = [self._results[member.name] for member in members if not member.is_elite]
        if not all(result.has_failed for result in results):
            self._failure_streak = []
            return False
        streak = self._failure_streak = self._failure_streak + results
        generations = streak[-1].population - streak[0].population + 1
        long = generations >= FAILED_GENERATIONS and len(streak) >= FAILED_INDIVIDUALS
        return long or not self._history.best_first

    def _failure(self) -> EvolveError:
        failed = self._failure_streak or list(self._results.values())
        if not failed and not self._folder.has_population(0) and self._settings.constraint:
            return InputError(
                "The constraint allows none of the configs that were drawn. "
                "Loosen it, narrow the ranges, or give a config that meets it as 'initial'."
            )
        if not failed:
            return EvolveError(
                "No individual finished in time. "
                f"Go on with: {self._folder.command('resume')} --time ..."
            )
        error, count = Counter(result.error for result in failed).most_common(1)[0]
        log = self._folder.model(next(r.name for r in failed if r.error == error)).err
        again = f"{self._folder.command('resume')} --retry-failed"
        if is_from_python(self._settings.function):  # resuming would use the saved, unmended one
            again = f"evolve.search(..., out={self._folder.shown!r})"
        return EvolveError(
            f"The last {len(failed)} individuals all failed, {count} of them with: {error}\n"
            f"See {log}\nOnce the cause is mended, go on with: {again}\n"
            "If the config or a search setting must change, start a new run instead."
        )
