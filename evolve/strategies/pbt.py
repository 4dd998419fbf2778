"""Population-based training (Jaderberg et al. 2017): each member goes on, or copies a better."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.special import stdtr

from ..records import History, Individual, Result
from ..settings import Settings
from ..space import Space
from ..space.genes import Values
from .candidates import Gate
from .operators import mutate

# Under truncation, this share at the bottom copies from the same share at the top.
TRUNCATED = 0.25
PERTURBATIONS_TRIED = 32


def confidence_of_lower(first: Sequence[float], second: Sequence[float]) -> float:
    """One minus the p-value of Welch's one-sided t-test that `first` has the lower mean."""
    samples = np.array(first), np.array(second)
    scale = max(np.abs(sample).max() for sample in samples) or 1.0  # so that no square overflows
    gap = (samples[1] / scale).mean() - (samples[0] / scale).mean()
    errors = np.array([(sample / scale).var(ddof=1) / len(sample) for sample in samples])
    if not errors.sum():
        return 0.5 + float(np.sign(gap)) / 2
    freedom = 1 / ((errors / errors.sum()) ** 2 / [len(first) - 1, len(second) - 1]).sum()
    return float(stdtr(freedom, gap / math.sqrt(errors.sum())))


class Pbt:
    def __init__(self, space: Space, settings: Settings) -> None:
        self._space, self._settings = space, settings
        self._perturbed = np.array([gene.place.perturbs for gene in space.genes])

    def next_members(self, history: History, gate: Gate, rng: Generator) -> list[Individual]:
        ranked = history.ranking.best_first(history.last_generation)
        donors = [result for result in ranked if result.can_go_on]
        # If all have diverged, go back to the best that had not.
        spare = donors or [result for result in history.best_first[:1] if result.can_go_on]
        top = spare[: math.ceil(TRUNCATED * len(spare))]
        members = []
        for index, own in enumerate(history.last_generation):
            if own.can_go_on:
                donor = self._better(own, donors, top, history, rng)
            else:
                donor = top[rng.integers(len(top))] if top else None
            if donor:
                genome = self._perturb(history.genomes[donor.name], gate, rng)
                descent = (self._space.named(genome), "copied", [donor.name])
            else:
                descent = (own.genes, "continued" if own.can_go_on else "retrained", [own.name])
            members.append(Individual(history.next_generation, index, *descent))
        return members

    def _better(
        self, own: Result, donors: list[Result], top: list[Result], history: History, rng: Generator
    ) -> Result | None:
        settings, place = self._settings, next(i for i, d in enumerate(donors) if d is own)
        if settings.exploit == "off" or len(donors) < 2:
            return None
        rival = donors[(place + rng.integers(1, len(donors))) % len(donors)]
        theirs, ours = (
            [history.ranking.loss(score) for score in result.recent if score is not None]
            for result in (rival, own)
        )
        if settings.exploit == "ttest" and min(len(theirs), len(ours)) > 1:
            return rival if confidence_of_lower(theirs, ours) > settings.confidence else None
        return top[rng.integers(len(top))] if place >= len(donors) - len(top) else None

    def _perturb(self, genome: Values, gate: Gate, rng: Generator) -> Values:
        chances = self._settings.mutation_probability * self._perturbed
        copies = np.tile(genome, (PERTURBATIONS_TRIED, 1))
        mutants = mutate(self._space, copies, chances, self._settings.mutation_power, rng)
        return next(filter(gate.allows, mutants), genome)
