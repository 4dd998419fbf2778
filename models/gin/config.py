"""The config of the `gin` model."""

from dataclasses import dataclass
from typing import Any

from evolve.schema import integer, number, one_of, option, parse_beside_data

from ..recipe import Recipe

# The time of a layer, relative to one that sums.
EFFORT = {"sum": 1, "pna": 3, "laf": 3}


@dataclass(frozen=True)
class Architecture:
    aggregation: str = option(one_of(*EFFORT), "sum")
    laf_units: int = option(integer(1, 64), 1)
    layers: int = option(integer(1, 64), 3)
    units: int = option(integer(1, 4096), 32)
    hidden: int = option(integer(0, 16_384), 32)


@dataclass(frozen=True)
class GinConfig(Architecture, Recipe):
    # Batch normalization needs two graphs.
    batch_size: int = option(integer(2, 1_000_000), 32)
    dropout: float = option(number(0, 1, "[)"), 0.0)

    @property
    def architecture(self) -> Architecture:
        laf_units = self.laf_units if self.aggregation == "laf" else 1
        return Architecture(self.aggregation, laf_units, self.layers, self.units, self.hidden)

    def cost(self, rows: int) -> float:
        effort = EFFORT[self.aggregation] * self.architecture.laf_units
        return self.total_steps(rows) * self.batch_size * self.layers * self.units * effort


def parse_config(config: dict[str, Any]) -> GinConfig:
    return parse_beside_data(GinConfig, config)
