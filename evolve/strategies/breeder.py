"""Putting a population together: elites or starting points, then a strategy's candidates."""

import itertools
from collections.abc import Iterator, Sequence

from numpy.random import Generator

from ..records import History, Individual, Start
from ..settings import Settings
from ..space import Space
from .candidates import Candidate, Constraint, Gate, Strategy
from .genetic import Genetic
from .sampling import Grid, Random


def _strategies(space: Space, settings: Settings) -> list[Strategy]:
    """Random configs begin a genetic search, and fill in when its operators find nothing new."""
    if settings.strategy != "genetic":
        return [Grid(space) if settings.strategy == "grid" else Random(space)]
    if settings.screening == "off":
        return [Genetic(space, settings), Random(space)]
    from .screening import Screening  # only this needs SciPy, which is slow to load

    return [Screening(space, settings), Random(space)]


class Breeder:
    def __init__(
        self, space: Space, settings: Settings, starts: Sequence[Start], allows: Constraint
    ) -> None:
        self._space, self._settings, self._allows = space, settings, allows
        self._strategies = _strategies(space, settings)
        self._starts: dict[bytes, Start] = {}
        for start in starts:
            self._starts.setdefault(space.identity(space.genome(start.genes)), start)

    def start_of(self, member: Individual) -> Start | None:
        return self._starts.get(self._space.identity(self._space.genome(member.genes)))

    def breed(self, history: History, rng: Generator) -> list[Individual]:
        """The next population. It is short, or empty, only when no untried config is found."""
        generation, gate = len(history.generations), Gate(history, self._allows)
        elites = [
            Individual(generation, index, elite.genes, "elite", [elite.name])
            for index, elite in enumerate(history.best_first[: self._settings.elite_count])
        ]
        fresh = [] if generation else [c for c in self._starting_points() if gate.admit(c.genome)]
        for strategy in self._strategies:
            if (count := self._settings.population - len(elites) - len(fresh)) > 0:
                fresh += itertools.islice(strategy.propose(history, gate, count, rng), count)
        children = [
            Individual(generation, index, self._space.named(genome), operator, parents)
            for index, (genome, operator, parents) in enumerate(fresh, start=len(elites))
        ]
        return elites + children if children else []

    def _starting_points(self) -> Iterator[Candidate]:
        yield Candidate(self._space.baseline(), "baseline", [])
        for start in self._starts.values():
            yield Candidate(self._space.genome(start.genes), "initial", [])
