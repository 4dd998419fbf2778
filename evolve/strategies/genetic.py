"""The plain genetic algorithm: children of the last generation's better members."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from ..records import History
from ..settings import Settings
from ..space import Space
from .candidates import Candidate, Gate
from .offspring import mate

# Broods to raise before concluding that the operators find nothing new.
ROUNDS = 8


class Genetic:
    def __init__(self, space: Space, settings: Settings) -> None:
        self._space, self._settings = space, settings

    def propose(
        self, history: History, gate: Gate, count: int, rng: Generator
    ) -> Iterator[Candidate]:
        if not history.best_first:
            return
        space, settings = self._space, self._settings
        parents = history.ranking.best_first(history.last_generation) or history.best_first[:1]
        genomes = np.array([history.genomes[parent.name] for parent in parents])
        for _ in range(ROUNDS):
            brood = mate(space, genomes, 2 * settings.population, settings, rng).mutants(
                space, settings.mutation_probability, settings.mutation_power, rng
            )
            for index, child in enumerate(brood.genomes):
                if gate.admit(child):
                    yield brood.candidate(index, parents)
