"""Genes: how one evolvable value is drawn and moved. All methods act on a column of values."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Values = NDArray[np.float64]
# One row per individual and one column per gene. NaN marks a gene that is not active.
Genomes = NDArray[np.float64]
# The largest step of a mutation: one for all values, or one for each.
Power = float | Values


@dataclass(frozen=True)
class Condition:
    """A gene is active when the gene in `column` lies from `low` to `high`."""

    column: int
    low: float
    high: float


@dataclass(frozen=True)
class Place:
    """`key` is the dotted path in a concrete config; `name` also tells a choice's options apart.

    `perturbs` says whether the gene may change while the weights stay, as under `pbt`.
    """

    key: str = ""
    name: str = ""
    condition: Condition | None = None
    perturbs: bool = False


@dataclass(frozen=True)
class ChoiceGene:
    """The position of one of `count` options, which have no order."""

    place: Place
    count: int
    labels: tuple[str, ...] = ()

    @property
    def is_fixed(self) -> bool:
        return self.count == 1

    def from_unit(self, unit: Values) -> Values:
        return np.minimum(np.floor(unit * self.count), self.count - 1)

    def mutate(self, values: Values, power: Power, rng: Generator) -> Values:
        return (values + rng.integers(1, self.count, len(values))) % self.count

    def levels(self) -> Iterable[float]:
        return range(self.count)

    def extremes(self) -> Iterable[float]:
        return range(self.count)


@dataclass(frozen=True)
class NumberGene:
    """A number on its own scale; with a `step`, only `low` and whole steps above it."""

    place: Place
    low: float
    high: float
    scale: str = "linear"
    step: float | None = None

    @property
    def is_fixed(self) -> bool:
        return self.low == self.high

    @property
    def count(self) -> float:
        """How many values it can take."""
        if self.step:
            return round((self.high - self.low) / self.step) + 1
        return 1 if self.is_fixed else math.inf

    def _warp(self, values: Values) -> Values:
        if self.scale == "linear":
            return values
        return np.log(values) if self.scale == "log" else -np.log1p(-values)

    def _unwarp(self, warped: Values) -> Values:
        if self.scale == "linear":
            return warped
        return np.exp(warped) if self.scale == "log" else -np.expm1(-warped)

    def snap(self, values: Values) -> Values:
        """The nearest values that the gene can take."""
        if self.step:
            values = self.low + np.round((values - self.low) / self.step) * self.step
        if self.step and (self.step % 1 or self.low % 1):
            # Three steps of 0.1 should read 0.3.
            values = np.round(values, max(0, 9 - math.floor(math.log10(self.step))))
        return np.clip(values, self.low, self.high) + 0.0

    def to_unit(self, values: Values) -> Values:
        """0 at `low` and 1 at `high`, on the gene's own scale."""
        start, end = self._warp(np.array([self.low, self.high]))
        return (self._warp(values) - start) / (end - start)

    def from_unit(self, unit: Values) -> Values:
        # Half a step beyond each bound gives the end values their fair share.
        margin = (self.step or 0) / 2
        low, high = self.low - margin, self.high + margin
        if self.scale == "log":
            low = max(low, self.low / 2)
        if self.scale == "reverse_log":
            high = min(high, (1 + self.high) / 2)
        start, end = self._warp(np.array([low, high]))
        return self.snap(self._unwarp(start + unit * (end - start)))

    def mutate(self, values: Values, power: Power, rng: Generator) -> Values:
        start, end = self._warp(np.array([self.low, self.high]))
        shift = rng.uniform(-power, power, len(values))
        unit = self.to_unit(values) + shift
        # Reflect at the bounds: clipping would leave a value on a bound where it is.
        moved = self.snap(self._unwarp(start + (1 - np.abs(1 - np.abs(unit))) * (end - start)))
        if not self.step:
            return moved
        upward = (values == self.low) | ((shift > 0) & (values < self.high))
        neighbours = self.snap(values + np.where(upward, self.step, -self.step))
        return np.where(moved == values, neighbours, moved)

    def levels(self) -> Iterable[float]:
        values = (self.low + index * (self.step or 0) for index in range(int(self.count)))
        return (self.snap(np.array([value]))[0] for value in values)

    def extremes(self) -> Iterable[float]:
        # The inner value shows a range of floats where whole numbers are needed.
        return [self.low, self.high, self.from_unit(np.array([math.pi / 10]))[0]]


Gene = ChoiceGene | NumberGene
