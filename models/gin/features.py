"""What the network gets to know of each node: one `kind`, and some standardized `numbers`."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolve.errors import InputError
from evolve.plugins import Facts

from .graphs import Graphs
from .tu import FEATURES

MOST_LABELS = {"node_labels": 100, "edge_labels": 20}
# Without labels, a node's degree is its kind. Degrees from this one up are alike.
TOP_DEGREE = 63


def _given(graphs: Graphs) -> dict[str, NDArray[Any]]:
    both = graphs.nodes | graphs.edges
    return {name: both[name] for name in FEATURES if name in both}


def describe(graphs: Graphs) -> dict[str, Any]:
    """For each file of features, its commonest labels or its number of columns."""
    return {
        name: sorted(label for label, _ in Counter(values).most_common(MOST_LABELS[name]))
        if name in MOST_LABELS
        else values.shape[1]
        for name, values in _given(graphs).items()
    }


def conformed(source: str, graphs: Graphs, described: dict[str, Any]) -> Graphs:
    """With the features that are described, and no others."""
    given, nodes = _given(graphs), {"degrees": graphs.nodes["degrees"]}
    edges = {"neighbours": graphs.edges["neighbours"]}
    for name, wanted in described.items():
        if name not in given:
            raise InputError(
                f"{source} has no file NAME_{name}.txt, which the training graphs have. "
                f"Add it, or train with --set data.drop={name}."
            )
        values = given[name]
        if name not in MOST_LABELS:
            if len(values) and values.shape[1] != wanted:
                raise InputError(
                    f"{source} has {values.shape[1]} {name.replace('_', ' ')} on a line, but the "
                    f"training graphs have {wanted}. Give the same ones."
                )
            values = values.reshape(len(values), wanted)
        (nodes if name.startswith("node") else edges)[name] = values
    return Graphs(graphs.sizes, nodes, edges)


def _codes(labels: NDArray[Any], known: list[str]) -> NDArray[np.int32]:
    """A label that is not known gets the code after the last."""
    position = {label: index for index, label in enumerate(known)}
    return np.fromiter((position.get(label, len(known)) for label in labels), np.int32, len(labels))


def _numbers(graphs: Graphs, described: dict[str, Any]) -> NDArray[np.float64]:
    """GIN passes nothing along the edges themselves, so a node gets the sums over its own."""
    degrees, given = graphs.nodes["degrees"], _given(graphs)
    owners = np.repeat(np.arange(len(degrees)), degrees)
    columns = [np.log1p(degrees)]
    if "node_attributes" in described:
        columns += list(given["node_attributes"].T)
    if known := described.get("edge_labels"):
        codes = _codes(given["edge_labels"], known)
        columns += [np.bincount(owners, codes == c, len(degrees)) for c in range(len(known))]
    if "edge_attributes" in described:
        columns += [np.bincount(owners, each, len(degrees)) for each in given["edge_attributes"].T]
    return np.column_stack(columns)


def fit(graphs: Graphs) -> Facts:
    described = describe(graphs)
    numbers, top_degree = _numbers(graphs, described), int(graphs.nodes["degrees"].max())
    return {
        "features": described,
        "kinds": len(described.get("node_labels", range(min(top_degree, TOP_DEGREE) + 1))),
        "centre": numbers.mean(axis=0).tolist(),
        # Rounding leaves a constant column with a tiny deviation.
        "scale": np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), 1).tolist(),
    }


def unknown_labels(graphs: Graphs, facts: Facts) -> list[str]:
    """Node labels that no training graph had. Nothing can be said if rare ones were left out."""
    known = facts["features"].get("node_labels", [])
    if not 0 < len(known) < MOST_LABELS["node_labels"]:
        return []
    return sorted(set(graphs.nodes["node_labels"]) - set(known))


def encode(graphs: Graphs, facts: Facts) -> Graphs:
    described, degrees = facts["features"], graphs.nodes["degrees"]
    if "node_labels" in described:
        kinds = _codes(graphs.nodes["node_labels"], described["node_labels"])
    else:
        kinds = np.minimum(degrees, facts["kinds"] - 1).astype(np.int32)
    # The inverse sinh leaves usual values almost as they are, and tames outliers.
    numbers = np.arcsinh((_numbers(graphs, described) - facts["centre"]) / facts["scale"])
    nodes = {"degrees": degrees, "kinds": kinds, "numbers": numbers.astype(np.float32)}
    return Graphs(graphs.sizes, nodes, {"neighbours": graphs.edges["neighbours"]})
