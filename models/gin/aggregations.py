"""The ways in which a node sums up its neighbours. Each gives 0 for a node that has none."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from .batch import Batch
from .graphs import Counts

# The node itself, and four aggregators under three scalers.
PNA_BLOCKS = 1 + 4 * 3
# A unit's four power sums each have an inner exponent, an outer exponent and a weight.
LAF_SHAPE = (3, 4)
# Keeps the logarithm of an empty sum, and a ratio of such sums, finite.
TINY = 1e-12


def _pna_factors(degrees: Counts, mean_log_degree: float) -> NDArray[np.float32]:
    """(degree * input, block): what makes each block from the node, sum, max and variance."""
    counts = np.maximum(degrees, 1)[:, None]
    scalers = (np.log1p(counts) / mean_log_degree) ** [0, 1, -1]
    factors = np.zeros((len(degrees), 4, PNA_BLOCKS), np.float32)
    factors[:, 0, 0] = 1
    factors[:, 1, 1::4] = factors[:, 2, 2::4] = factors[:, 3, 4::4] = scalers
    factors[:, 1, 3::4] = scalers / counts
    return factors.reshape(-1, PNA_BLOCKS)


def pna(x: Tensor, batch: Batch, mean_log_degree: float, weights: Tensor) -> Tensor:
    """Principal neighbourhood aggregation (Corso et al. 2020), through a dense layer.

    `weights` is (block, feature, output). The blocks are the node itself, then its neighbours'
    sum, max, mean and variance: as they are, amplified and attenuated. Scalers and means depend on
    the degree alone, so they go into one matrix for each degree, at a third of the arithmetic.
    """
    shares, sums = batch.degree.clamp(min=1).reciprocal(), batch.neighbour_sum(x)
    means = sums * shares
    variances = torch.addcmul(batch.neighbour_sum(x * x), sums, means, value=-1) * shares
    inputs = torch.cat([x, sums, batch.neighbour_max(x), variances], dim=1)
    factors = batch.tensor(_pna_factors(batch.degrees, mean_log_degree))
    by_degree = (factors @ weights.flatten(1)).view(len(batch.counts), inputs.shape[1], -1)
    return torch.cat(list(map(torch.mm, inputs.split(batch.counts), by_degree.unbind())))


def laf(x: Tensor, batch: Batch, units: Tensor) -> Tensor:
    """Learnable aggregation functions (Pellegrini et al. 2021), as (node, unit * feature).

    With s = sigmoid(x) and L(s) = (sum over neighbours of s ** inner) ** outer, a unit is

        (w0 L0(s) + w1 L1(1 - s)) / (w2 L2(s) + w3 L3(1 - s))

    `units` is (unit, *LAF_SHAPE). All but w0 and w1 are kept as logarithms: exponents must be
    positive, and with positive w2 and w3 the ratio has no pole for training to run into.
    """
    # Each is (unit, above or below, s or 1 - s, 1, 1).
    inner, outer, weights = units.view(-1, 3, 2, 2, 1, 1).unbind(1)
    log_s = functional.logsigmoid(x)
    # Powers are taken once for each node rather than for each edge.
    powers = (torch.stack([log_s, log_s - x]) * inner.exp()).exp_()
    sums = batch.neighbour_sum(powers.flatten(0, 2)).view_as(powers)
    terms = ((sums + TINY).log() * outer.exp()).exp_()
    weights = torch.stack([weights[:, 0], weights[:, 1].exp()], dim=1)
    above, below = (terms * weights).sum(2).unbind(1)
    return (above / (below + TINY) * batch.degree.sign()).transpose(0, 1).flatten(1)
