"""The text format of the TU Dortmund collection: NAME_A.txt, NAME_graph_indicator.txt and more.

PyTorch Geometric's reader is not used, because it drops a last line that has no newline and
numbers the labels anew for each data set, so that training and new graphs would disagree.
"""

import io
import math
import re
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolve.errors import InputError, one_line

from ..archives import File, files_in, first_names
from .graphs import Graphs, bounds

FEATURES = ("node_labels", "node_attributes", "edge_labels", "edge_attributes")
_NAME = re.compile(rf"(.*?)_?(graph_indicator|graph_labels|{'|'.join(FEATURES)}|(?<![^_])a)\.txt")
_SEPARATORS = re.compile(r"\s*[;,]\s*|\s+")


class Collected(NamedTuple):
    """`labels` has the text of each graph's label, if they were asked for."""

    source: str
    graphs: Graphs
    labels: NDArray[Any]


def _match(name: PurePosixPath) -> re.Match[str] | None:
    return _NAME.fullmatch(name.name.lower())


def holds_graphs(path: Path) -> bool:
    return any((found := _match(name)) and found[2] != "a" for name in first_names(path))


def _spelled(label: str) -> str:
    """1, 1.0 and "1" are one label."""
    label = label.strip().strip(",;").strip("\"' \t")
    try:
        numbers = [float(part) for part in _SEPARATORS.split(label)]
    except ValueError:
        return label
    return ",".join(str(int(n)) if n.is_integer() else str(n) for n in numbers)


class _Text:
    """One file, with a line for each edge, node or graph. Blank lines do not count."""

    def __init__(self, path: Path, file: File) -> None:
        self.shown = f"{path}/{file.name}"
        content = file.content if isinstance(file.content, bytes) else file.content.read_bytes()
        try:
            self._text = content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError:
            self._text = "\0"
        if "\0" in self._text:
            raise InputError(f"{self.shown} is not UTF-8 text. Save it as that.")

    def _lines(self) -> Iterator[tuple[int, str]]:
        lines = enumerate(io.StringIO(self._text), 1)
        return ((number, line) for number, line in lines if line.strip(" \t\n,;"))

    def refuse(self, row: int, problem: str) -> InputError:
        number, line = next(found for index, found in enumerate(self._lines()) if index == row)
        return InputError(f"{self.shown}, line {number:,}: '{one_line(line)[:60]}' {problem}")

    def labels(self) -> NDArray[np.object_]:
        lines = [line for _, line in self._lines()]
        spellings = {line: _spelled(line) for line in set(lines)}
        words = {line for line, label in spellings.items() if not _are_numbers(label.split(","))}
        is_word = np.array([line in words for line in lines])
        if 0 < is_word.sum() < len(lines) / 10:
            raise self.refuse(
                int(is_word.argmax()), "is no number, as the others are. Give it one."
            )
        return np.array([spellings[line] for line in lines], dtype=object)

    def numbers(self, columns: int = 0) -> NDArray[np.float64]:
        """(line, column). A semicolon or a tab separates if there is one, so 1,5 is never split."""
        if not (first := next((line.strip() for _, line in self._lines()), "")):
            return np.zeros((0, columns))
        separator = next((mark for mark in ";\t," if mark in first), None)
        columns = columns or len(first.rstrip(",;").split(separator))
        lines = (line.rstrip(" \t\n,;") for _, line in self._lines())
        try:
            values = np.loadtxt(lines, delimiter=separator, quotechar='"', comments=None, ndmin=2)
            if values.shape[1] == columns and np.isfinite(values).all():
                return values
        except ValueError:
            pass
        rows = (line.rstrip(" \t\n,;").split(separator) for _, line in self._lines())
        wrong = (i for i, row in enumerate(rows) if len(row) != columns or not _are_numbers(row))
        raise self.refuse(
            next(wrong, 0),
            f"is not {columns} finite number(s). Write them like 1, 2.5 and with no header.",
        )

    def positions(self, columns: int, of: str, most: int) -> NDArray[np.intp]:
        """Numbers of nodes or graphs, which count from 1 in the file and from 0 here."""
        values = self.numbers(columns)
        wrong = ((values < 1) | (values > (most or len(values))) | (values % 1 > 0)).any(axis=1)
        if wrong.any():
            limit = f" to {most:,}, the lines of the graph indicator" if most else ", with no gap"
            raise self.refuse(int(wrong.argmax()), f"names no {of}. Number them from 1{limit}.")
        return values.astype(np.intp) - 1

    def one_for_each(self, values: NDArray[Any], count: int, of: str) -> NDArray[Any]:
        if len(values) != count:
            raise InputError(
                f"{self.shown} has {len(values):,} lines, but there are {count:,} {of}s. "
                "Give one line for each, and no header."
            )
        return values


def _are_numbers(cells: list[str]) -> bool:
    try:
        return all(math.isfinite(float(cell.strip(' "'))) for cell in cells)
    except ValueError:
        return False


def _find(path: Path, needed: Collection[str]) -> dict[str, File]:
    found = [(f, m) for f in files_in(path, lambda n: bool(_match(n))) if (m := _match(f.name))]
    sets = {(file.name.parent, m[1]): file.name for file, m in found if m[2] == "graph_indicator"}
    if len(sets) > 1:
        raise InputError(
            f"{path} holds {len(sets)} sets of graphs, such as "
            f"{' and '.join(map(str, list(sets.values())[:2]))}. Name the folder of one."
        )
    files = {m[2]: file for file, m in found if (file.name.parent, m[1]) in sets}
    for part in (part for part in ("graph_indicator", "A", *needed) if part.lower() not in files):
        raise InputError(
            f"{path} has no file NAME_{part}.txt. Graphs in the TU format are NAME_A.txt, "
            "NAME_graph_indicator.txt and, to train on, NAME_graph_labels.txt, in one folder."
        )
    return files


def _graph_of_each_node(indicator: _Text) -> NDArray[np.intp]:
    graph = indicator.positions(1, "graph", 0)[:, 0]
    if not len(graph) or not (sizes := np.bincount(graph)).all():
        raise InputError(
            f"{indicator.shown} gives no node to graph {sizes.argmin() + 1 if len(graph) else 1}. "
            "Number the graphs from 1, with no gap."
        )
    return graph


def _classes(file: _Text, count: int) -> NDArray[np.object_]:
    labels = file.one_for_each(file.labels(), count, "graph")
    is_whole = np.array([bool(re.fullmatch(r"-?\d{1,18}", label)) for label in labels])
    is_numeric = np.array([_are_numbers(label.split(",")) for label in labels])
    if (wrong := is_numeric & ~is_whole).any():
        raise file.refuse(
            int(wrong.argmax()), "is not a class. Give each graph one whole number, or one name."
        )
    return labels


def read(path: Path, labelled: bool, features: Collection[str], notes: list[str]) -> Collected:
    """With those of the `features` that it has. Edges lose their direction, repeats and loops."""
    files = _find(path, ["graph_labels"] * labelled)
    graph = _graph_of_each_node(_Text(path, files["graph_indicator"]))
    count, sizes, listing = len(graph), np.bincount(graph), _Text(path, files["a"])
    pairs = listing.positions(2, "node", count)
    if labelled and not len(pairs):
        raise InputError(f"{listing.shown} is empty. List the edges, one on each line, like 1, 2.")
    if (crosses := graph[pairs[:, 0]] != graph[pairs[:, 1]]).any():
        raise listing.refuse(
            int(crosses.argmax()),
            "joins nodes of two graphs. Number the nodes by their line in the graph indicator.",
        )
    order = np.argsort(graph, kind="stable")
    pairs = np.argsort(order)[pairs]
    lines = np.flatnonzero(pairs[:, 0] != pairs[:, 1])
    keys = np.concatenate([pairs[lines] @ [count, 1], pairs[lines] @ [1, count]])
    keys, first = np.unique(keys, return_index=True)
    if loops := len(pairs) - len(lines):
        notes.append(f"Left out  {loops:,} edge(s) from a node to itself, in {path.name}")
    if one_way := (first >= len(lines)).sum():
        notes.append(f"Mirrored  {one_way:,} edge(s) that {path.name} lists in one direction only")
    owners, neighbours = np.divmod(keys, count)
    nodes = {"degrees": np.bincount(owners, minlength=count)}
    edges = {"neighbours": (neighbours - bounds(sizes)[graph[order][owners]]).astype(np.int32)}
    for name in (name for name in features if name in files):
        file = _Text(path, files[name])
        values = file.labels() if name.endswith("labels") else file.numbers()
        if name.startswith("node"):
            nodes[name] = file.one_for_each(values, count, "node")[order]
        else:
            edges[name] = file.one_for_each(values, len(pairs), "edge")[np.tile(lines, 2)[first]]
    labels = _classes(_Text(path, files["graph_labels"]), len(sizes)) if labelled else np.array([])
    return Collected(str(path), Graphs(sizes, nodes, edges), labels)
