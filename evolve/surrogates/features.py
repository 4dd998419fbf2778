"""Genomes as rows of numbers. An inactive gene is all zeros, which is the middle of its values."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..space import Genomes, Space
from ..space.genes import ChoiceGene, NumberGene, Values

# A choice gets a column for each option, up to this many.
MOST_COLUMNS = 32
# The effect of one number alone is a straight line plus cosines, the quicker the weaker.
SLOPE, SWING, WAVES = 2.6, 1.44, np.arange(2, 6)
# How far apart two options are, where a number's whole range is 1.
OPTION_DISTANCE = 0.2


@dataclass(frozen=True)
class Features:
    """Distances between `places` say how alike genomes are. `effects` are functions of one gene."""

    places: Values
    effects: Values


class Encoder:
    """`place_genes` and `effect_genes` number the gene behind each column."""

    def __init__(self, space: Space) -> None:
        self._genes = space.genes
        self._codes = {g.count: _codes(g.count) for g in space.genes if isinstance(g, ChoiceGene)}
        places, effects = zip(*self._by_gene(space.baseline()[None]), strict=True)
        self.place_genes, self.effect_genes = _owners(places), _owners(effects)

    def __call__(self, genomes: Genomes) -> Features:
        return Features(*map(np.hstack, zip(*self._by_gene(genomes), strict=True)))

    def _by_gene(self, genomes: Genomes) -> Iterator[tuple[Values, Values]]:
        for gene, values in zip(self._genes, genomes.T, strict=True):
            active = ~np.isnan(values)
            if isinstance(gene, ChoiceGene):
                codes = self._codes[gene.count][np.where(active, values, 0).astype(int)]
                place, effect = codes * (OPTION_DISTANCE / np.sqrt(2)), codes
            elif not gene.is_fixed:
                place, effect = _of_number(gene, np.where(active, values, gene.low))
            else:
                continue
            yield place * active[:, None], effect * active[:, None]


def _of_number(gene: NumberGene, values: Values) -> tuple[Values, Values]:
    unit = gene.to_unit(values)[:, None]
    angles = (np.pi * unit * WAVES).astype(np.float32)  # several times quicker than float64
    return unit - 0.5, np.hstack([SLOPE * (unit - 0.5), np.cos(angles) * (SWING / WAVES)])


def _codes(options: int) -> Values:
    """A row for each option, all about equally far from each other."""
    if options <= MOST_COLUMNS:
        return np.eye(options) - 1 / options
    return np.random.default_rng(0).normal(0, MOST_COLUMNS**-0.5, (options, MOST_COLUMNS))


def _owners(blocks: tuple[Values, ...]) -> NDArray[np.intp]:
    return np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
