"""The `cnn` model: networks for images. This module is its entry point; torch loads on demand."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from evolve.ensemble import Prediction
from evolve.errors import InputError
from evolve.plugins import Arrays, Data, Facts, Inputs
from evolve.trial import Trial

from .config import parse_config


def suits(path: Path) -> bool:
    from ..gin import tu
    from ..images import files

    # A set of graphs may come with a picture.
    has_images = files.holds_images(path) and not tu.holds_graphs(path)
    return has_images or (path.suffix.lower() == ".npz" and path.is_file())


def read(section: Any, folders: Sequence[Path], seed: int) -> Data:
    from ..images import dataset

    return dataset.read(section, folders, seed)


def encode(data: Any, facts: Facts, reading: Mapping[str, Any]) -> Inputs:
    from ..images import dataset

    if reading:
        raise InputError(f"{', '.join(reading)} is for tables, but this run predicts from images.")
    return dataset.encode(data, facts)


def check(config: dict[str, Any]) -> None:
    parse_config(config)


def cost(config: dict[str, Any], facts: Facts) -> float:
    return parse_config(config).cost(facts["rows"])


def shape(config: dict[str, Any]) -> Hashable:
    return parse_config(config).architecture


def stack_key(config: dict[str, Any]) -> Hashable:
    return replace(parse_config(config).without_optimizer(), flip=False, crop=0)


def warm_up() -> None:
    import_module(".fitting", __name__)


def train_stack(
    configs: Sequence[dict[str, Any]], trials: Sequence[Trial], training: Arrays, facts: Facts
) -> Sequence[Mapping[str, float] | Exception]:
    from . import fitting

    return fitting.fit(list(map(parse_config, configs)), trials, training, facts)


def restore(
    config: dict[str, Any], weights: Path, facts: Facts
) -> Callable[[NDArray[Any]], Prediction]:
    from . import fitting

    return fitting.restore(parse_config(config), weights, facts)
