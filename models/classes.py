"""The classes of images or graphs. Case counts only where training has both spellings."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from evolve.errors import InputError, nearest
from evolve.tables.delimited import MAX_LABELS

MIN_ROWS = 10


class HasLabels(Protocol):
    @property
    def source(self) -> str: ...

    @property
    def labels(self) -> NDArray[Any]: ...


def classes_of(parts: Sequence[HasLabels], noun: str) -> list[Any]:
    labels = np.concatenate([part.labels for part in parts])
    classes = np.unique(parts[0].labels).tolist()
    known = {str(label).casefold() for label in classes}
    later = {str(label).casefold(): label for label in np.unique(labels).tolist()}
    classes = sorted([*classes, *(later[name] for name in later.keys() - known)])
    for part in (part for part in parts if len(part.labels) < MIN_ROWS):
        raise InputError(f"{part.source} has {len(part.labels)} {noun}s. Give {MIN_ROWS} or more.")
    if not 2 <= len(classes) <= min(MAX_LABELS, len(labels) / 2):
        raise InputError(
            f"{parts[0].source} has {len(classes):,} class(es) in {len(labels):,} {noun}s. "
            f"Give 2 to {MAX_LABELS:,} classes, with several {noun}s of each."
        )
    return classes


def positions(found: HasLabels, classes: list[Any], noun: str) -> NDArray[np.intp]:
    position = {str(label).casefold(): index for index, label in enumerate(classes)}
    labels, inverse = np.unique(found.labels, return_inverse=True)
    for label in (label for label in labels if str(label).casefold() not in position):
        advice = nearest(label, map(str, classes))
        raise InputError(f"{found.source}: no training {noun} is of the class '{label}'. {advice}")
    exact = {str(label): index for index, label in enumerate(classes)}
    found_at = [exact.get(str(label), position[str(label).casefold()]) for label in labels]
    return np.array(found_at)[inverse]


def task_line(classes: list[Any]) -> str:
    listed = f"{', '.join(map(str, classes[:12]))}{', ...' if classes[12:] else ''}"
    return f"Task      classification, {len(classes)} classes: {listed}"
