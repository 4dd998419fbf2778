"""The generation loop.

It always starts at the first generation and takes from the run folder whatever is already there,
so resuming is the same as running. Every random draw comes from (seed, generation, index).

A generation is opened, which breeds it and queues its jobs, and later closed, which adds its
results to the history. With `overlap` several are open at once. The order of opening and closing
follows from the settings alone, so no result depends on which job ends first.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from . import limits
from .dispatcher import Dispatcher
from .errors import EvolveError, InputError, silent
from .failures import Streak, giving_up
from .pool.jobs import Pool
from .publisher import Publisher
from .records import History, Individual, Population, Ranking, Result
from .space import Space
from .starting.restart import INHERITED, Prints
from .stopping import median_rule
from .store import Manifest, ModelFolder, RunFolder, State
from .store.files import DamagedFile
from .strategies import Breeder, Constraint
from .survivors import Selector, WeightKeeper, survivors
from .tasks import Planner
from .watching.heartbeat import Heartbeat
from .watching.idleness import IdleWatch
from .watching.progress import Progress, Status


class Loop:
    def __init__(
        self,
        folder: RunFolder,
        manifest: Manifest,
        allows: Constraint,
        earlier: tuple[dict[str, Result], State],
        pool: Pool,
        clock: limits.Clock,
        progress: Progress,
    ) -> None:
        self._folder, self._pool, self._clock, self._progress = folder, pool, clock, progress
        self._settings = settings = manifest.settings
        self._space = space = Space(manifest.config)
        self._results, state = earlier
        self._planner = Planner(folder, manifest, pool.has_gpus, progress.say)
        self._publisher, self._prints = Publisher(folder, settings, space), Prints(manifest, space)
        self._breeder = Breeder(space, settings, manifest.starts, allows)
        self._dispatcher = Dispatcher(pool, settings, clock)
        self._heartbeat = Heartbeat(folder, pool, clock, state)
        self._ranking = Ranking(settings.direction)
        self._history = History(space, self._ranking, settings.start_from_population or 0)
        self._selector = Selector(folder, settings, progress.say)
        self._weights = WeightKeeper(folder, settings)
        self._status, self._streak, self._stall = Status(), Streak(), limits.Stall(settings)
        self._idleness = IdleWatch(settings, self._heartbeat, progress.say_once)
        # Given starting points are there to be bred from, so nothing runs ahead of them.
        self._blind_generations = 1 if manifest.starts else min(2, settings.generations_at_once)
        # How many individuals were queued for each open generation.
        self._queued: dict[int, int] = {}
        # The ensemble that the newest population was bred with.
        self._members: list[str] = []
        for result in self._results.values():
            self._count(result)

    def run(self) -> None:
        ended_by = "error"
        try:
            self._show()
            self._publisher.mend_configs(self._results, self._progress.say)
            ended_by = self._evolve()
        except KeyboardInterrupt:
            ended_by = "signal"
            # It may have struck between saving a result and counting it.
            self._results = self._folder.read_results(silent)
            raise
        finally:
            self._pool.close()
            self._heartbeat.end(ended_by)
            self._members = self._folder.last_members()
            self._publish(self._ranking.best_first(self._results.values()), is_final=True)
        if ended_by == "failures" or self._status.best is None:
            raise self._failure()

    def _evolve(self) -> str:
        """Once a reason to end is found, the open generations are still finished."""
        history, ending = self._history, None
        while True:
            while not ending and self._may_open():
                ending = self._limit_reached() or self._open()
            if not history.pending:
                return ending if ending == "failures" else self._limit_reached() or ending or ""
            members = history.pending[0]
            for result in self._dispatcher.results(members[0].population, self._show):
                self._add(result)
                self._progress.remark(result, self._settings.inherits_weights)
            if any(member.trained_in not in self._results for member in members):  # cut short
                return "time" if self._dispatcher.awaited else "evaluations"
            ending = self._close(members, ending == "failures") or ending

    def _may_open(self) -> bool:
        history = self._history
        if not history.generation_count:  # with no scores to breed from, all would be random
            return len(history.pending) < self._blind_generations
        return len(history.pending) < self._settings.generations_at_once

    def _open(self) -> str | None:
        history, generation = self._history, self._history.next_generation
        stored = self._folder.population(generation).read(self._progress.say)
        if not (population := stored or self._breed(generation)):
            return "exhausted"
        self._members, members = population.ensemble, population.members
        self._publisher.carry_elites(members, self._results)
        if not history.bred_count:
            self._reuse(members)
        history.expect(members)
        self._queued[generation] = self._submit(members)
        return None

    def _close(self, members: Sequence[Individual], has_given_up: bool) -> str | None:
        history, streak = self._history, self._streak
        self._show()
        trained = self._queued.pop(members[0].population)
        history.add(members, self._results)
        self._stall.add(history)
        self._dispatcher.default_timeout.is_informed = bool(history.best_first)
        if has_given_up:
            return "failures"
        streak.add([self._results[m.name] for m in members if not m.is_elite])
        is_last = not self._folder.population(history.next_generation).path.exists()
        if (is_last and streak.results and not history.best_first) or (trained and streak.is_long):
            return "failures"
        if trained:
            self._progress.remark_on_sameness(history.last_generation)
            needed = self._publish(history.best_first) + history.last_generation
            if is_last:  # or a later one may still need them
                ahead = (member.trained_in for later in history.pending for member in later)
                self._weights.prune([*needed, *filter(None, map(self._results.get, ahead))])
            self._progress.end_generation(self._status)
            self._idleness.remark(history.generation_count, self._results.values())
        return None

    @property
    def _evaluations_begun(self) -> int:
        return self._status.evaluations + self._dispatcher.awaited.total()

    def _limit_reached(self) -> str | None:
        return limits.reached(
            self._settings, self._history, self._stall, self._evaluations_begun, self._clock.seconds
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
        population = Population(
            members,
            [member.name for member in ensemble.members] if ensemble else [],
            [self._prints.of(self._space.genome(member.genes)) for member in members],
            {name: getattr(self._settings, name) for name in INHERITED},
        )
        self._folder.population(generation).write(population)
        return population

    def _reuse(self, members: Sequence[Individual]) -> None:
        """Copy the results that earlier runs have. One that is gone by now is trained instead."""
        for member, start in zip(members, self._breeder.starts_of(members), strict=True):
            if member.name in self._results or not start or not start.source:
                continue
            source = ModelFolder(Path(start.source))
            with suppress(DamagedFile):
                if (old := source.read_training()) and old.score == start.score:
                    result = replace(old, **vars(member), reused_from=start.source)
                    result = replace(result, started=0.0, finished=0.0)
                    model = self._folder.model(member.name)
                    config = self._publisher.saved_config(result)
                    self._add(model.copy_from(source, result, config, start.with_weights))

    def _submit(self, members: Sequence[Individual]) -> int:
        """Queue the members that have no result, as far as the limits allow; count them."""
        settings = self._settings
        untrained = [m for m in members if not m.is_elite and m.name not in self._results]
        if settings.evaluations:
            untrained = untrained[: settings.evaluations - self._evaluations_begun]
        successor = members[0].population + settings.generations_at_once
        if self._folder.population(successor).path.exists():
            for member in untrained:
                self._progress.say(
                    f"{member.name} has no result.json with a score. Training it again."
                )
        stops = untrained and settings.stops_early
        rule = median_rule(self._history, self._progress.say_once) if stops else None
        jobs = self._planner.jobs(members, untrained, self._results, rule)
        if self._planner.stack_size > 1 and 0 < len(jobs) < (slots := self._pool.slot_count):
            self._progress.say_once(f"A smaller --stack would give work to all {slots} slots.")
        self._dispatcher.submit(jobs)
        return len(untrained)

    def _add(self, result: Result) -> None:
        self._results[result.name] = result
        self._count(result)

    def _count(self, result: Result) -> None:
        status = self._status
        status.count(result)
        self._weights.add(result)
        self._dispatcher.default_timeout.add(result)
        if result.status == "ok":
            status.best = min(status.best or result, result, key=self._ranking.key)

    def _show(self) -> None:
        status, history, awaited = self._status, self._history, self._dispatcher.awaited
        status.generation = history.first_generation + history.generation_count
        status.seconds = self._clock.seconds
        unfinished = sum(awaited[number] / count for number, count in self._queued.items() if count)
        status.share = limits.share_used(
            self._settings,
            history.bred_count - unfinished,
            status.evaluations,
            status.seconds,
            self._space.size,
        )
        self._progress.update(status, self._pool.activities)
        self._heartbeat.beat(status.share)

    def _survivors(self, best_first: Sequence[Result]) -> list[Result]:
        return survivors(self._settings, best_first, self._members, self._results)

    def _publish(self, best_first: Sequence[Result], is_final: bool = False) -> list[Result]:
        """Bring the ensemble and the derived files up to date, and return the survivors."""
        candidates = self._survivors(best_first)
        self._status.ensemble = ensemble = self._selector.select(candidates)
        self._folder.write_ensemble(ensemble)
        if best_first:
            self._publisher.write_best(best_first[0], self._results)
        self._publisher.write_table(self._results, is_final)
        return candidates

    def _failure(self) -> EvolveError:
        if failed := self._streak.results or [r for r in self._results.values() if r.has_failed]:
            return giving_up(self._folder, self._settings, failed)
        if not self._folder.populations() and self._settings.constraint:
            return InputError(
                "The constraint allows none of the configs that were drawn. "
                "Loosen it, narrow the ranges, or give a config that meets it as 'initial'."
            )
        return EvolveError(
            "No individual finished in time. "
            f"Go on with: {self._folder.command('resume')} --time ..."
        )
