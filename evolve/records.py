"""The facts that a run keeps about its individuals."""

import bisect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .space import Space
from .space.genes import Values

Curve = list[tuple[int, float]]


@dataclass(frozen=True)
class Individual:
    """`operator` says how it came about. An `elite` has one parent: where it was trained."""

    population: int
    model: int
    genes: dict[str, float]
    operator: str
    parents: list[str]

    @property
    def name(self) -> str:
        return f"population_{self.population}/model_{self.model}"

    @property
    def is_elite(self) -> bool:
        return self.operator == "elite"

    @property
    def trained_in(self) -> str:
        return self.parents[0] if self.is_elite else self.name


@dataclass(frozen=True)
class Result(Individual):
    """An individual after training. `finished` is on the run's clock; `files` holds sizes.

    `curve` has a few of its reports as (step, best score so far), and `scores` the score of each
    of several repeats. `projected_score` is a guess at where a stopped one would have ended.
    `reused_from` is its folder in the earlier run that trained it.
    """

    status: str
    score: float | None
    error: str | None
    metrics: dict[str, Any]
    seed: int
    device: str
    slot: int
    seconds: float
    finished: float
    files: dict[str, int]
    curve: Curve = field(default_factory=list)
    total_steps: int | None = None
    projected_score: float | None = None
    scores: list[float] = field(default_factory=list)
    reused_from: str | None = None

    @property
    def has_failed(self) -> bool:
        return self.status not in ("ok", "stopped")


@dataclass(frozen=True)
class Start:
    """A config that `initial` puts in the first generation.

    With a `source`, the result in that folder is reused if it still has this `score`.
    """

    genes: dict[str, float]
    source: str | None = None
    score: float | None = None
    with_weights: bool = False


@dataclass(frozen=True)
class Population:
    """`ensemble` names the ensemble's members at the time of breeding, which stay candidates."""

    members: list[Individual]
    ensemble: list[str]


@dataclass(frozen=True)
class Ranking:
    direction: str | None

    def loss(self, score: float) -> float:
        return -score if self.direction == "maximize" else score

    def key(self, result: Result) -> tuple[bool, float, int, int]:
        """Finished, stopped, failed. Ties go to the earlier individual, not the first to finish."""
        loss = float("inf") if result.score is None else self.loss(result.score)
        return result.status != "ok", loss, result.population, result.model

    def best_first(self, results: Iterable[Result]) -> list[Result]:
        return sorted((result for result in results if result.status == "ok"), key=self.key)


@dataclass
class History:
    """The finished generations: all that a strategy may look at."""

    space: Space
    ranking: Ranking
    generations: list[list[Result]] = field(default_factory=list)
    best_first: list[Result] = field(default_factory=list)
    trained: list[Result] = field(default_factory=list)
    genomes: dict[str, Values] = field(default_factory=dict)
    tried: set[bytes] = field(default_factory=set)

    def add(self, members: Sequence[Individual], results: Mapping[str, Result]) -> None:
        self.generations.append([results[member.trained_in] for member in members])
        for result in (results[member.name] for member in members if not member.is_elite):
            self.trained.append(result)
            self.genomes[result.name] = genome = self.space.genome(result.genes)
            self.tried.add(self.space.identity(genome))
            if result.status == "ok":
                bisect.insort(self.best_first, result, key=self.ranking.key)
