"""How much each gene matters, according to a Gaussian process that is fitted to the results."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ..records import History, Ranking, Result
from ..space import Genomes, Space
from ..space.genes import Values
from ..strategies.evidence import evidence
from ..surrogates.features import Encoder
from ..surrogates.gaussian_process import GaussianProcess, fit_kernel
from ..surrogates.surrogate import Examples

MOST_RESULTS, MOST_FOR_KERNEL = 300, 128
# The process must explain this much of the variance of results that it has not seen.
LEAST_EXPLAINED = 0.35
PROBES, FOLDS = 256, 5
# So many of the weakest genes, each with at most this share, are tested for having no effect.
MOST_SUSPECTS, SUSPECT_SHARE = 24, 0.1


class _Model:
    """The genes in `ignored` are hidden from it."""

    def __init__(self, space: Space, known: Examples, few: Examples) -> None:
        self._space, self._known, self._encoder = space, known, Encoder(space)
        self._kernel = fit_kernel(self._encoder, few)
        self._constant = space.draw(1, np.random.default_rng(0))

    def _process(self, rows: NDArray[Any], ignored: Sequence[int]) -> GaussianProcess:
        examples = Examples(*(array[rows] for array in self._known))
        examples = examples._replace(genomes=self._hiding(examples.genomes, ignored))
        return GaussianProcess(self._encoder, self._kernel, examples)

    def _hiding(self, genomes: Genomes, ignored: Sequence[int]) -> Genomes:
        return np.where(np.isin(np.arange(genomes.shape[1]), ignored), self._constant, genomes)

    def error(self, ignored: Sequence[int]) -> float:
        """The cross-validated share of the variance that it does not explain."""
        genomes, targets = self._hiding(self._known.genomes, ignored), self._known.targets
        folds, total = np.arange(len(targets)) % FOLDS, 0.0
        for held in (folds == fold for fold in range(FOLDS)):
            foretold = self._process(~held, ignored).forecast(genomes[held]).mean
            total += ((foretold - targets[held]) ** 2).sum()
        return total / len(targets)

    def shares(self, ignored: Sequence[int]) -> Values:
        space, rng = self._space, np.random.default_rng(0)
        process = self._process(np.arange(len(self._known.targets)), ignored)
        first, second = space.draw(PROBES, rng), space.draw(PROBES, rng)
        columns = np.arange(len(space.genes))

        def expected(redrawn: int) -> Values:
            genomes = np.where(columns == redrawn, second, first)
            return process.forecast(self._hiding(space.settle(genomes, genomes), ignored)).mean

        base = expected(-1)
        effects = np.array([np.mean((expected(column) - base) ** 2) for column in columns.tolist()])
        return effects / (effects.sum() or 1)


def importance(space: Space, ranking: Ranking, scored: Sequence[Result]) -> Values | None:
    """Each gene's share of the total effects (Jansen 1999), or None if the results do not tell.

    A gene's total effect is the variance that drawing it anew gives, anywhere in the space.
    """
    history = History(space, ranking)
    history.add(scored, {result.name: result for result in scored})
    known, few = (
        evidence(history, len(scored), n).examples for n in (MOST_RESULTS, MOST_FOR_KERNEL)
    )
    with threadpool_limits(1):
        model = _Model(space, known, few)
        if (error := model.error([])) > 1 - LEAST_EXPLAINED:
            return None
        # Far from the results, any gene seems to have an effect. Drop those it can do without.
        shares, ignored = model.shares([]), list[int]()
        for column in np.argsort(shares)[:MOST_SUSPECTS]:
            if (
                shares[column] < SUSPECT_SHARE
                and (less := model.error([*ignored, column])) <= error
            ):
                ignored, error = [*ignored, column], less
        return model.shares(ignored) if ignored else shares
