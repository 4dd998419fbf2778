"""A Gaussian process (Rasmussen and Williams 2006, chapters 2 and 5).

Its kernel is a Matérn 5/2 with a length scale for each gene, plus an effect of each gene alone.
The second part lets a few dozen results speak for combinations that none of them has.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import minimize

from ..space import Genomes
from ..space.genes import Values
from .features import Encoder, Features
from .surrogate import Examples

# Normal priors on logarithms, as (mean, deviation), for 8 genes.
RELEVANCE_PRIOR, EFFECT_PRIOR = (0.5, 1.8), (-2.7, 1.2)
SIGNAL_PRIOR, NOISE_PRIOR = (0.4, 0.6), (-2.3, 1.5)
# The more genes there are, the less each is likely to matter.
DILUTION = 0.6
# A search gathers where targets are low, so the unknown is likely worse than their mean.
PRIOR_MEAN, PRIOR_MEAN_VARIANCE = 1.0, 0.3
FIT_ITERATIONS = 25
BOLDNESS = 1.5
# Taking a pending result as nearly exact spreads a generation out.
PENDING_NOISE = 0.1
JITTER = 1e-6
# So many numbers, and what is worked out from them, stay in the processor's cache.
BLOCK_SIZE = 12_000


def _distances(first: Values, second: Values) -> Values:
    """Times the square root of 5, as the Matérn 5/2 kernel takes them."""
    squares = first @ (-10 * second.T)
    squares += 5 * (first**2).sum(axis=1)[:, None]
    squares += 5 * (second**2).sum(axis=1)
    return np.sqrt(np.abs(squares, out=squares), out=squares)


def _into_matern(distances: Values, signal: float) -> Values:
    """signal (1 + d + d²/3) exp(-d), in place: fresh memory would cost more than the arithmetic."""
    for rows in np.array_split(distances, 1 + distances.size // BLOCK_SIZE):
        rows[:] = ((rows + 1.5) ** 2 + 0.75) * np.exp(np.log(signal / 3) - rows)
    return distances


def _whitener(covariance: Values, noise: Values) -> Values:
    """The inverse of the Cholesky factor, once the noise is added."""
    covariance.flat[:: len(covariance) + 1] += noise + JITTER
    factor = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)[0]
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


def _plus_effects(matern: Values, first: Features, second: Features) -> Values:
    matern += PRIOR_MEAN_VARIANCE
    # BLAS works in place on column-major arrays, which the transposes are.
    return blas.dgemm(1, second.effects, first.effects.T, 1, matern.T, overwrite_c=True).T


@dataclass(frozen=True)
class Kernel:
    """The scales multiply the columns of `Features`."""

    place_scales: Values
    effect_scales: Values
    signal: float
    noise: float

    def scaled(self, features: Features) -> Features:
        return Features(features.places * self.place_scales, features.effects * self.effect_scales)

    def covariance(self, first: Features, second: Features) -> Values:
        return _plus_effects(
            _into_matern(_distances(first.places, second.places), self.signal), first, second
        )

    def variance(self, features: Features) -> Values:
        return self.signal + (features.effects**2).sum(axis=1) + PRIOR_MEAN_VARIANCE


def fit_kernel(encoder: Encoder, examples: Examples) -> Kernel:
    """The most probable kernel, found from the priors' centre so that it has no memory."""
    features, residuals = encoder(examples.genomes), examples.targets - PRIOR_MEAN
    genes = encoder.place_genes[-1] + 1
    priors = [*[RELEVANCE_PRIOR] * genes, *[EFFECT_PRIOR] * genes, SIGNAL_PRIOR, NOISE_PRIOR]
    centre, spread = np.array(priors).T
    centre[:-2] -= DILUTION * np.log(genes / 8)

    def kernel_at(deviations: Values) -> Kernel:
        values = np.exp(centre + spread * deviations)
        relevances, effects = np.sqrt(values[:-2]).reshape(2, genes)
        return Kernel(relevances[encoder.place_genes], effects[encoder.effect_genes], *values[-2:])

    def cost_and_gradient(deviations: Values) -> tuple[float, Values]:
        """The negative log of the posterior: equations 5.8 and 5.9, and the priors."""
        kernel = kernel_at(deviations)
        scaled = kernel.scaled(features)
        places, effects = scaled.places, scaled.effects
        distances = _distances(places, places)
        slope = -5 / 6 * (1 + distances) * np.exp(-distances)  # against the squared distance
        matern = _into_matern(distances, kernel.signal)
        covariance = _plus_effects(matern.copy(), scaled, scaled)
        whitener = _whitener(covariance, kernel.noise + examples.doubts)
        inverse = whitener.T @ whitener
        weights = inverse @ residuals
        by_entry = (inverse - np.outer(weights, weights)) / 2
        by_distance = 2 * kernel.signal * by_entry * slope
        by_place = by_distance.sum(axis=1) @ places**2 - (places * (by_distance @ places)).sum(0)
        gradient = np.r_[
            np.bincount(encoder.place_genes, by_place),
            np.bincount(encoder.effect_genes, (effects * (by_entry @ effects)).sum(axis=0)),
            np.vdot(by_entry, matern),
            kernel.noise * np.trace(by_entry),
        ]
        cost = (residuals @ weights + deviations @ deviations) / 2 - np.log(
            whitener.diagonal()
        ).sum()
        return cost, gradient * spread + deviations

    found = minimize(
        cost_and_gradient,
        np.zeros(len(centre)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-6, 4)] * len(centre),
        options={"maxiter": FIT_ITERATIONS, "ftol": 1e-4},
    )
    return kernel_at(found.x)


class GaussianProcess:
    """`pending` genomes are taken to score as expected, which lowers only the variance near them.

    That is the kriging believer of Ginsbourger et al. (2010).
    """

    def __init__(
        self, encoder: Encoder, kernel: Kernel, examples: Examples, pending: Sequence[Values] = ()
    ) -> None:
        self._encoder, self._kernel = encoder, kernel
        self._known = known = kernel.scaled(encoder(np.vstack([examples.genomes, *pending])))
        count, noise = len(examples.targets), kernel.noise + examples.doubts
        believed = np.full(len(pending), PENDING_NOISE * kernel.noise)
        self._whitener = _whitener(kernel.covariance(known, known), np.r_[noise, believed])
        of_examples = self._whitener[:count, :count]
        whitened = of_examples @ (examples.targets - PRIOR_MEAN)
        self._whitened = np.r_[whitened, np.zeros(len(pending))]
        self.fitted = examples.targets - noise * (whitened @ of_examples)

    def forecast(self, genomes: Genomes) -> "Posterior":
        asked = self._kernel.scaled(self._encoder(genomes))
        covariance = self._kernel.covariance(asked, self._known)
        crowding = self._crowding(asked, covariance)
        explained = blas.dtrmm(1, self._whitener, covariance.T, lower=True, overwrite_b=True)
        mean = PRIOR_MEAN + self._whitened @ explained + crowding
        return Posterior(self._kernel, asked, explained, mean)

    def _crowding(self, asked: Features, covariance: Values) -> Values:
        """A penalty for differing from a trained genome by less than the noise.

        Some apparent noise is the objective's fine grain, in which a near copy finds nothing new.
        """
        kernel, deviation = self._kernel, np.sqrt(self._kernel.noise)
        closeness = covariance - kernel.variance(self._known) / 2
        closeness = closeness[:, : len(self.fitted)].max(axis=1)  # pending ones are not trained yet
        nearest = np.sqrt(np.abs(kernel.variance(asked) - 2 * closeness))
        return deviation * np.exp(-nearest / deviation)

    def boldness(self, evaluations: int) -> float:
        return BOLDNESS


class Posterior:
    """The covariance between the genomes asked about is the prior's, less `explained` squared."""

    def __init__(self, kernel: Kernel, asked: Features, explained: Values, mean: Values) -> None:
        self._kernel, self._asked, self._explained = kernel, asked, [explained]
        self.mean = mean
        known = np.einsum("ij,ij->j", explained, explained)
        self.variance = np.maximum(kernel.variance(asked) - known, 0)

    def expect(self, row: int) -> None:
        asked, kernel = self._asked, self._kernel
        chosen = Features(asked.places[[row]], asked.effects[[row]])
        covariance = kernel.covariance(chosen, asked)
        covariance -= sum(part[:, row] @ part for part in self._explained)
        news = covariance / np.sqrt(self.variance[row] + PENDING_NOISE * kernel.noise + JITTER)
        self._explained.append(news)
        self.variance = np.maximum(self.variance - news[0] ** 2, 0)
