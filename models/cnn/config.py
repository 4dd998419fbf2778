"""The config of the `cnn` model."""

from dataclasses import dataclass
from typing import Any

from evolve.errors import bad_value
from evolve.schema import boolean, integer, list_of, one_of, option, parse_beside_data

from ..recipe import Recipe

Stages = tuple[tuple[int, ...], ...]


def _stages(key: str, value: Any) -> Stages:
    stages = list_of(list_of(integer(1, 4096)))(key, value)
    if not stages or not all(stages):
        raise bad_value(key, value, "but each stage needs a layer. Write [[16, 32], [64, 128]].")
    return stages


@dataclass(frozen=True)
class Architecture:
    """Each stage lists the channels of its 3x3 convolutions. Between them, pooling halves."""

    stages: Stages = option(_stages, ((16, 32), (64, 128)))
    pooling: str = option(one_of("mean", "max"), "max")
    normalization: str = option(one_of("batch", "group", "none"), "batch")
    hidden: int = option(integer(0, 16_384), 128)


@dataclass(frozen=True)
class CnnConfig(Architecture, Recipe):
    """`crop` is the most pixels by which an image is shifted."""

    flip: bool = option(boolean, False)
    crop: int = option(integer(0, 256), 0)

    @property
    def architecture(self) -> Architecture:
        return Architecture(self.stages, self.pooling, self.normalization, self.hidden)

    def cost(self, rows: int) -> float:
        products, inputs = 0.0, 3
        for level, stage in enumerate(self.stages):
            for channels in stage:
                products, inputs = products + inputs * channels / 4**level, channels
        return self.total_steps(rows) * self.batch_size * products


def parse_config(config: dict[str, Any]) -> CnnConfig:
    return parse_beside_data(CnnConfig, config)
