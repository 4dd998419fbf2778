"""Networks joined to their graphs, for the trainer.

The members' batches differ in their numbers of nodes and edges, so they take their turns, on any
device, and no CUDA graph can hold a step.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from .batch import Batch
from .graphs import Graphs
from .network import Gin


class Member(NamedTuple):
    seed: int
    mean_log_degree: float
    dropout: float


def mean_log_degree(graphs: Graphs) -> float:
    """PNA's δ. Where there is no edge, any value will do."""
    return float(np.log1p(graphs.nodes["degrees"]).mean()) or 1.0


class GinStack:
    def __init__(
        self,
        gin: Gin,
        members: Sequence[Member],
        graphs: Graphs,
        y: NDArray[Any],
        kinds: int,
        device: torch.device,
    ) -> None:
        self._gin, self._members, self._graphs, self._kinds = gin, members, graphs, kinds
        self._y = torch.from_numpy(y).to(device)
        self.parameters = torch.stack([gin.first_weights(m.seed) for m in members]).to(device)
        self.gradients = torch.zeros_like(self.parameters)
        # They share the memory of `parameters`, so the optimizer's steps show in them.
        self.views = [[v.detach().requires_grad_() for v in gin.views(r)] for r in self.parameters]
        self._generators = [np.random.default_rng([member.seed, 2]) for member in members]

    def _kept(self, index: int, graphs: int) -> Tensor | None:
        if not (dropout := self._members[index].dropout):
            return None
        drawn = self._generators[index].random((graphs, self._gin.pooled), dtype=np.float32)
        return torch.from_numpy((drawn >= dropout) / np.float32(1 - dropout)).to(self._y.device)

    def backward(self, rows: Tensor) -> None:
        rows = rows.view(len(self._members), -1)
        for index, (own, y) in enumerate(zip(rows.cpu().numpy(), self._y[rows], strict=True)):
            batch, views = Batch(self._graphs.take(own), self._kinds, y.device), self.views[index]
            scale, kept = self._members[index].mean_log_degree, self._kept(index, len(own))
            logits = self._gin.logits(views, batch, scale, kept=kept)
            found = torch.autograd.grad(functional.cross_entropy(logits, y), views)
            torch.cat([each.flatten() for each in found], out=self.gradients[index])
