"""The ways in which a node sums up its neighbours. Each gives 0 for a node that has none."""

import torch
from torch import Tensor
from torch.nn import functional

from .batch import Batch

# Keeps the logarithm of an empty sum, and a ratio of such sums, finite.
TINY = 1e-12
# A unit's four power sums each have an inner exponent, an outer exponent and a weight.
LAF_SHAPE = (3, 4)


def pna(x: Tensor, batch: Batch, mean_log_degree: float, weights: Tensor) -> Tensor:
    """Principal neighbourhood aggregation (Corso et al. 2020), times `weights`.

    These are (aggregator * feature, scaler * output): sum, max, mean and variance, each as it is,
    amplified and attenuated. Scaling after the product spares a tensor of twelve times `x`.
    """
    counts, sums = batch.degrees.clamp(min=1), batch.neighbour_sum(x)
    means = sums / counts
    variances = torch.addcmul(batch.neighbour_sum(x * x) / counts, means, means, value=-1).relu_()
    aggregates = torch.cat([sums, batch.neighbour_max(x), means, variances], dim=1)
    plain, amplified, attenuated = (aggregates @ weights).chunk(3, dim=1)
    scale = counts.log1p() / mean_log_degree
    return torch.addcmul(torch.addcmul(plain, amplified, scale), attenuated, scale.reciprocal())


def laf(x: Tensor, batch: Batch, units: Tensor) -> Tensor:
    """Learnable aggregation functions (Pellegrini et al. 2021), as (node, unit * feature).

    With s = sigmoid(x) and L(s) = (sum over neighbours of s ** inner) ** outer, a unit is

        (w0 L0(s) + w1 L1(1 - s)) / (w2 L2(s) + w3 L3(1 - s))

    `units` is (unit, *LAF_SHAPE). All but w0 and w1 are kept as logarithms: exponents must be
    positive, and with positive w2 and w3 the ratio has no pole for training to run into.
    """
    inner, outer, weights = units.unflatten(2, (2, 2))[..., None].unbind(1)
    log_s = functional.logsigmoid(x)
    logs = torch.stack([log_s, log_s - x], dim=1)[:, None, None]
    # Powers are taken once for each node rather than for each edge.
    powers = (logs * inner.exp()).exp_()
    sums = batch.neighbour_sum(powers.flatten(1)).view_as(powers)
    terms = ((sums + TINY).log() * outer.exp()).exp_()
    weights = torch.stack([weights[:, 0], weights[:, 1].exp()], dim=1)
    above, below = (terms * weights).sum(3).unbind(2)
    return (above / (below + TINY)).flatten(1) * batch.degrees.sign()
