"""The `gin` model: networks for graphs. This module is its entry point; torch loads on demand."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from evolve.ensemble import Prediction
from evolve.errors import InputError
from evolve.plugins import Arrays, Data, Facts, Inputs
from evolve.trial import Trial

from . import tu
from .config import parse_config
from .graphs import Graphs


def _require_extra() -> None:
    if not find_spec("torch_geometric"):
        raise InputError(
            "The gin model needs PyTorch Geometric, which is not installed. "
            "In your clone of evolve, run: pip install '.[graphs]'"
        )


def suits(path: Path) -> bool:
    return tu.holds_graphs(path)


def read(section: Any, folders: Sequence[Path], seed: int) -> Data:
    from . import dataset

    _require_extra()
    return dataset.read(section, folders, seed)


def encode(data: Any, facts: Facts, reading: Mapping[str, Any]) -> Inputs:
    from . import dataset

    if reading:
        raise InputError(f"{', '.join(reading)} is for tables, but this run predicts from graphs.")
    return Inputs(dataset.encode(data, facts).one_by_one())


def unpack(test: Arrays) -> NDArray[Any]:
    return Graphs.of(test).one_by_one()


def check(config: dict[str, Any]) -> None:
    parse_config(config)


def cost(config: dict[str, Any], facts: Facts) -> float:
    return parse_config(config).cost(facts["rows"])


def shape(config: dict[str, Any]) -> Hashable:
    return parse_config(config).architecture


def stack_key(config: dict[str, Any]) -> Hashable:
    return replace(parse_config(config).without_optimizer(), dropout=0.0)


def warm_up() -> None:
    _require_extra()
    import_module(".fitting", __name__)


def train_stack(
    configs: Sequence[dict[str, Any]], trials: Sequence[Trial], training: Arrays, facts: Facts
) -> Sequence[Mapping[str, float] | Exception]:
    from . import fitting

    return fitting.fit(list(map(parse_config, configs)), trials, training, facts)


def restore(
    config: dict[str, Any], weights: Path, facts: Facts
) -> Callable[[NDArray[Any]], Prediction]:
    _require_extra()
    from . import fitting

    return fitting.restore(parse_config(config), weights, facts)
