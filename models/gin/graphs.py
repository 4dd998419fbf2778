"""Many graphs in a few flat arrays, so that memory grows with their nodes and edges alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evolve.plugins import Arrays

Counts = NDArray[np.intp]


def bounds(counts: Counts) -> Counts:
    """Where runs of these lengths start, and where the last one ends."""
    return np.concatenate([[0], counts.cumsum()])


def runs(limits: Counts, rows: Counts) -> Counts:
    """The positions in each of these runs, one run after the other."""
    lengths = (ends := limits[1:][rows]) - limits[rows]
    shifts = (ends - lengths.cumsum()).repeat(lengths)
    return shifts + np.arange(len(shifts))


@dataclass(frozen=True)
class Graphs:
    """Nodes lie graph by graph, and edges node by node. Each edge is there in both directions.

    `nodes` has at least `degrees`. `edges` has at least `neighbours`, which count from the first
    node of their own graph, so that graphs can be joined without renumbering.
    """

    sizes: Counts
    nodes: Arrays
    edges: Arrays

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def node_bounds(self) -> Counts:
        return bounds(self.sizes)

    @cached_property
    def edge_bounds(self) -> Counts:
        return bounds(self.nodes["degrees"])[self.node_bounds]

    def take(self, rows: Counts) -> Self:
        nodes, edges = runs(self.node_bounds, rows), runs(self.edge_bounds, rows)
        return type(self)(
            self.sizes[rows],
            {name: values.take(nodes, axis=0) for name, values in self.nodes.items()},
            {name: values.take(edges, axis=0) for name, values in self.edges.items()},
        )

    def chunks(self, most: int) -> list[Self]:
        """In order, each with about `most` nodes and edges together, or one larger graph."""
        chunk = (self.node_bounds + self.edge_bounds)[1:] // most
        cuts = np.flatnonzero(np.diff(chunk)) + 1
        return list(map(self.take, np.split(np.arange(len(self)), cuts)))

    def one_by_one(self) -> NDArray[np.object_]:
        """The form in which the engine handles rows."""
        rows = np.arange(len(self))[:, None]
        return np.fromiter(map(self.take, rows), dtype=object, count=len(self))

    def spelled(self) -> Iterator[bytes]:
        """Equal for graphs with the same nodes and edges, listed in the same order."""
        kinds = [(self.nodes, self.node_bounds), (self.edges, self.edge_bounds)]
        pieces = (
            np.split(values.astype(str) if values.dtype.hasobject else values, limits[1:-1])
            for some, limits in kinds
            for values in some.values()
        )
        return (b"".join(piece.tobytes() for piece in own) for own in zip(*pieces, strict=True))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays = [part.arrays() for part in parts]
        return cls.of({name: np.concatenate([a[name] for a in arrays]) for name in arrays[0]})

    def arrays(self) -> Arrays:
        named: dict[str, Any] = {"nodes": self.nodes, "edges": self.edges}
        flat = {f"{kind}.{name}": a for kind, some in named.items() for name, a in some.items()}
        return {"sizes": self.sizes, **flat}

    @classmethod
    def of(cls, arrays: Arrays) -> Self:
        """From what `arrays` gave. Other entries are ignored."""
        nodes, edges = (
            {name.removeprefix(kind): a for name, a in arrays.items() if name.startswith(kind)}
            for kind in ("nodes.", "edges.")
        )
        return cls(arrays["sizes"], nodes, edges)
