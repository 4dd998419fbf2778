"""Images and their labels as NumPy arrays."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolve.errors import InputError
from evolve.store.files import DamagedFile, read_arrays

from .files import Shape

SPLITS = {
    spelling: split
    for split, spellings in {
        "train": "train training",
        "valid": "valid val validation dev",
        "test": "test testing",
    }.items()
    for spelling in spellings.split()
}
Pair = tuple[NDArray[Any], NDArray[Any] | None]


def as_images(source: object, values: Any, like: Shape | None = None) -> NDArray[Any]:
    """(image, height, width, channel), from that, from channels first, or from grey images."""
    array = np.asarray(values)
    if like and array.shape in (like, like[:2], (like[2], *like[:2])) and array.shape[0] > 1:
        array = array[None]
    if array.dtype.kind not in "buif" or array.ndim not in (3, 4) or not array.size:
        raise InputError(
            f"{source} has the shape {array.shape} and the type {array.dtype}, but images are "
            "numbers in the shape (count, height, width) or (count, height, width, channels)."
        )
    array = array[..., None] if array.ndim == 3 else array
    if array.shape[1:] != like and array.shape[1] < min(array.shape[2:]) and array.shape[3] > 4:
        array = array.transpose(0, 2, 3, 1)
    if like and array.shape[1:] != like:
        raise InputError(
            f"{source} has images of the shape {array.shape[1:]}, but the training images had "
            f"{like}. Resize them."
        )
    array = np.ascontiguousarray(array, np.uint8 if array.dtype == np.uint8 else np.float32)
    if not np.isfinite([array.min(), array.max()]).all():
        raise InputError(f"{source} holds NaN or infinity. Fill those pixels in.")
    return array


def as_labels(source: object, values: NDArray[Any] | None, count: int) -> NDArray[Any]:
    if values is None or values.shape[:1] != (count,) or values.ndim > 2:
        raise InputError(f"{source} needs an array with a label for each of its {count:,} images.")
    if values.ndim == 2 and values.shape[1] > 1:
        if not (np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all()):
            raise InputError(
                f"{source} has several labels for an image. Give each image one class."
            )
        values = values.argmax(axis=1)
    if values.dtype.kind in "SU":
        return values.astype(str).ravel()
    if not (np.isfinite(values).all() and (values % 1 == 0).all()):
        raise InputError(f"{source} has labels that are not whole numbers. The cnn needs classes.")
    return values.astype(np.int64).ravel()


def read_npz(path: Path) -> dict[str, Pair]:
    """By split, or under "" if the names show none. Shapes tell the images from the labels."""
    try:
        saved = read_arrays(path)
    except DamagedFile as damage:
        raise InputError(f"{damage} Save plain arrays with numpy.savez.") from None
    by_split: dict[str, dict[str, NDArray[Any]]] = {}
    for name, array in saved.items():
        words = re.split(r"[\W_]+|(?<=^[xy])", name.lower())
        by_split.setdefault(next((SPLITS[w] for w in words if w in SPLITS), ""), {})[name] = array
    pairs = {}
    for split, arrays in by_split.items():
        images = [name for name, array in arrays.items() if array.ndim > 2]
        lengths = [arrays[name].shape[:1] for name in images]
        labels = [n for n, array in arrays.items() if array.ndim < 3 and array.shape[:1] in lengths]
        if len(images) > 1 or len(labels) > 1:
            raise InputError(
                f"{path} has the arrays {', '.join([*images, *labels])}. "
                "Keep one of images and one of labels, such as x and y, for each split."
            )
        if images:
            pairs[split] = arrays[images[0]], arrays[labels[0]] if labels else None
    if not pairs:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in saved.items())
        raise InputError(f"{path} has no images: {shapes}. Reshape them to (count, height, width).")
    return pairs
