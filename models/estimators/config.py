"""The config of the `sklearn` model."""

from dataclasses import dataclass
from typing import Any

from evolve.schema import boolean, integer, number, option, parse, parse_beside_data

from ..mlp.config import MlpConfig


@dataclass(frozen=True)
class Boosting:
    """`rows` and `columns` are the shares that a tree, and a split, may use.

    `max_work` caps the rounds, so that a very large table still gets a search: rounds times cells
    times the trees of a round, over all folds.
    """

    learning_rate: float = option(number(0, 1, "(]"), 0.05)
    leaves: int = option(integer(2, 131_072), 15)
    min_leaf: int = option(integer(1), 10)
    rows: float = option(number(0, 1, "(]"), 0.8)
    columns: float = option(number(0, 1, "(]"), 0.6)
    l2: float = option(number(0), 1.0)
    random_splits: bool = option(boolean, False)
    bins: int = option(integer(2, 65_535), 255)
    rounds: int = option(integer(1), 3000)
    max_work: float = option(number(1), 4e9)


@dataclass(frozen=True)
class Named:
    """`estimator` is a mapping with a `class`, or a list of such for a pipeline."""

    estimator: Any = option(lambda key, value: value, "boosting")
    standardize: bool = option(boolean, True)


_OWN: dict[str, type[MlpConfig | Boosting]] = {"mlp": MlpConfig, "boosting": Boosting}


def parse_config(config: dict[str, Any]) -> MlpConfig | Boosting | Named:
    named = parse_beside_data(Named, config)
    given = {"class": named.estimator} if isinstance(named.estimator, str) else named.estimator
    if not isinstance(given, dict) or not (schema := _OWN.get(str(given.get("class")))):
        return named
    return parse(schema, "estimator", {k: value for k, value in given.items() if k != "class"})
