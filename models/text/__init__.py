"""The `text` model: classes of short texts. This module is its entry point."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from evolve.ensemble import Prediction
from evolve.plugins import Arrays, Data, Facts, Inputs
from evolve.trial import Trial

from .config import parse_config

KEEPS_WEIGHTS = False


def read(section: Any, folders: Sequence[Path], seed: int) -> Data:
    from . import texts

    return texts.read(section, folders, seed)


def encode(data: Any, facts: Facts, reading: Mapping[str, Any]) -> Iterator[Inputs]:
    from . import texts

    return texts.encode(data, facts, reading)


def check(config: dict[str, Any]) -> None:
    parse_config(config)


def cost(config: dict[str, Any], facts: Facts) -> float:
    return parse_config(config).cost


def warm_up() -> None:
    import_module(".fitting", __name__)
    import_module(".linear", __name__)


def train(
    config: dict[str, Any], trial: Trial, training: Arrays, facts: Facts
) -> Mapping[str, float]:
    from . import fitting

    return fitting.fit(parse_config(config), trial, training, facts)


def restore(
    config: dict[str, Any], weights: Path, facts: Facts
) -> Callable[[NDArray[Any]], Prediction]:
    from . import fitting

    return fitting.restore(parse_config(config), weights)
