"""One row through the trees of all folds at once.

LightGBM walks tree after tree, and waits for memory at each. Here all trees take a step together.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolve.ensemble.aggregate import Floats

# A row goes to the node at `left`, or to the one after it if its value is above the threshold. A
# leaf leads to itself, and has its value for a threshold.
NODE = np.dtype([("threshold", "f8"), ("feature", "i4"), ("left", "i4")])
# Bits of LightGBM's `decision_type`.
CATEGORICAL, GAPS_GO_LEFT, KNOWS_GAPS = 1, 2, 8
# Trees that have reached a leaf are dropped after so many steps.
STEPS = 4


def _field(text: str, name: str, kind: type = int) -> NDArray[Any]:
    """The values of all trees in turn."""
    return np.fromstring(" ".join(re.findall(rf"\n{name}=(.+)", text)), kind, sep=" ")


def _category_sets(text: str) -> NDArray[np.uint32]:
    """The bits of the categories that go left, for each such split of all trees in turn."""
    lines = re.findall(r"\ncat_boundaries=(.*)", text)
    sizes = np.array(
        [size for line in lines for size in np.diff(np.fromstring(line, int, sep=" "))], int
    )
    # The last word stays empty, for gaps and unknown categories.
    sets = np.zeros((len(sizes), sizes.max(initial=0) + 1), np.uint32)
    sets[np.arange(sets.shape[1]) < sizes[:, None]] = _field(text, "cat_threshold")
    return sets


class Forest:
    """A row becomes -inf for the leaves, its values with gaps as -inf and again as +inf, and a flag
    for each set of categories. Every split is then a threshold on one of these.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        """`texts` are LightGBM's saved models."""
        text, leaves = "".join(texts), [_field(each, "num_leaves") for each in texts]
        self._objective = re.findall(r"\nobjective=(\w+)", texts[0])[0]
        self._shape = len(texts), int(_field(texts[0], "num_tree_per_iteration")[0])
        self._outputs = np.concatenate(
            [
                np.arange(len(own)) % self._shape[1] + fold * self._shape[1]
                for fold, own in enumerate(leaves)
            ]
        )
        width = _field(texts[0], "max_feature_idx")[0] + 1
        columns, kinds = _field(text, "split_feature"), _field(text, "decision_type")
        thresholds = np.minimum(_field(text, "threshold", float), np.finfo(float).max)
        # A split that has met no gap takes one for 0.
        gaps_go_left = np.where(kinds & KNOWS_GAPS, kinds & GAPS_GO_LEFT, thresholds >= 0)
        features, is_set = 1 + columns + width * (gaps_go_left == 0), kinds & CATEGORICAL > 0
        described = np.column_stack([columns[is_set], _category_sets(text)])
        distinct, positions = np.unique(described, axis=0, return_inverse=True)
        self._set_columns, self._sets = distinct[:, 0], distinct[:, 1:].ravel()
        self._set_words = distinct.shape[1] - 1
        features[is_set], thresholds[is_set] = 1 + 2 * width + positions, 0.5
        self._lay_out(text, np.concatenate(leaves), features, thresholds)

    def _lay_out(
        self, text: str, leaves: NDArray[Any], features: NDArray[Any], thresholds: Floats
    ) -> None:
        """The roots come first, and then the two children of each split."""
        splits, trees = leaves - 1, len(leaves)
        tree = np.r_[np.arange(trees), np.arange(trees).repeat(2 * splits)]
        children = np.column_stack([_field(text, "left_child"), _field(text, "right_child")])
        within = np.r_[np.where(splits, 0, -1), children.ravel()]  # leaf n is written as -1 - n
        is_leaf = within < 0
        leaf = ((leaves.cumsum() - leaves)[tree] - 1 - within)[is_leaf]
        split = ((splits.cumsum() - splits)[tree] + within)[~is_leaf]
        self._nodes = nodes = np.zeros(len(tree), NODE)
        nodes["threshold"][is_leaf] = _field(text, "leaf_value", float)[leaf]
        nodes["left"][is_leaf] = np.flatnonzero(is_leaf)
        nodes["threshold"][~is_leaf], nodes["feature"][~is_leaf] = (
            thresholds[split],
            features[split],
        )
        nodes["left"][~is_leaf] = trees + 2 * split

    def _values(self, row: Floats) -> Floats:
        parts: list[Any] = [[-np.inf], np.fmax(row, -np.inf), np.fmin(row, np.inf)]
        if len(self._sets):
            nowhere = 32 * (self._set_words - 1)
            codes = np.where((row >= 0) & (row < nowhere), row, nowhere).astype(int)[
                self._set_columns
            ]
            words = self._sets[np.arange(0, len(self._sets), self._set_words) + (codes >> 5)]
            parts.append(~words >> (codes & 31) & 1)
        return np.concatenate(parts)

    def predict(self, row: Floats) -> Floats:
        """(fold, 1, ...), as LightGBM would give it."""
        values, outputs, count = self._values(row), self._outputs, self._shape[0] * self._shape[1]
        nodes, sums = self._nodes[: len(outputs)], np.zeros(count)
        while len(nodes):
            for _ in range(STEPS):
                goes_right = values.take(nodes["feature"]) > nodes["threshold"]
                nodes = self._nodes.take(nodes["left"] + goes_right)
            is_leaf = nodes["feature"] == 0
            sums += np.bincount(outputs, nodes["threshold"] * is_leaf, count)
            going = np.flatnonzero(~is_leaf)
            nodes, outputs = nodes.take(going), outputs.take(going)
        return _LINKS[self._objective](sums.reshape(self._shape))


def _softmax(sums: Floats) -> Floats:
    odds = np.exp(sums - sums.max(axis=1, keepdims=True))
    return (odds / odds.sum(axis=1, keepdims=True))[:, None]


_LINKS: dict[str, Any] = {
    "regression": lambda sums: sums,
    "gamma": np.exp,
    "binary": lambda sums: np.exp(-np.logaddexp(0, -sums)),
    "multiclass": _softmax,
}
