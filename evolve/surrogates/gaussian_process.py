"""A Gaussian process (Rasmussen and Williams 2006, chapters 2 and 5).

Its kernel is a Matérn 5/2 with a length scale for each gene, plus an effect of each gene alone.
The second part lets a few dozen results speak for combinations that none of them has.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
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


def _matern(first: Values, second: Values) -> tuple[Values, Values]:
    """The correlations, and their slope against the squared distance."""
    squares = first @ (-2 * second.T)
    squares += (first**2).sum(axis=1)[:, None]
    squares += (second**2).sum(axis=1)
    distance = np.sqrt(5 * np.maximum(squares, 0, out=squares))
    decay = np.exp(-distance)
    linear = (1 + distance) * decay
    return linear + 5 / 3 * squares * decay, -5 / 6 * linear


def _whitener(covariance: Values, noise: Values) -> Values:
    """The inverse of the Cholesky factor, once the noise is added."""
    covariance.flat[:: len(covariance) + 1] += noise + JITTER
    return lapack.dtrtri(lapack.dpotrf(covariance, lower=1)[0], lower=1)[0]


@dataclass(frozen=True)
class Kernel:
    """The scales multiply the columns of `Features`."""

    place_scales: Values
    effect_scales: Values
    signal: float
    noise: float

    def scaled(self, features: Features) -> Features:
        return Features(features.places * self.place_scales, features.effects * self.effect_scales)

    def covariance(
        self, first: Features, second: Features, correlation: Values | None = None
    ) -> Values:
        if correlation is None:
            correlation = _matern(first.places, second.places)[0]
        return self.signal * correlation + first.effects @ second.effects.T + PRIOR_MEAN_VARIANCE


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
        correlation, slope = _matern(places, places)
        covariance = kernel.covariance(scaled, scaled, correlation)
        whitener = _whitener(covariance, kernel.noise + examples.doubts)
        inverse = whitener.T @ whitener
        weights = inverse @ residuals
        by_entry = (inverse - np.outer(weights, weights)) / 2
        by_distance = 2 * kernel.signal * by_entry * slope
        by_place = by_distance.sum(axis=1) @ places**2 - (places * (by_distance @ places)).sum(0)
        gradient = np.r_[
            np.bincount(encoder.place_genes, by_place),
            np.bincount(encoder.effect_genes, (effects * (by_entry @ effects)).sum(axis=0)),
            kernel.signal * np.vdot(by_entry, correlation),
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
    def __init__(self, encoder: Encoder, kernel: Kernel, examples: Examples) -> None:
        self._encoder, self._kernel = encoder, kernel
        self._known = known = kernel.scaled(encoder(examples.genomes))
        noise = kernel.noise + examples.doubts
        self._whitener = _whitener(kernel.covariance(known, known), noise)
        self._whitened = self._whitener @ (examples.targets - PRIOR_MEAN)
        self.fitted = examples.targets - noise * (self._whitened @ self._whitener)

    def forecast(self, genomes: Genomes) -> "Posterior":
        asked = self._kernel.scaled(self._encoder(genomes))
        explained = self._whitener @ self._kernel.covariance(self._known, asked)
        return Posterior(self._kernel, asked, explained, PRIOR_MEAN + self._whitened @ explained)

    def boldness(self, evaluations: int) -> float:
        return BOLDNESS


class Posterior:
    """The covariance between the genomes asked about is the prior's, less `explained` squared."""

    def __init__(self, kernel: Kernel, asked: Features, explained: Values, mean: Values) -> None:
        self._kernel, self._asked, self._explained = kernel, asked, [explained]
        prior = kernel.signal + (asked.effects**2).sum(axis=1) + PRIOR_MEAN_VARIANCE
        self.mean, self.variance = mean, np.maximum(prior - (explained**2).sum(axis=0), 0)

    def expect(self, row: int) -> None:
        asked, kernel = self._asked, self._kernel
        chosen = Features(asked.places[[row]], asked.effects[[row]])
        covariance = kernel.covariance(chosen, asked)
        covariance -= sum(part[:, row] @ part for part in self._explained)
        news = covariance / np.sqrt(self.variance[row] + PENDING_NOISE * kernel.noise + JITTER)
        self._explained.append(news)
        self.variance = np.maximum(self.variance - news[0] ** 2, 0)
