"""The `mlp` model: networks for tables. This module is its entry point; torch loads on demand."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from evolve.ensemble import Prediction
from evolve.plugins import Arrays, Data, Facts, Inputs
from evolve.trial import Trial

from .config import parse_config


def read(section: Any, folders: Sequence[Path], seed: int) -> Data:
    from ..tables import data

    return data.read(section, folders, seed)


def encode(data: Any, facts: Facts, reading: Mapping[str, Any]) -> Iterator[Inputs]:
    from ..tables.new_rows import encode

    return encode(data, facts, reading)


def lone_input(facts: Facts) -> tuple[str, str] | None:
    from ..tables import data

    return data.lone_input(facts)


def check(config: dict[str, Any]) -> None:
    parse_config(config)


def cost(config: dict[str, Any], facts: Facts) -> float:
    return parse_config(config).cost(facts["rows"])


def shape(config: dict[str, Any]) -> Hashable:
    return parse_config(config).shape


def stack_key(config: dict[str, Any]) -> Hashable:
    return parse_config(config).without_optimizer()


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
