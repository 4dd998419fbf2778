"""The `data` section of a model for images: the splits, the classes and the scaling."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolve.config import locate
from evolve.errors import ConfigError, InputError
from evolve.plugins import Arrays, Data, Facts, Inputs
from evolve.schema import integer, list_of, one_of, option, parse, text

from ..archives import File
from ..classes import classes_of, positions, task_line
from ..copies import Units, digests, drop_copies, mean_by_unit, units_of, where
from ..shares import SYNTHETIC_TEST_SHARE, draw_from_parts, path_or_share
from ..splits import (
    ALWAYS_TRAINED,
    CLASSIFICATION_METRICS,
    assign_folds,
    guess_of,
    with_parts,
    with_valid,
)
from . import files
from .arrays import SPLITS, as_images, as_labels, read_npz
from .files import Shape
from .synthetic import PROBLEMS

# One image in five is held out, but about this many at most: every check predicts them all.
MOST_HELD_OUT = 2000
SCALING_IMAGES = 2000


@dataclass(frozen=True)
class DataSection:
    train: tuple[str, ...] | None = option(list_of(text), None)
    synthetic: str | None = option(one_of(*PROBLEMS), None)
    bundled: str | None = option(one_of("digits"), None)
    valid: str | None = option(text, None)
    test: str | float | None = option(path_or_share, None)
    size: int | None = option(integer(2, 1024), None)


class Labelled(NamedTuple):
    """`images` is an array, or files that are yet to be decoded."""

    source: str
    images: Any
    labels: NDArray[Any]

    def decoded(self, shape: Shape) -> NDArray[Any]:
        if isinstance(self.images, list):
            return files.decode(self.images, shape)
        return as_images(self.source, self.images, shape)


def _in_class_folders(path: Path, found: list[File], is_training: bool) -> dict[str, Labelled]:
    """The first level of folders that differ names the splits or else the classes."""

    depth = len(Path(os.path.commonpath([file.name.parent for file in found])).parts)
    names = {file.name.parts[depth].lower() for file in found}
    has_splits = names <= SPLITS.keys() and all(len(f.name.parts) > depth + 2 for f in found)
    if not has_splits and "train" in map(SPLITS.get, names) and len(names & SPLITS.keys()) > 1:
        raise InputError(
            f"{path} has the folders {', '.join(sorted(names)[:8])}, which look like splits, but "
            "not all hold class folders. Name each split by itself: data.train, valid and test."
        )
    by_split = defaultdict(list)
    for file in found:
        by_split[SPLITS[file.name.parts[depth].lower()] if has_splits else ""].append(file)
    depth += has_splits
    if not is_training and all(len(file.name.parts) == depth + 1 for file in found):
        depth = max(0, depth - 1)  # they are all of one class
    for file in (file for file in found if len(file.name.parts) <= depth + 1):
        raise InputError(
            f"{path}: {file.name} is not in one of two or more class folders. "
            "Arrange the images as cats/1.jpg, dogs/1.jpg and so on."
        )
    return {
        split: Labelled(str(path), some, np.array([file.name.parts[depth] for file in some]))
        for split, some in by_split.items()
    }


def _splits_in(path: Path, wanted: str, notes: list[str]) -> dict[str, Labelled]:
    if path.suffix.lower() == ".npz":
        splits = {
            split: Labelled(str(path), images, as_labels(path, labels, len(images)))
            for split, (images, labels) in read_npz(path).items()
        }
    else:
        splits = _in_class_folders(path, files.find(path, notes), wanted == "train")
    if "" in splits:
        splits.setdefault(wanted, splits.pop(""))
    if wanted not in splits:
        raise InputError(f"{path} has no {wanted} images, only: {', '.join(splits)}.")
    return splits


def _digits() -> dict[str, Labelled]:
    """scikit-learn's copy of the UCI digits, with a fixed fifth set aside for the test."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    is_test = assign_folds(digits.target, 1, seed=0, one_in=5) == 0
    masks = {"train": ~is_test, "test": is_test}
    return {s: Labelled("digits", digits.images[m], digits.target[m]) for s, m in masks.items()}


def _built_in(section: DataSection) -> dict[str, Labelled]:
    if section.synthetic:
        return {"train": Labelled(section.synthetic, *PROBLEMS[section.synthetic]())}
    if section.bundled:
        return _digits()
    raise ConfigError(
        "data.train must name class folders, an archive of them, or an .npz file. Give --set "
        "data.train=PATH, or try generated images: evolve run images --set data.synthetic=shapes"
    )


def _open(
    section: DataSection, folders: Sequence[Path], notes: list[str]
) -> tuple[list[Labelled], dict[str, Labelled], list[Path]]:
    """The training parts, the other splits, and the paths that were read."""
    paths = [locate("data.train", name, folders) for name in section.train or ()]
    opened = [_splits_in(path, "train", notes) for path in paths] or [_built_in(section)]
    others = {split: found for split, found in opened[0].items() if split != "train"}
    for split in ("valid", "test"):
        if isinstance(name := getattr(section, split), str):
            path = locate(f"data.{split}", name, folders)
            if path not in paths:
                others[split] = _splits_in(path, split, notes)[split]
            elif split not in others:
                raise ConfigError(f"data.{split} repeats a path, which flatters the scores.")
            paths.append(path)
    return [splits["train"] for splits in opened], others, paths


def _rows(found: Labelled, shape: Shape, classes: list[Any]) -> Arrays:
    y = positions(found, classes, "image")
    return {"inputs": found.decoded(shape), "y": y}


def _joined(parts: Sequence[Labelled], shape: Shape, classes: list[Any]) -> Arrays:
    by_part = [_rows(part, shape, classes) for part in parts]
    return {name: np.concatenate([part[name] for part in by_part]) for name in by_part[0]}


def _check_scale(source: object, images: NDArray[Any], brightest: float) -> None:
    """Pixels from 0 to 1 in place of 0 to 255 would be predicted without complaint, and wrongly."""
    own = float(images.max())
    if (brightest > 100 and 0 < own <= 1 and images.dtype.kind == "f") or (
        brightest <= 1 and own > 10
    ):
        raise InputError(
            f"{source} has pixels up to {own:g}, but the training images went up to {brightest:g}. "
            "Scale them alike."
        )


def _units(*parts: Arrays) -> Units:
    """Equal for images of equal pixels."""
    return units_of([digests(image.tobytes() for rows in parts for image in rows["inputs"])])


def read(written: Any, folders: Sequence[Path], seed: int) -> Data:
    section, notes = parse(DataSection, "data", written or {}), list[str]()
    parts, others, paths = _open(section, folders, notes)
    classes, first = classes_of(parts, "image"), parts[0]
    share = section.test or (section.synthetic and not section.train and SYNTHETIC_TEST_SHARE)
    if isinstance(share, float) and "test" in others:
        del others["test"]
        notes.append("Left out  the test images that came with it: data.test is a share")
    if isinstance(first.images, list):
        shape = files.common_shape(first.images, section.size)
    elif section.size:
        raise ConfigError("data.size resizes image files, but arrays keep their size. Remove it.")
    else:
        shape = as_images(first.source, first.images[:1]).shape[1:]
    training = _joined(parts, shape, classes)
    training["part"] = np.repeat(np.arange(len(parts)), [len(part.labels) for part in parts])
    brightest = float(training["inputs"].max())
    rest = {split: _rows(found, shape, classes) for split, found in others.items()}
    for split, rows in rest.items():
        _check_scale(others[split].source, rows["inputs"], brightest)
    if isinstance(share, float):
        drawn = draw_from_parts(training["y"], _units(training), training["part"], share, seed)
        training, rest["test"] = where(training, ~drawn), where(training, drawn)
        del rest["test"]["part"]
    splits = {"training": training} | {
        name: rest[name] for name in ("valid", "test") if name in rest
    }
    drop_copies(splits, "image", notes, _units)
    training, count = splits["training"], len(splits["training"]["y"])
    sizes = np.bincount(training.pop("part"), minlength=len(parts)).tolist()
    if "valid" in splits:
        training = with_valid(training, splits["valid"])
    else:
        units, one_in = _units(training), max(5, math.ceil(count / MOST_HELD_OUT))
        training["fold"] = assign_folds(mean_by_unit(training["y"], units), 1, seed, one_in)[units]
    trained = np.flatnonzero(training["fold"] == ALWAYS_TRAINED)
    sample = training["inputs"][trained[:: math.ceil(len(trained) / SCALING_IMAGES)]]
    facts: Facts = {
        "classes": classes,
        "shape": list(shape),
        "rows": len(trained),
        "brightest": brightest,
        "centre": sample.mean(axis=(0, 1, 2), dtype=float).tolist(),
        "scale": [scale or 1.0 for scale in sample.std(axis=(0, 1, 2), dtype=float).tolist()],
    }
    summary = [
        f"Data      {first.source}: {count:,} images of {shape[1]}x{shape[0]} pixels and "
        f"{shape[2]} channel(s); {len(training['y']) - len(trained):,} held out"
        + (f"; {len(rest['test']['y']):,} test images" if "test" in rest else ""),
        task_line(classes),
        *notes,
    ]
    training = with_parts(training, sizes)
    sources = [path for path in paths if path.is_file()]
    return Data(
        facts,
        training,
        rest.get("test"),
        CLASSIFICATION_METRICS,
        sources,
        summary,
        "images",
        guess_of(training, classes),
    )


def encode(data: Any, facts: Facts) -> Inputs:
    """An .npz file with several splits gives its test images."""
    shape, names, source = tuple(facts["shape"]), None, "The array"
    if not isinstance(data, str | os.PathLike):
        images = as_images(source, data, shape)
    elif not (path := Path(data).expanduser()).exists():
        raise InputError(f"There is no file or folder {data}. Check the path.")
    elif path.suffix.lower() == ".npz":
        pairs, source = read_npz(path), str(path)
        images = as_images(path, (pairs.get("test") or next(iter(pairs.values())))[0], shape)
    else:
        found, source = files.find(path, []), str(path)
        images, names = files.decode(found, shape), [str(file.name) for file in found]
    _check_scale(source, images, facts["brightest"])
    return Inputs(images, names)
