"""Putting a population together: elites or starting points, then a strategy's candidates."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from numpy.random import Generator

from ..records import History, Individual, Result, Start
from ..settings import Settings
from ..space import Space
from .candidates import Candidate, Constraint, Gate, Strategy
from .genetic import Genetic
from .sampling import Grid, Random


def _strategies(space: Space, settings: Settings) -> list[Strategy]:
    """Random configs begin a genetic search, and fill in when its operators find nothing new."""
    if settings.strategy != "genetic":  # pbt begins at random too
        return [Grid(space) if settings.strategy == "grid" else Random(space)]
    # Scores on different parts of the data compare only within their generation.
    if settings.screening == "off" or settings.train_partition > 1:
        return [Genetic(space, settings), Random(space)]
    from .screening import Screening  # only this needs SciPy, which is slow to load

    return [Screening(space, settings), Random(space)]


class Breeder:
    def __init__(
        self, space: Space, settings: Settings, starts: Sequence[Start], allows: Constraint
    ) -> None:
        self._space, self._settings, self._allows = space, settings, allows
        self._strategies = _strategies(space, settings)
        self._is_restart = settings.path_to_population is not None
        self._listed = starts
        self._starts: dict[bytes, list[Start]] = defaultdict(list)
        for start in starts:
            self._starts[space.identity(space.genome(start.genes))].append(start)

    def starts_of(self, members: Sequence[Individual]) -> Iterator[Start | None]:
        """The start behind each member of the first population, if it has one."""
        unused = {identity: iter(starts) for identity, starts in self._starts.items()}
        for member in members:
            identity = self._space.identity(self._space.genome(member.genes))
            yield next(unused.get(identity, iter([])), None)

    def breed(self, history: History, rng: Generator) -> list[Individual]:
        """The next population. It is short, or empty, only when no untried config is found."""
        generation, gate = history.next_generation, Gate(history, self._allows)
        if self._settings.strategy == "replay":
            return self._next_stage(history)
        if self._settings.strategy == "pbt" and history.generation_count:
            from .pbt import Pbt  # it needs SciPy

            return Pbt(self._space, self._settings).next_members(history, gate, rng)
        elites = [self._elite(generation, *entry) for entry in enumerate(self._best(history))]
        is_first = not history.bred_count
        # Members that inherit weights can have equal genes and still differ.
        admits = (
            gate.allows if self._is_restart and self._settings.strategy == "pbt" else gate.admit
        )
        fresh = [c for c in self._starting_points() if admits(c.genome)] if is_first else []
        for strategy in [] if fresh and self._is_restart else self._strategies:
            if (count := self._settings.population - len(elites) - len(fresh)) > 0:
                fresh += itertools.islice(strategy.propose(history, gate, count, rng), count)
        children = [
            Individual(generation, index, self._space.named(genome), operator, parents)
            for index, (genome, operator, parents) in enumerate(fresh, start=len(elites))
        ]
        members = elites + children
        return [] if all(member.is_elite for member in members) else members

    def _next_stage(self, history: History) -> list[Individual]:
        before = history.last_generation
        if history.generation_count == len(self._listed) or any(r.has_failed for r in before):
            return []
        genes = self._listed[history.generation_count].genes
        descent = ("continued", [before[0].name]) if before else ("initial", [])
        return [Individual(history.next_generation, 0, genes, *descent)]

    def _best(self, history: History) -> list[Result]:
        """Elites that train again must hold their place in every generation."""
        best = history.best_first
        if self._settings.retrains_elites:
            best = history.ranking.best_first(history.last_generation) or best[:1]
        return best[: self._settings.elite_count]

    def _elite(self, generation: int, index: int, result: Result) -> Individual:
        operator = "retrained" if self._settings.train_partition > 1 else "elite"
        if self._settings.keep_weights and result.can_go_on:
            operator = "continued"
        return Individual(generation, index, result.genes, operator, [result.name])

    def _starting_points(self) -> Iterator[Candidate]:
        baseline = self._space.baseline()
        if not self._is_restart:
            yield Candidate(baseline, "baseline", [])
        for index, start in enumerate(self._listed):
            genome = self._space.genome(start.genes)
            is_baseline = not (index or self._settings.start_from_population) and (
                self._space.identity(genome) == self._space.identity(baseline)
            )
            yield Candidate(genome, "baseline" if is_baseline else "initial", [])
