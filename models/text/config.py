"""The config of the `text` model."""

from dataclasses import dataclass
from typing import Any

from evolve.errors import ConfigError
from evolve.schema import (
    boolean,
    integer,
    number,
    one_of,
    option,
    parse_beside_data,
    section,
)


@dataclass(frozen=True)
class Features:
    """`words` and `characters` are the longest n-grams, or 0 for none.

    `pairs` is how far apart two words may be to count as a pair, in either order.
    """

    words: int = option(integer(0, 4), 2)
    characters: int = option(integer(0, 8), 4)
    pairs: int = option(integer(0, 10), 0)
    character_weight: float = option(number(0, ends="(]"), 1.0)
    idf_power: float = option(number(0, 4), 1.0)
    min_count: int = option(integer(1), 2)
    sublinear: bool = option(boolean, True)


@dataclass(frozen=True)
class Classifier:
    """`damping` slows the steps of rare features. With `balance` 1, all classes weigh alike."""

    loss: str = option(one_of("softmax", "hinge"), "softmax")
    learning_rate: float = option(number(0, ends="(]"), 3.0)
    epochs: int = option(integer(1, 1000), 5)
    damping: float = option(number(0, ends="(]"), 1.5)
    balance: float = option(number(0, 1), 0.0)


@dataclass(frozen=True)
class TextConfig:
    features: Features = option(section(Features), Features())
    classifier: Classifier = option(section(Classifier), Classifier())

    @property
    def cost(self) -> float:
        features = self.features.words + 4 * self.features.characters + self.features.pairs
        return features * self.classifier.epochs


def parse_config(config: dict[str, Any]) -> TextConfig:
    parsed = parse_beside_data(TextConfig, config)
    if not (parsed.features.words or parsed.features.characters > 1):
        raise ConfigError("features has neither words nor two or more characters. Raise one.")
    return parsed
