"""Broods: many children at once, each with its descent."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ..records import Result
from ..settings import Settings
from ..space import Genomes, Space
from ..space.genes import Power
from .candidates import Candidate
from .operators import crossover, differing_genes, mutate, select_pairs

NOBODY = -1


class Brood(NamedTuple):
    """`parents` is (child, 2): positions in a list of individuals, or NOBODY."""

    genomes: Genomes
    parents: NDArray[np.intp]
    mutated: NDArray[np.bool_]

    @classmethod
    def of_strangers(cls, genomes: Genomes) -> Self:
        return cls(genomes, np.full((len(genomes), 2), NOBODY), np.zeros(len(genomes), dtype=bool))

    @classmethod
    def joined(cls, *broods: Self) -> Self:
        return cls(*map(np.concatenate, zip(*broods, strict=True)))

    def only(self, rows: Sequence[int] | NDArray[np.intp]) -> Self:
        return type(self)(self.genomes[rows], self.parents[rows], self.mutated[rows])

    def mutants(self, space: Space, probability: float, power: Power, rng: Generator) -> Self:
        genomes = mutate(space, self.genomes, probability, power, rng)
        moved = differing_genes(self.genomes, genomes).any(axis=1)
        return self._replace(genomes=genomes, mutated=self.mutated | moved)

    def candidate(self, row: int, individuals: Sequence[Result]) -> Candidate:
        names = [individuals[parent].name for parent in self.parents[row] if parent != NOBODY]
        steps = ["crossover"] * (len(names) == 2) + ["mutation"] * bool(self.mutated[row])
        return Candidate(self.genomes[row], "+".join(steps) if names else "random", names)


def mate(space: Space, parents: Genomes, count: int, settings: Settings, rng: Generator) -> Brood:
    """Children of `parents`, which come best first, before any mutation."""
    pairs = select_pairs(len(parents), count, rng)
    first, second = parents[pairs[:, 0]], parents[pairs[:, 1]]
    crosses = rng.random((count, 1)) < settings.crossover_probability
    mixed = np.where(crosses, crossover(space, first, second, settings.crossover_power, rng), first)
    pairs[~differing_genes(first, mixed).any(axis=1), 1] = NOBODY
    return Brood(mixed, pairs, np.zeros(count, dtype=bool))
