"""The `data` section of a model for graphs: the splits, the classes and the features."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evolve.config import locate
from evolve.errors import ConfigError, InputError
from evolve.plugins import Arrays, Data, Facts
from evolve.schema import integer, list_of, one_of, option, parse, text

from ..classes import classes_of, positions, task_line
from ..copies import Units, copies_in, digests, drop_copies, mean_by_unit, where
from ..shares import SYNTHETIC_TEST_SHARE, draw_from_parts, path_or_share
from ..splits import (
    CLASSIFICATION_METRICS,
    assign_folds,
    guess_of,
    is_held_out,
    with_parts,
    with_valid,
)
from . import features, tu
from .graphs import Graphs
from .synthetic import PROBLEMS
from .tu import Collected

# Above this, one hold-out measures well enough and costs a fifth as much.
MAX_GRAPHS_FOR_FOLDS = 5000


@dataclass(frozen=True)
class DataSection:
    train: tuple[str, ...] | None = option(list_of(text), None)
    synthetic: str | None = option(one_of(*PROBLEMS), None)
    valid: str | None = option(text, None)
    test: str | float | None = option(path_or_share, None)
    folds: int | None = option(integer(1, 100), None)
    drop: tuple[str, ...] = option(list_of(one_of(*tu.FEATURES)), ())


def _open(
    section: DataSection, folders: Sequence[Path], notes: list[str]
) -> tuple[list[Collected], dict[str, Collected], list[Path]]:
    """The training parts, the other splits, and the paths that were read."""
    train = [locate("data.train", name, folders) for name in section.train or ()]
    if not train and not section.synthetic:
        raise ConfigError(
            "data.train must name a folder or a zip of graphs in the TU format. Give --set "
            "data.train=PATH, or try generated ones: evolve run graphs --set data.synthetic=bonds"
        )
    others = {
        split: locate(f"data.{split}", name, folders)
        for split in ("valid", "test")
        if isinstance(name := getattr(section, split), str)
    }
    paths = [*train, *others.values()]
    if len(set(paths)) < len(paths):
        raise ConfigError(
            "train, valid and test share a path, which flatters the scores. Give each its own "
            "graphs, or give data.test a share such as 0.2."
        )
    kept = [name for name in tu.FEATURES if name not in section.drop]
    found = [tu.read(path, True, kept, notes) for path in paths]
    if not train:
        found.insert(0, PROBLEMS[str(section.synthetic)]())
    described = {k: v for k, v in features.describe(found[0].graphs).items() if k in kept}
    found = [f._replace(graphs=features.conformed(f.source, f.graphs, described)) for f in found]
    count = len(found) - len(others)
    return found[:count], dict(zip(others, found[count:], strict=True)), paths


def _features_line(facts: Facts) -> str:
    named = [
        f"{len(found) if isinstance(found, list) else found} {name.replace('_', ' ')[:-1]}(s)"
        for name, found in facts["features"].items()
    ]
    return f"Inputs    {', '.join([*named, 'the degree'])}"


def _units(rows: Arrays) -> Units:
    units = copies_in(rows)
    return np.arange(len(rows["y"])) if units is None else units


def _split(
    parts: list[Collected],
    others: dict[str, Collected],
    classes: list[Any],
    section: DataSection,
    seed: int,
    notes: list[str],
) -> tuple[Graphs, dict[str, Arrays]]:
    """All graphs, and each split's `row` among them, with no copies across the splits."""
    sets = [*parts, *others.values()]
    every = Graphs.joined([found.graphs for found in sets])
    rows = {
        "inputs": digests(every.spelled()),
        "y": np.concatenate([positions(found, classes, "graph") for found in sets]),
        "row": np.arange(len(every)),
        "part": np.repeat(np.arange(len(sets)), [len(found.labels) for found in sets]),
    }
    splits = {"training": where(rows, rows["part"] < len(parts))}
    splits |= {name: where(rows, rows["part"] == i) for i, name in enumerate(others, len(parts))}
    share = section.test or (None if section.train else SYNTHETIC_TEST_SHARE)
    if isinstance(share, float):
        rows = splits["training"]
        drawn = draw_from_parts(rows["y"], _units(rows), rows["part"], share, seed)
        splits |= {"training": where(rows, ~drawn), "test": where(rows, drawn)}
    drop_copies(splits, "graph", notes)
    return every, splits


def read(written: Any, folders: Sequence[Path], seed: int) -> Data:
    section, notes = parse(DataSection, "data", written or {}), list[str]()
    parts, others, paths = _open(section, folders, notes)
    classes, source = classes_of(parts, "graph"), parts[0].source
    if all(label.removeprefix("-").isdecimal() for label in classes):
        classes = sorted(map(int, classes))
    every, splits = _split(parts, others, classes, section, seed, notes)
    graphs, y = every.take(splits["training"]["row"]), splits["training"]["y"]
    facts: Facts = {"classes": classes, "rows": len(y), **features.fit(graphs)}
    rows = {
        name: {**features.encode(every.take(own["row"]), facts).arrays(), "y": own["y"]}
        for name, own in splits.items()
    }
    training, test = rows["training"], rows.get("test")
    if "valid" in rows:
        training = with_valid(training, rows["valid"])
    else:
        folds = section.folds or (5 if len(y) <= MAX_GRAPHS_FOR_FOLDS else 1)
        units = _units(splits["training"])
        training["fold"] = assign_folds(mean_by_unit(y, units), folds, seed)[units]
    folds, held_out = training["fold"].max() + 1, is_held_out(training).sum()
    summary = [
        f"Data      {source}: {len(y):,} graphs with {graphs.sizes.sum():,} nodes and "
        f"{graphs.edge_bounds[-1] // 2:,} edges; "
        + (f"{folds} folds" if folds > 1 else f"{held_out:,} held out")
        + (f"; {len(test['y']):,} test graphs" if test else ""),
        task_line(classes),
        _features_line(facts),
        *notes,
    ]
    training = with_parts(training, np.bincount(splits["training"]["part"]).tolist())
    sources = [path for path in paths if path.is_file()]
    return Data(
        facts,
        training,
        test,
        CLASSIFICATION_METRICS,
        sources,
        summary,
        "graphs",
        guess_of(training, classes),
    )


def encode(data: Any, facts: Facts) -> Graphs:
    if not isinstance(data, str | os.PathLike):
        raise InputError(
            f"This run predicts from graphs, not from a {type(data).__name__}. "
            "Give the path of a folder or a zip in the TU format."
        )
    if not (path := Path(data).expanduser()).exists():
        raise InputError(f"There is no file or folder {data}. Check the path.")
    found = tu.read(path, False, facts["features"], [])
    graphs = features.conformed(found.source, found.graphs, facts["features"])
    if unknown := features.unknown_labels(graphs, facts):
        logging.getLogger("evolve").warning(
            f"{path} has node labels that no training graph had, and that count as no label: "
            f"{', '.join(unknown[:8])}{', ...' if unknown[8:] else ''}"
        )
    return features.encode(graphs, facts)
