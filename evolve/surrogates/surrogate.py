"""What screening asks of a surrogate, and the targets that all of them learn."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import ndtri

from ..space import Genomes
from ..space.genes import Values

RANK_SHARE = 0.3


class Examples(NamedTuple):
    """`doubts` is the variance that each target has beyond the objective's own noise."""

    genomes: Genomes
    targets: Values
    doubts: Values


class Forecast(Protocol):
    """The expected target of some genomes, and how unsure that is."""

    mean: Values
    variance: Values

    def expect(self, row: int) -> None:
        """This genome will be trained, so there is less to learn from others like it."""


class Surrogate(Protocol):
    """`fitted` is its opinion of the genomes it has learnt from, with the luck taken out."""

    fitted: Values

    def forecast(self, genomes: Genomes) -> Forecast: ...

    def boldness(self, evaluations: int) -> float:
        """The mean weight of the deviation in a confidence bound, at this point of a run."""


def _standardized(values: Values) -> Values:
    return (values - values.mean()) / (values.std() or 1)


def targets(losses: Values) -> Values:
    """Losses in any unit, infinite for failures, as standardized values without outliers.

    Gaussianized ranks tame the bad end. The logarithm of the distance from the best keeps what
    ranks lose: which gaps between good scores are large.
    """
    _, inverse, counts = np.unique(losses, return_inverse=True, return_counts=True)
    ranks = ndtri((counts.cumsum() - counts / 2)[inverse] / len(losses))
    halves = losses / 2  # so that no difference overflows
    finite = halves[np.isfinite(halves)]
    gaps = np.minimum(halves, finite.max()) - finite.min()
    gaps /= gaps.max() or 1
    logs = _standardized(np.log(gaps + (np.quantile(gaps, 0.3) or 1)))
    return _standardized(RANK_SHARE * ranks + (1 - RANK_SHARE) * logs)
