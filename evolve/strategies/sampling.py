"""The strategies that do not look at scores."""

from collections.abc import Iterator

from numpy.random import Generator

from ..records import History
from ..space import Space
from ..space.genes import Values
from .candidates import Candidate, Gate

# Hypercubes to draw before concluding that new configs are rare.
ROUNDS = 8
# Draws to spend on a generation where they are, as under a tight constraint.
MOST_DRAWS, DRAWS_AT_ONCE = 100_000, 500


class Random:
    """A Latin hypercube for each generation."""

    def __init__(self, space: Space) -> None:
        self._space = space

    def propose(
        self, history: History, gate: Gate, count: int, rng: Generator
    ) -> Iterator[Candidate]:
        for genome in filter(gate.admit, self._genomes(count, len(history.tried), rng)):
            yield Candidate(genome, "random", [])

    def _genomes(self, count: int, tried: int, rng: Generator) -> Iterator[Values]:
        space = self._space
        for _ in range(ROUNDS):
            yield from space.sample(count, rng)
        is_small = space.size <= MOST_DRAWS + tried
        for _ in range(1 if is_small else MOST_DRAWS // DRAWS_AT_ONCE):
            yield from space.sample(DRAWS_AT_ONCE, rng)
        if is_small:
            yield from space.walk()


class Grid:
    """Every config in order, with the last gene changing fastest."""

    def __init__(self, space: Space) -> None:
        # All that it has passed was tried or is forbidden, so it never needs to start over.
        self._genomes = space.walk()

    def propose(
        self, history: History, gate: Gate, count: int, rng: Generator
    ) -> Iterator[Candidate]:
        return (Candidate(genome, "grid", []) for genome in filter(gate.admit, self._genomes))
