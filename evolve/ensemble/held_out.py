"""Checking what users' code hands in as predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .aggregate import Estimate, Floats, Prediction, Probabilities, entropy


def _array(values: Any) -> NDArray[Any]:
    if hasattr(values, "detach"):  # a tensor, perhaps on a GPU or with a gradient
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    array = np.asarray(values)
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def _numbers(name: str, values: Any, dimensions: tuple[int, ...] = (1,)) -> Floats:
    try:
        array = _array(values).astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers.") from None
    if array.ndim not in dimensions:
        raise InputError(f"{name} has the shape {array.shape}, but needs one entry per row.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity.")
    return array


def prediction_of(mean: Any = None, std: Any = None, proba: Any = None) -> Prediction:
    if (mean is None) == (proba is None) or (mean is None and std is not None):
        raise InputError("Give mean, mean and std, or proba.")
    if proba is not None:
        proba = _numbers("proba", proba, (1, 2))
        if proba.ndim == 1:
            proba = np.column_stack([1 - proba, proba])
        if (proba < 0).any() or not np.allclose(proba.sum(axis=1), 1, atol=0.02):
            raise InputError("Each row of proba must be probabilities that sum to 1, not logits.")
        proba /= proba.sum(axis=1, keepdims=True)
        return Probabilities(proba, entropy(proba))
    mean = _numbers("mean", mean)
    if std is None:
        return Estimate(mean, np.zeros_like(mean), np.zeros_like(mean))
    std = _numbers("std", std, (0, 1))
    if std.size not in (1, len(mean)) or (std <= 0).any():
        raise InputError("std must be positive, with one value or one for each mean.")
    return Estimate(mean, np.zeros_like(mean) + std**2, np.zeros_like(mean))


def _class_positions(y: NDArray[Any], count: int, classes: Any) -> tuple[NDArray[Any], list[Any]]:
    if classes is None:
        # Without a 0, the labels might just as well count from 1.
        positional = y.dtype.kind in "iuf" and y.min() == 0 and np.isin(y, np.arange(count)).all()
        classes = np.arange(count) if positional else np.unique(y)
    labels = _array(classes).tolist()
    position = {label: index for index, label in enumerate(labels)}
    found, inverse = np.unique(y, return_inverse=True)
    if len(position) != count or not position.keys() >= set(found.tolist()):
        raise InputError(
            f"proba has {count} columns, which do not fit the labels in y. "
            "Pass classes=[...] with the label of each column."
        )
    return np.array([position[label] for label in found.tolist()])[inverse], labels


@dataclass(frozen=True)
class HeldOut:
    """One individual's predictions for rows it did not train on. Classes in `y` are positions."""

    kind: str
    y: NDArray[Any]
    prediction: Prediction
    classes: list[Any] | None = None

    @classmethod
    def of(
        cls, y: Any, mean: Any = None, std: Any = None, proba: Any = None, classes: Any = None
    ) -> "HeldOut":
        prediction = prediction_of(mean, std, proba)
        y = _array(y)
        if y.shape != prediction.noise.shape or not len(y):
            raise InputError(f"y has the shape {y.shape}, for {len(prediction.noise)} predictions.")
        if isinstance(prediction, Estimate):
            return cls("point" if std is None else "normal", _numbers("y", y), prediction)
        y, labels = _class_positions(y, prediction.proba.shape[1], classes)
        return cls("classes", y, prediction, labels)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The arguments of `of`, in a form that needs no pickle."""
        if isinstance(self.prediction, Probabilities):
            classes = np.array(self.classes)
            return {"y": classes[self.y], "proba": self.prediction.proba, "classes": classes}
        std = {"std": np.sqrt(self.prediction.noise)} if self.kind == "normal" else {}
        return {"y": self.y, "mean": self.prediction.mean, **std}

    def is_like(self, other: "HeldOut") -> bool:
        same_form = (self.kind, self.classes) == (other.kind, other.classes)
        return same_form and np.array_equal(self.y, other.y)
