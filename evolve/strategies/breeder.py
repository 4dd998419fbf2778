"""Putting a population together: elites or starting points, then a strategy's candidates."""

import itertools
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
    if settings.strategy != "genetic":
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
        self._starts: dict[bytes, Start] = {}
        for start in starts:
            self._starts.setdefault(space.identity(space.genome(start.genes)), start)

    def start_of(self, member: Individual) -> Start | None:
        return self._starts.get(self._space.identity(self._space.genome(member.genes)))

    def breed(self, history: History, rng: Generator) -> list[Individual]:
        """The next population. It is short, or empty, only when no untried config is found."""
        generation, gate = history.next_generation, Gate(history, self._allows)
        elites = [self._elite(generation, *entry) for entry in enumerate(self._best(history))]
        is_first = not history.generation_count
        fresh = [c for c in self._starting_points() if gate.admit(c.genome)] if is_first else []
        for strategy in [] if fresh and self._is_restart else self._strategies:
            if (count := self._settings.population - len(elites) - len(fresh)) > 0:
                fresh += itertools.islice(strategy.propose(history, gate, count, rng), count)
        children = [
            Individual(generation, index, self._space.named(genome), operator, parents)
            for index, (genome, operator, parents) in enumerate(fresh, start=len(elites))
        ]
        members = elites + children
        return [] if all(member.is_elite for member in members) else members

    def _best(self, history: History) -> list[Result]:
        """Elites that train again must hold their place in every generation."""
        best = history.best_first
        if self._settings.retrains_elites:
            best = history.ranking.best_first(history.last_generation) or best[:1]
        return best[: self._settings.elite_count]

    def _elite(self, generation: int, index: int, result: Result) -> Individual:
        operator = "retrained" if self._settings.train_partition > 1 else "elite"
        if self._settings.keep_weights and result.weight_bytes:
            operator = "continued"
        return Individual(generation, index, result.genes, operator, [result.name])

    def _starting_points(self) -> Iterator[Candidate]:
        baseline = self._space.baseline()
        if not self._is_restart or self._space.identity(baseline) == next(iter(self._starts), None):
            yield Candidate(baseline, "baseline", [])
        for start in self._starts.values():
            yield Candidate(self._space.genome(start.genes), "initial", [])
