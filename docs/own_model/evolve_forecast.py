"""A model for evolve that predicts the next value of a series by ridge regression."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from evolve import InputError, Trial
from evolve.config import locate
from evolve.ensemble import Prediction, prediction_of
from evolve.plugins import Data, Facts, Inputs
from evolve.schema import integer, number, option, parse, text

Array = NDArray[np.float64]


@dataclass(frozen=True)
class DataSection:
    train: str = option(text)
    window: int = option(integer(1), 24)


@dataclass(frozen=True)
class Config:
    lags: int = option(integer(1), 4)
    penalty: float = option(number(0, ends="(]"), 1.0)


def _config(config: dict[str, Any]) -> Config:
    return parse(Config, "", {key: value for key, value in config.items() if key != "data"})


def _series(path: Path, fewest: int) -> Array:
    try:
        values = np.loadtxt(path, ndmin=1, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(f"{path} must have one number on each line ({error}).") from None
    if values.ndim > 1 or len(values) < fewest or not np.isfinite(values).all():
        raise InputError(f"{path} must have {fewest} or more lines, each one finite number.")
    return values


def _features(windows: Array, config: Config) -> Array:
    return np.column_stack([windows[:, -config.lags :], np.ones(len(windows))])


def read(section: Any, folders: Sequence[Path], seed: int) -> Data:
    given = parse(DataSection, "data", section or {})
    path = locate("data.train", given.train, folders)
    rows = sliding_window_view(_series(path, given.window + 20), given.window + 1)
    past, latest = np.split(rows, [len(rows) * 4 // 5])
    return Data(
        facts={"window": given.window},
        training={"inputs": past[:, :-1], "y": past[:, -1]},
        test={"inputs": latest[:, :-1], "y": latest[:, -1]},
        metrics={"rmse": "minimize", "mae": "minimize"},
        sources=[path],
        summary=[f"Data      {given.train}: {len(past)} windows, and {len(latest)} for the test"],
        suited_config="",
    )


def check(config: dict[str, Any]) -> None:
    _config(config)


def cost(config: dict[str, Any], facts: Facts) -> float:
    return _config(config).lags


def warm_up() -> None:
    """A model that needs torch would import it here."""


def train(
    config: dict[str, Any], trial: Trial, training: dict[str, Array], facts: Facts
) -> Mapping[str, float]:
    own = _config(config)
    x, y = _features(training["inputs"], own), training["y"]
    cut = len(y) * 3 // 4  # the same rows are held out for every individual
    ridge = x[:cut].T @ x[:cut] + own.penalty * np.eye(x.shape[1])
    weights = np.linalg.solve(ridge, x[:cut].T @ y[:cut])
    np.save(trial.weights / "weights.npy", weights)
    errors = x[cut:] @ weights - y[cut:]
    trial.save_predictions(y[cut:], mean=x[cut:] @ weights)
    return {"rmse": np.sqrt(np.mean(errors**2)), "mae": np.mean(np.abs(errors))}


def encode(data: Any, facts: Facts, reading: Mapping[str, Any]) -> Inputs:
    """A row for each full window of the file. The last row predicts what follows its end."""
    return Inputs(sliding_window_view(_series(Path(data), facts["window"]), facts["window"]))


def restore(config: dict[str, Any], weights: Path, facts: Facts) -> Callable[[Array], Prediction]:
    own, saved = _config(config), np.load(weights / "weights.npy")
    return lambda windows: prediction_of(mean=_features(windows, own) @ saved)
