"""The parsed config: a tree that builds a concrete config from a genome, and the reverse.

`match` gives the gene values, by column, under which a node would build `value`, or None if it
cannot. It leaves out the genes that `value` does not mention.
"""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .genes import NumberGene

Match = dict[int, float] | None


class Node(Protocol):
    def build(self, genome: Sequence[float], params: dict[str, Any]) -> Any:
        """The concrete value. Each active marker's value also goes into `params`, by key."""

    def match(self, value: Any) -> Match: ...


def _match_all(pairs: Iterable[tuple[Node, Any]], found: dict[int, float]) -> Match:
    for node, value in pairs:
        if (part := node.match(value)) is None:
            return None
        found |= part
    return found


@dataclass(frozen=True)
class Constant:
    value: Any

    def build(self, genome: Sequence[float], params: dict[str, Any]) -> Any:
        return copy.deepcopy(self.value)

    def match(self, value: Any) -> Match:
        same = value == self.value and isinstance(value, bool) == isinstance(self.value, bool)
        return {} if same else None


@dataclass(frozen=True)
class MappingNode:
    children: dict[str, Node]

    def build(self, genome: Sequence[float], params: dict[str, Any]) -> Any:
        return {name: child.build(genome, params) for name, child in self.children.items()}

    def match(self, value: Any) -> Match:
        if not isinstance(value, dict) or not value.keys() <= self.children.keys():
            return None
        return _match_all(((self.children[name], item) for name, item in value.items()), {})


@dataclass(frozen=True)
class NumberNode:
    column: int
    gene: NumberGene
    whole: bool

    def build(self, genome: Sequence[float], params: dict[str, Any]) -> Any:
        value = int(genome[self.column]) if self.whole else genome[self.column]
        params[self.gene.place.key] = value
        return value

    def match(self, value: Any) -> Match:
        if isinstance(value, bool) or not isinstance(value, int | float):
            return None
        snapped = float(self.gene.snap(np.array([float(value)]))[0])
        return {self.column: snapped} if math.isclose(snapped, value, rel_tol=1e-12) else None


@dataclass(frozen=True)
class ListNode:
    """A list of all its items or, with a `length` gene, of the first few."""

    items: list[Node]
    length: NumberNode | None = None

    def build(self, genome: Sequence[float], params: dict[str, Any]) -> Any:
        count = self.length.build(genome, params) if self.length else len(self.items)
        return [item.build(genome, params) for item in self.items[:count]]

    def match(self, value: Any) -> Match:
        if not isinstance(value, list):
            return None
        length = (self.length or Constant(len(self.items))).match(len(value))
        return None if length is None else _match_all(zip(self.items, value, strict=False), length)


@dataclass(frozen=True)
class ChoiceNode:
    column: int
    key: str
    options: list[Node]

    def build(self, genome: Sequence[float], params: dict[str, Any]) -> Any:
        params[self.key] = None  # keeps the choice ahead of its option's own genes
        params[self.key] = self.options[int(genome[self.column])].build(genome, params)
        return params[self.key]

    def match(self, value: Any) -> Match:
        for position, option in enumerate(self.options):
            if (found := option.match(value)) is not None:
                return {self.column: position, **found}
        return None
