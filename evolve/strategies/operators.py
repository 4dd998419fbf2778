"""Selection, crossover and mutation, each over many genomes at once."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ..space import Genomes, Space
from ..space.genes import Power, Values


def select_pairs(parent_count: int, pair_count: int, rng: Generator) -> NDArray[np.intp]:
    """Pairs of different positions in a ranked list, with chances falling off as 1 / rank."""
    if parent_count == 1:
        return np.zeros((pair_count, 2), dtype=np.intp)
    chances = 1 / np.arange(1, parent_count + 1)
    pairs = rng.choice(parent_count, (pair_count, 2), p=chances / chances.sum())
    while (same := pairs[:, 0] == pairs[:, 1]).any():
        pairs[same, 1] = rng.choice(parent_count, same.sum(), p=chances / chances.sum())
    return pairs


def differing_genes(first: Genomes, second: Genomes) -> NDArray[np.bool_]:
    """Where a gene is active in both and has different values."""
    return (first != second) & ~np.isnan(first + second)


def crossover(
    space: Space, first: Genomes, second: Genomes, power: float, rng: Generator
) -> Genomes:
    """Children of `first` that take a share `power` of their genes from `second`.

    Only genes in which the parents differ count, so an exchange always changes something. Where
    they differ in two or more, the child keeps at least one and so equals neither parent.
    """
    differing = differing_genes(first, second)
    available = differing.sum(axis=1, keepdims=True)
    exchanged = np.maximum(1, np.minimum(np.round(power * available), available - 1))
    order = np.where(differing, rng.random(first.shape), 2).argsort(axis=1).argsort(axis=1)
    children = np.where(differing & (order < exchanged), second, first)
    # An option or a longer list comes with the genes inside it.
    spare = np.where(np.isnan(second), space.draw(len(first), rng), second)
    return space.settle(children, spare)


def mutate(
    space: Space, genomes: Genomes, probability: float | Values, power: Power, rng: Generator
) -> Genomes:
    """Move each active gene with the given probability. A chosen gene always changes."""
    chosen = (rng.random(genomes.shape) < probability) & ~np.isnan(genomes)
    mutants, powers = genomes.copy(), np.broadcast_to(power, len(genomes))
    for column, gene in enumerate(space.genes):
        rows = chosen[:, column]
        if not gene.is_fixed and rows.any():
            mutants[rows, column] = gene.mutate(genomes[rows, column], powers[rows], rng)
    return space.settle(mutants, space.draw(len(genomes), rng))
