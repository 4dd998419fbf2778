"""The search space of one config."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.random import Generator

from ..errors import ConfigError
from .genes import Condition, Genomes, NumberGene, Place, Values
from .markers import MarkerParser


class Space:
    def __init__(self, config: dict[str, Any]) -> None:
        parser = MarkerParser()
        self._root = parser.parse(config, Place())
        self._defaults = np.array(parser.baseline, dtype=float)
        self.genes = parser.genes
        self._names = [gene.place.name for gene in self.genes]
        for name, count in Counter(self._names).items():
            if count > 1:
                raise ConfigError(f"two markers have the dotted key {name}. Rename one of them.")

    def settle(self, genomes: Genomes, spare: Genomes) -> Genomes:
        """Blank the genes that are not active, and fill active blanks from `spare`."""
        genomes = np.where(np.isnan(genomes), spare, genomes)
        for column, gene in enumerate(self.genes):
            if condition := gene.place.condition:
                switch = genomes[:, condition.column]
                genomes[~((condition.low <= switch) & (switch <= condition.high)), column] = np.nan
        return genomes

    def draw(self, count: int, rng: Generator) -> Genomes:
        """A Latin hypercube over all genes, active or not."""
        genomes = np.empty((count, len(self.genes)))
        for column, gene in enumerate(self.genes):
            genomes[:, column] = gene.from_unit(
                (rng.permutation(count) + rng.random(count)) / count
            )
        return genomes

    def sample(self, count: int, rng: Generator) -> Genomes:
        genomes = self.draw(count, rng)
        return self.settle(genomes, genomes)

    def baseline(self) -> Values:
        return self.settle(self._defaults[None], self._defaults[None])[0]

    def closest(self, config: Any) -> Values:
        """The genome nearest to a whole or partial config; the baseline fills what is missing."""
        return self._baseline_with(self._root.closest(config))

    def nearest(self, named: Mapping[str, float]) -> Values:
        """The same for the genes of a config whose markers may have changed since."""
        known = {}
        for column, (gene, value) in enumerate(zip(self.genes, self.genome(named), strict=True)):
            if isinstance(gene, NumberGene) and not math.isnan(value):
                known[column] = gene.snap(np.array([value]))[0]
            elif value.is_integer() and 0 <= value < gene.count:
                known[column] = value
        return self._baseline_with(known)

    def _baseline_with(self, known: Mapping[int, float]) -> Values:
        genome = self._defaults.copy()
        genome[list(known)] = list(known.values())
        return self.settle(genome[None], genome[None])[0]

    @cached_property
    def size(self) -> float:
        """How many genomes there are; infinite with a continuous gene."""
        inside: dict[int | None, list[tuple[Condition | None, float]]] = defaultdict(list)
        for column, gene in reversed(list(enumerate(self.genes))):
            size, when = float(gene.count), gene.place.condition
            if column in inside:
                sizes = np.ones(int(gene.count))
                first = gene.low if isinstance(gene, NumberGene) else 0
                for needed, inner in inside[column]:
                    assert needed
                    with np.errstate(over="ignore"):
                        sizes[int(max(0, needed.low - first)) : int(needed.high - first) + 1] *= (
                            inner
                        )
                size = sum(sizes.tolist())
            inside[when.column if when else None].append((when, size))
        return math.prod(size for _, size in inside[None])

    def walk(self) -> Iterator[Values]:
        """Every genome of a space whose `size` is finite."""
        genome = np.full(len(self.genes), np.nan)
        pending: list[Iterator[float]] = []
        while True:
            for gene in self.genes[len(pending) :]:
                when = gene.place.condition
                active = not when or when.low <= genome[when.column] <= when.high
                pending.append(iter(gene.levels() if active else [math.nan]))
                genome[len(pending) - 1] = next(pending[-1])
            yield genome.copy()
            while pending and (value := next(pending[-1], None)) is None:
                pending.pop()
            if not pending or value is None:
                return
            genome[len(pending) - 1] = value

    def probes(self) -> Iterator[dict[str, Any]]:
        """Configs that between them show each option and both ends of each range."""
        yield self.config(self.baseline())
        for column, gene in enumerate(self.genes):
            genome = self._defaults.copy()
            condition = gene.place.condition
            while condition:
                genome[condition.column] = condition.high
                condition = self.genes[condition.column].place.condition
            for value in gene.extremes():
                genome[column] = value
                yield self.config(genome)

    def config(self, genome: Values) -> dict[str, Any]:
        return self._root.build(genome.tolist(), {})

    def config_of(self, genes: Mapping[str, float]) -> dict[str, Any]:
        return self.config(self.genome(genes))

    def params(self, genome: Values) -> dict[str, Any]:
        """The value of each active marker, by its dotted key."""
        params: dict[str, Any] = {}
        self._root.build(genome.tolist(), params)
        return params

    def identity(self, genome: Values) -> bytes:
        """Equal for genomes that build the same config."""
        spelled = json.dumps(self.config(genome), sort_keys=True)
        return blake2b(spelled.encode(), digest_size=16).digest()

    def named(self, genome: Values) -> dict[str, float]:
        pairs = zip(self._names, genome.tolist(), strict=True)
        return {name: value for name, value in pairs if not math.isnan(value)}

    def genome(self, named: Mapping[str, float]) -> Values:
        return np.array([named.get(name, np.nan) for name in self._names])
