"""Generated graphs, to try the model on."""

import numpy as np

from .graphs import Graphs
from .tu import Collected


def bonds(count: int = 200, seed: int = 42) -> Collected:
    """Trees of carbon with two nitrogen atoms, which are `bonded` to each other or `apart`.

    Both classes have the same atoms, so only a network that follows the edges can tell them apart.
    """
    rng, graphs = np.random.default_rng(seed), []
    is_bonded = np.arange(count) % 2 == 0
    for size, bonded in zip(rng.integers(6, 20, count), is_bonded, strict=True):
        edges = np.zeros((size, size), dtype=bool)
        edges[np.arange(1, size), rng.integers(np.arange(1, size))] = True
        edges |= edges.T
        atoms = np.full(size, "C", dtype=object)
        atoms[rng.choice(np.argwhere(np.triu(edges == bonded, 1)))] = "N"
        nodes = {"degrees": edges.sum(axis=1), "node_labels": atoms}
        neighbours = edges.nonzero()[1].astype(np.int32)
        graphs.append(Graphs(np.array([size]), nodes, {"neighbours": neighbours}))
    return Collected("bonds", Graphs.joined(graphs), np.where(is_bonded, "bonded", "apart"))


PROBLEMS = {"bonds": bonds}
