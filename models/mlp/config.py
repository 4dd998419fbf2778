"""The config of the `mlp` model."""

import itertools
from dataclasses import dataclass
from typing import Any

from evolve.schema import (
    integer,
    list_of,
    number,
    one_of,
    option,
    parse_beside_data,
    section,
)

from ..recipe import Recipe

ACTIVATIONS = ("relu", "sigmoid", "tanh", "silu", "mish", "gelu", "sin")


@dataclass(frozen=True)
class Layer:
    """`gain` multiplies the first weights. With `start: single`, each unit begins on one input."""

    units: int = option(integer(1, 16_384), 64)
    activation: str = option(one_of(*ACTIVATIONS), "relu")
    dropout: float = option(number(0, 1, "[)"), 0.0)
    gain: float = option(number(0, ends="(]"), 1.0)
    start: str = option(one_of("dense", "single"), "dense")


_layers = list_of(section(Layer))


@dataclass(frozen=True)
class Heads:
    """Regression only. The `mean` layers follow the trunk.

    So do the `deviation` layers if `kind` is shared; if it is separate, they are a second network
    that predicts the log-variance from the inputs.
    """

    kind: str = option(one_of("shared", "separate"), "shared")
    mean: tuple[Layer, ...] = option(_layers, ())
    deviation: tuple[Layer, ...] = option(_layers, ())


@dataclass(frozen=True)
class Deviation:
    """`floor` and `scale` are shares of the target's deviation; `beta` is that of β-NLL."""

    floor: float = option(number(0, ends="(]"), 1e-3)
    scale: float = option(number(0, ends="(]"), 1.0)
    beta: float = option(number(0, 1), 0.5)


@dataclass(frozen=True)
class MlpConfig(Recipe):
    """`input_layer` goes before `layers`, so that it can have genes unlike theirs."""

    input_layer: Layer | None = option(section(Layer), None)
    layers: tuple[Layer, ...] = option(_layers, (Layer(), Layer()))
    heads: Heads = option(section(Heads), Heads())
    deviation: Deviation = option(section(Deviation), Deviation())

    @property
    def trunk(self) -> tuple[Layer, ...]:
        return (self.input_layer, *self.layers) if self.input_layer else self.layers

    @property
    def shape(self) -> tuple[object, ...]:
        chains = (self.trunk, self.heads.mean, self.heads.deviation)
        return self.heads.kind, *(tuple(layer.units for layer in chain) for chain in chains)

    def cost(self, rows: int) -> float:
        layers = [*self.trunk, *self.heads.mean, *self.heads.deviation]
        widths = [16, *(layer.units for layer in layers)]
        # A layer's kernel calls take about as long as this many multiplications.
        overhead = 60_000 * (len(layers) + 1)
        products = sum(a * b for a, b in itertools.pairwise(widths)) * self.batch_size
        return self.total_steps(rows) * (overhead + products)


def parse_config(config: dict[str, Any]) -> MlpConfig:
    return parse_beside_data(MlpConfig, config)
