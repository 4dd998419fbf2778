"""Some graphs as one graph on a device, and the sums and maxima over each node's neighbours."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.utils import scatter, spmm

from .. import devices
from .graphs import Graphs, bounds

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


class _NeighbourSum(torch.autograd.Function):
    """The adjacency matrix is symmetric. Autograd would transpose it, at six times the cost."""

    @staticmethod
    def forward(context: Any, x: Tensor, adjacency: Tensor) -> Tensor:
        context.adjacency = adjacency
        return spmm(adjacency, x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return spmm(context.adjacency, gradient.contiguous()), None


class Batch:
    """`x` is (node, feature): the node's kind as one of `kinds` flags, and its numbers."""

    def __init__(self, graphs: Graphs, kinds: int, device: torch.device) -> None:
        self.count, degrees = len(graphs), graphs.nodes["degrees"]
        flags = graphs.nodes["kinds"][:, None] == np.arange(kinds)
        starts = np.repeat(graphs.node_bounds[:-1], np.diff(graphs.edge_bounds))
        arrays = (
            np.concatenate([flags, graphs.nodes["numbers"]], axis=1),
            np.repeat(np.arange(self.count), graphs.sizes),
            degrees.astype(np.float32)[:, None],
            bounds(degrees),
            graphs.edges["neighbours"] + starts,
        )
        self.x, self.graph, self.degrees, limits, self._neighbours = (
            torch.from_numpy(array).to(device) for array in arrays
        )
        ones, size = self.x.new_ones(len(starts)), (len(degrees), len(degrees))
        self._adjacency = torch.sparse_csr_tensor(
            limits, self._neighbours, ones, size, check_invariants=False
        )

    @cached_property
    def _owners(self) -> Tensor:
        degrees = self._adjacency.crow_indices().diff()
        return torch.repeat_interleave(degrees, output_size=len(self._neighbours))

    def neighbour_sum(self, x: Tensor) -> Tensor:
        return _NeighbourSum.apply(x, self._adjacency)  # type: ignore[no-untyped-call]

    def neighbour_max(self, x: Tensor) -> Tensor:
        """0 for an isolated node."""
        if devices.is_gpu(x.device):  # its sparse product can only sum
            return scatter(x[self._neighbours], self._owners, 0, len(x), "max")
        return spmm(self._adjacency, x, "max")
