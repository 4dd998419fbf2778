"""The parsed config: a tree that builds a concrete config from a genome, and the reverse.

`match` gives the gene values, by column, under which a node would build `value`, or None if it
cannot. It leaves out the genes that `value` does not mention. `closest` never fails: it brings
numbers into range and leaves out what it cannot place.
"""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .genes import NumberGene

Match = dict[int, float] | None
GeneValues = Sequence[float] | dict[int, float]


class Node(Protocol):
    def build(self, genome: GeneValues, params: dict[str, Any]) -> Any:
        """The concrete value. Each active marker's value also goes into `params`, by key."""

    def match(self, value: Any) -> Match: ...

    def closest(self, value: Any) -> dict[int, float]: ...


def _match_all(pairs: Iterable[tuple[Node, Any]], found: dict[int, float]) -> Match:
    for node, value in pairs:
        if (part := node.match(value)) is None:
            return None
        found |= part
    return found


def _closest_all(pairs: Iterable[tuple[Node, Any]]) -> dict[int, float]:
    return {column: gene for node, value in pairs for column, gene in node.closest(value).items()}


@dataclass(frozen=True)
class Constant:
    value: Any

    def build(self, genome: GeneValues, params: dict[str, Any]) -> Any:
        return copy.deepcopy(self.value)

    def match(self, value: Any) -> Match:
        same = value == self.value and isinstance(value, bool) == isinstance(self.value, bool)
        return {} if same else None

    def closest(self, value: Any) -> dict[int, float]:
        return {}


@dataclass(frozen=True)
class MappingNode:
    children: dict[str, Node]

    def build(self, genome: GeneValues, params: dict[str, Any]) -> Any:
        return {name: child.build(genome, params) for name, child in self.children.items()}

    def match(self, value: Any) -> Match:
        if not isinstance(value, dict) or not value.keys() <= self.children.keys():
            return None
        return _match_all(((self.children[name], item) for name, item in value.items()), {})

    def closest(self, value: Any) -> dict[int, float]:
        given = value if isinstance(value, dict) else {}
        return _closest_all((node, given[k]) for k, node in self.children.items() if k in given)


@dataclass(frozen=True)
class NumberNode:
    column: int
    gene: NumberGene
    whole: bool

    def build(self, genome: GeneValues, params: dict[str, Any]) -> Any:
        value = int(genome[self.column]) if self.whole else genome[self.column]
        params[self.gene.place.key] = value
        return value

    def match(self, value: Any) -> Match:
        found = self.closest(value)
        return found if found and math.isclose(found[self.column], value, rel_tol=1e-12) else None

    def closest(self, value: Any) -> dict[int, float]:
        if isinstance(value, bool) or not isinstance(value, int | float) or math.isnan(value):
            return {}
        return {self.column: float(self.gene.snap(np.array([float(value)]))[0])}


@dataclass(frozen=True)
class ListNode:
    """A list of all its items or, with a `length` gene, of the first few."""

    items: list[Node]
    length: NumberNode | None = None

    def build(self, genome: GeneValues, params: dict[str, Any]) -> Any:
        count = self.length.build(genome, params) if self.length else len(self.items)
        return [item.build(genome, params) for item in self.items[:count]]

    def match(self, value: Any) -> Match:
        if not isinstance(value, list):
            return None
        length = (self.length or Constant(len(self.items))).match(len(value))
        return None if length is None else _match_all(zip(self.items, value, strict=False), length)

    def closest(self, value: Any) -> dict[int, float]:
        if not isinstance(value, list):
            return {}
        length = self.length.closest(len(value)) if self.length else {}
        return length | _closest_all(zip(self.items, value, strict=False))


@dataclass(frozen=True)
class ChoiceNode:
    column: int
    key: str
    options: list[Node]

    def build(self, genome: GeneValues, params: dict[str, Any]) -> Any:
        params[self.key] = None  # keeps the choice ahead of its option's own genes
        params[self.key] = self.options[int(genome[self.column])].build(genome, params)
        return params[self.key]

    def match(self, value: Any) -> Match:
        matches = [
            {self.column: position, **found}
            for position, option in enumerate(self.options)
            if (found := option.match(value)) is not None
        ]
        # One option may hold all keys of another, and more.
        return next((m for m in matches if self._builds(m, value)), matches[0] if matches else None)

    def _builds(self, genes: dict[int, float], value: Any) -> bool:
        try:
            return bool(self.build(genes, {}) == value)
        except KeyError:  # the option has a gene that `value` does not mention
            return False

    def closest(self, value: Any) -> dict[int, float]:
        return self.match(value) or {}
