"""Extremely randomized trees (Geurts et al. 2006), used as in Egelé et al. (2023)."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from sklearn.ensemble import ExtraTreesRegressor

from ..space import Genomes
from ..space.genes import Values
from .features import Encoder
from .surrogate import Examples

TREES, LEAF_SIZE = 48, 2
# Boldness falls from the first value to the second over a period of evaluations, and restarts.
BOLDNESS, LAST_BOLDNESS, PERIOD = 3.0, 0.5, 48


@dataclass
class Votes:
    """Only the trees' disagreement counts as variance: more training would not reduce noise."""

    mean: Values
    variance: Values

    def expect(self, row: int) -> None:
        """Trees cannot take in a pending genome; unequal weights spread a generation instead."""


class Trees:
    def __init__(self, encoder: Encoder, examples: Examples, rng: Generator) -> None:
        self._encoder = encoder
        forest = ExtraTreesRegressor(
            TREES, min_samples_leaf=LEAF_SIZE, random_state=rng.integers(2**31)
        )
        self._trees = forest.fit(encoder(examples.genomes).places, examples.targets).estimators_
        self.fitted = self.forecast(examples.genomes).mean

    def forecast(self, genomes: Genomes) -> Votes:
        places = self._encoder(genomes).places.astype(np.float32)
        votes = np.array([tree.predict(places, check_input=False) for tree in self._trees])
        return Votes(votes.mean(axis=0), votes.var(axis=0))

    def boldness(self, evaluations: int) -> float:
        return BOLDNESS * (LAST_BOLDNESS / BOLDNESS) ** (evaluations % PERIOD / PERIOD)
