"""Networks joined to their likelihood, for the trainer and for predicting."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import devices
from .config import MlpConfig
from .likelihoods import Categorical, Likelihood, Normal
from .network import Network, Pass, plan

# Rows per forward pass: enough to hide the calls, few enough to stay in cache.
CHUNK_ROWS = 512
# Each check alternates between two sizes: the held-out rows and a sample of the training rows.
KEPT_PASSES = 2


class Mlp:
    def __init__(
        self,
        config: MlpConfig,
        features: int,
        classes: int | None,
        members: int,
        device: torch.device,
    ) -> None:
        self.network = Network(plan(config, features, classes), members, device)
        self.likelihood: Likelihood = Categorical() if classes else Normal(config)
        self._forwards: dict[int, tuple[Tensor, Pass, list[Tensor]]] = {}

    def predict(self, features: Tensor) -> list[NDArray[np.float64]]:
        """The likelihood's parameters, each (member, row, ...), for (member, row, feature)."""
        members, rows, width = features.shape
        chunks = max(1, -(-rows // CHUNK_ROWS))
        size = max(1, -(-rows // chunks))
        if size not in self._forwards:
            if len(self._forwards) == KEPT_PASSES:
                del self._forwards[next(iter(self._forwards))]
            inputs = features.new_zeros(members, size, width)
            forward = Pass(self.network, inputs)
            outputs = self.likelihood.predict(forward.program, forward.outputs)
            self._forwards[size] = inputs, forward, outputs
        inputs, forward, outputs = self._forwards[size]
        results = [np.empty((members, rows, *output.shape[2:])) for output in outputs]
        for start in range(0, rows, size):
            count = min(size, rows - start)
            if count == rows:  # slicing would cost a single row more than the network does
                inputs.copy_(features)
            else:
                inputs[:, :count] = features[:, start : start + count]
            forward.program()
            for result, output in zip(results, outputs, strict=True):
                result[:, start : start + count] = output.cpu().numpy()[:, :count]
        return results


class MlpStack:
    """The trainer's view of `mlp`. `features` is (row, feature) and `y` is (row, 1)."""

    def __init__(
        self, mlp: Mlp, features: Tensor, y: Tensor, batch_size: int, seeds: Sequence[int]
    ) -> None:
        self.parameters = mlp.network.parameters
        self.gradients = torch.zeros_like(self.parameters)
        inputs = features.new_zeros(len(seeds), batch_size, features.shape[1])
        targets = y.new_zeros(len(seeds), batch_size, 1)
        self._gathers = [(features, inputs.flatten(0, 1)), (y[:, 0], targets.flatten())]
        step = Pass(mlp.network, inputs, seeds)
        step.add_backward(
            mlp.likelihood.gradients(step.program, step.outputs, targets), self.gradients
        )
        self._program = step.program
        self._compute: Callable[[], None] | None = None

    def backward(self, rows: Tensor) -> None:
        for source, batch in self._gathers:
            torch.index_select(source, 0, rows, out=batch)
        self._program.draw()
        self._compute = self._compute or devices.graphed(self._program.compute, self.gradients)
        self._compute()
