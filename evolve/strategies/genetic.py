"""The genetic algorithm: elites, then children of the last generation's better members."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..records import History, Individual, Result
from ..settings import Settings
from ..space import Genomes, Space
from ..space.genes import Values
from .operators import crossover, differing_genes, mutate, select_pairs

# Batches to draw from one source of candidates before turning to the next.
ROUNDS = 8


class Candidate(NamedTuple):
    genome: Values
    operator: str
    parents: list[str]


def breed(space: Space, history: History, settings: Settings, rng: Generator) -> list[Individual]:
    """The next population. It is short, or empty, only when no untried config is left."""
    generation = len(history.generations)
    members = [
        Individual(generation, index, elite.genes, "elite", [elite.name])
        for index, elite in enumerate(history.best_first[: settings.elite_count])
    ]
    fresh: set[bytes] = set()
    for genome, operator, parents in _candidates(space, history, settings, rng):
        identity = space.identity(genome)
        if identity in history.tried or identity in fresh:
            continue
        fresh.add(identity)
        members.append(Individual(generation, len(members), space.named(genome), operator, parents))
        if len(members) == settings.population:
            break
    return members if fresh else []


def _candidates(
    space: Space, history: History, settings: Settings, rng: Generator
) -> Iterator[Candidate]:
    """Children while they are new; then random genomes; at last, all of a small space."""
    if not history.generations:
        yield Candidate(space.baseline(), "baseline", [])
    elif parents := history.ranking.best_first(history.generations[-1]) or history.best_first[:1]:
        for _ in range(ROUNDS):
            yield from _children(space, parents, settings, rng)
    for _ in range(ROUNDS):
        for genome in space.sample(max(1, settings.population - 1), rng):
            yield Candidate(genome, "random", [])
    for genome in space.walk(rng):
        yield Candidate(genome, "random", [])


def _differ(first: Genomes, second: Genomes) -> list[bool]:
    return [bool(row.any()) for row in differing_genes(first, second)]


def _children(
    space: Space, parents: list[Result], settings: Settings, rng: Generator
) -> Iterator[Candidate]:
    count = 2 * settings.population
    genomes = np.array([space.genome(parent.genes) for parent in parents])
    pairs = select_pairs(len(parents), count, rng)
    first, second = genomes[pairs[:, 0]], genomes[pairs[:, 1]]
    crosses = rng.random((count, 1)) < settings.crossover_probability
    mixed = np.where(crosses, crossover(space, first, second, settings.crossover_power, rng), first)
    children = mutate(space, mixed, settings.mutation_probability, settings.mutation_power, rng)
    for child, pair, crossed, mutated in zip(
        children, pairs, _differ(first, mixed), _differ(mixed, children), strict=True
    ):
        if steps := ["crossover"] * crossed + ["mutation"] * mutated:
            yield Candidate(child, "+".join(steps), [parents[i].name for i in pair[: 1 + crossed]])
