"""The `sklearn` model: any estimator for tables, with networks and boosted trees among them."""

from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from evolve.ensemble import Prediction
from evolve.plugins import Arrays, Facts
from evolve.trial import Trial

from .. import mlp
from ..mlp import encode as encode
from ..mlp import lone_input as lone_input
from ..mlp import read as read
from ..mlp.config import MlpConfig
from .config import Boosting, parse_config

KEEPS_WEIGHTS = False


def check(config: dict[str, Any]) -> None:
    if not isinstance(chosen := parse_config(config), MlpConfig | Boosting):
        from .catalogue import build_estimator

        build_estimator(chosen)


def cost(config: dict[str, Any], facts: Facts) -> float:
    """Networks start first, because they take the longest."""
    chosen = parse_config(config)
    return chosen.cost(facts["rows"]) if isinstance(chosen, MlpConfig) else 0


def warm_up() -> None:
    mlp.warm_up()


def _module(chosen: object) -> Any:
    name = {MlpConfig: "..mlp.fitting", Boosting: ".boosted"}.get(type(chosen), ".named")
    return import_module(name, __name__)


def train(
    config: dict[str, Any], trial: Trial, training: Arrays, facts: Facts
) -> Mapping[str, float]:
    chosen = parse_config(config)
    if not isinstance(chosen, MlpConfig):
        return _module(chosen).fit(chosen, trial, training, facts)
    (returned,) = _module(chosen).fit([chosen], [trial], training, facts)
    if isinstance(returned, Exception):
        raise returned
    return returned


def restore(
    config: dict[str, Any], weights: Path, facts: Facts
) -> Callable[[NDArray[Any]], Prediction]:
    chosen = parse_config(config)
    return _module(chosen).restore(chosen, weights, facts)
