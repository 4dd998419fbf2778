"""Some graphs as one graph on a device, with sums and maxima over neighbours and over graphs."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.utils import scatter, spmm

from .. import devices
from .graphs import Counts, Graphs, bounds, runs

# torch says once that such matrices are in beta. It would land in an individual's log.
with warnings.catch_warnings(action="ignore"):
    torch.eye(1).to_sparse_csr()


def _product(matrix: Tensor, x: Tensor) -> Tensor:
    return spmm(matrix, x) if x.dim() == 2 else torch.stack([spmm(matrix, each) for each in x])


class _NeighbourSum(torch.autograd.Function):
    """The adjacency matrix is symmetric. Autograd would transpose it, at six times the cost."""

    @staticmethod
    def forward(context: Any, x: Tensor, adjacency: Tensor) -> Tensor:
        context.adjacency = adjacency
        return _product(adjacency, x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _product(context.adjacency, gradient.contiguous()), None


class _GraphSum(torch.autograd.Function):
    """As `global_add_pool`, whose scatter and gather would take a sixth of a step."""

    @staticmethod
    def forward(context: Any, x: Tensor, membership: Tensor, graph: Tensor) -> Tensor:
        context.graph = graph
        return spmm(membership, x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.contiguous().index_select(0, context.graph), None, None


class Batch:
    """`x` is (node, feature): the node's kind as one of `kinds` flags, and its numbers.

    The nodes are sorted by degree, and `order` says where each came from. There are `counts`
    nodes of each of the distinct `degrees`.
    """

    def __init__(self, graphs: Graphs, kinds: int, device: torch.device) -> None:
        self._device, nodes = device, graphs.nodes
        self.order = order = nodes["degrees"].argsort(kind="stable")
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        degrees, graph = nodes["degrees"][order], np.repeat(np.arange(len(graphs)), graphs.sizes)
        self.degrees = np.flatnonzero(counts := np.bincount(degrees))
        self.counts: list[int] = counts[self.degrees].tolist()
        graph, edges = graph[order], runs(bounds(nodes["degrees"]), order)
        neighbours = graphs.edges["neighbours"][edges] + graphs.node_bounds[graph].repeat(degrees)
        self._adjacency = self._sparse(degrees, place[neighbours], len(order))
        self._membership = self._sparse(graphs.sizes, place, len(order))
        self.neighbours, self._graph = self._adjacency.col_indices(), self.tensor(graph)
        flags = nodes["kinds"][:, None] == np.arange(kinds)
        self.x = self.tensor(np.concatenate([flags, nodes["numbers"]], axis=1).take(order, axis=0))

    def tensor(self, array: Any) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def _sparse(self, lengths: Counts, columns: Counts, width: int) -> Tensor:
        # The product would convert longer integers at every call.
        limits, indices = (self.tensor(a.astype(np.int32)) for a in (bounds(lengths), columns))
        ones, size = self.tensor(np.ones(len(columns), np.float32)), (len(lengths), width)
        return torch.sparse_csr_tensor(limits, indices, ones, size, check_invariants=False)

    @cached_property
    def degree(self) -> Tensor:
        """(node, 1)"""
        return self.tensor(np.repeat(self.degrees.astype(np.float32), self.counts)[:, None])

    @cached_property
    def owners(self) -> Tensor:
        """For each of `neighbours`, the node whose neighbour it is."""
        degrees = self._adjacency.crow_indices().diff().long()
        return torch.repeat_interleave(degrees, output_size=len(self.neighbours))

    def neighbour_sum(self, x: Tensor) -> Tensor:
        """`x` is (node, feature), or a stack of such."""
        return _NeighbourSum.apply(x, self._adjacency)  # type: ignore[no-untyped-call]

    def neighbour_max(self, x: Tensor) -> Tensor:
        """0 for an isolated node."""
        if devices.is_gpu(x.device):  # its sparse product can only sum
            return scatter(x[self.neighbours], self.owners, 0, len(x), "max")
        return spmm(self._adjacency, x, "max")

    def graph_sum(self, x: Tensor) -> Tensor:
        return _GraphSum.apply(x, self._membership, self._graph)  # type: ignore[no-untyped-call]
