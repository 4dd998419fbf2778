"""The facts that a run keeps about its individuals."""

import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .space import Space
from .space.genes import Values

Curve = list[tuple[int, float]]
# An individual's name is also the path of its folder.
POPULATION, MODEL = "population_", "model_"
PREDICTIONS = "predictions.npz"


@dataclass(frozen=True)
class Individual:
    """`operator` says how it came about. An `elite` has one parent: where it was trained.

    An elite that trains again is `continued` from its parent's weights, or else `retrained`.
    Under `pbt`, one that has taken another's weights and genes is `copied`.
    """

    population: int
    model: int
    genes: dict[str, float]
    operator: str
    parents: list[str]

    @property
    def name(self) -> str:
        return f"{POPULATION}{self.population}/{MODEL}{self.model}"

    @property
    def is_elite(self) -> bool:
        return self.operator == "elite"

    @property
    def donor(self) -> str | None:
        """The individual whose weights it is to start from."""
        return self.parents[0] if self.operator in ("continued", "copied") else None

    @property
    def trained_in(self) -> str:
        return self.parents[0] if self.is_elite else self.name


@dataclass(frozen=True)
class Result(Individual):
    """An individual after training. `started` and `finished` are on the run's clock.

    `files` holds sizes. `curve` has a few of its reports as (step, best score so far), and `scores`
    the score of each of several repeats. `projected_score` is a guess at where a stopped one would
    have ended. `reused_from` is its folder in the earlier run that trained it. `weights_from` names
    the individual that it went on from, and `setbacks` says why earlier attempts did not count.
    Where weights are inherited, `steps_done` and the `recent` reports include its ancestors'; a
    report that was not finite is None. A stack's `seconds` are divided among its individuals.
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
    started: float | None = None
    weights_from: str | None = None
    setbacks: list[str] = field(default_factory=list)
    steps_done: int | None = None
    recent: list[float | None] = field(default_factory=list)

    @property
    def began(self) -> float:
        """Runs of the formats 1 and 2 did not record `started`."""
        return self.finished - self.seconds if self.started is None else self.started

    @property
    def can_go_on(self) -> bool:
        """It has saved weights, and had not diverged when it ended."""
        return self.status == "ok" and self.weight_bytes > 0 and self.recent[-1:] != [None]

    def is_reusable(self, stops_early: bool) -> bool:
        return self.status == "ok" or (stops_early and self.status == "stopped")

    @property
    def weight_bytes(self) -> int:
        return sum(size for name, size in self.files.items() if name != PREDICTIONS)

    @property
    def has_failed(self) -> bool:
        return self.status not in ("ok", "stopped")


@dataclass(frozen=True)
class Start:
    """A config that `initial` puts in the first generation.

    With a `source`, the result in that folder is reused if it still has this `score`. In a replay,
    it is one generation, with the seed of the model numbered `seeded_as`.
    """

    genes: dict[str, float]
    source: str | None = None
    score: float | None = None
    with_weights: bool = False
    seeded_as: int | None = None


@dataclass(frozen=True)
class Population:
    """`ensemble` names the ensemble's members at the time of breeding, which stay candidates.

    With `prints` of the members and the search's `settings`, a run can restart from it alone.
    """

    members: list[Individual]
    ensemble: list[str]
    prints: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Ranking:
    direction: str | None

    def loss(self, score: float) -> float:
        return -score if self.direction == "maximize" else score

    def loss_of(self, result: Result) -> float:
        return float("inf") if result.score is None else self.loss(result.score)

    def key(self, result: Result) -> tuple[bool, float, int, int]:
        """Finished, stopped, failed. Ties go to the earlier individual, not the first to finish."""
        return result.status != "ok", self.loss_of(result), result.population, result.model

    def best_first(self, results: Iterable[Result]) -> list[Result]:
        return sorted((result for result in results if result.status == "ok"), key=self.key)


@dataclass
class History:
    """The finished generations, and who is in the `pending` ones: all that a strategy may look at.

    `trained` leaves out continued weights, whose scores say little about their genes. `genomes`
    and `tried` include the pending individuals.
    """

    space: Space
    ranking: Ranking
    first_generation: int = 0
    generation_count: int = 0
    last_generation: list[Result] = field(default_factory=list)
    best_first: list[Result] = field(default_factory=list)
    trained: list[Result] = field(default_factory=list)
    genomes: dict[str, Values] = field(default_factory=dict)
    tried: set[bytes] = field(default_factory=set)
    pending: list[Sequence[Individual]] = field(default_factory=list)

    @property
    def bred_count(self) -> int:
        return self.generation_count + len(self.pending)

    @property
    def next_generation(self) -> int:
        return self.first_generation + self.bred_count

    def best_trained(self) -> Iterator[Result]:
        return (result for result in self.best_first if not result.weights_from)

    def expect(self, members: Sequence[Individual]) -> None:
        """A generation that has been bred, and whose results are not to be looked at yet."""
        self.pending.append(members)
        for member in (member for member in members if not member.is_elite):
            self.genomes[member.name] = genome = self.space.genome(member.genes)
            self.tried.add(self.space.identity(genome))

    def add(self, members: Sequence[Individual], results: Mapping[str, Result]) -> None:
        """The next generation to finish, which is the oldest pending one if there is any."""
        if not self.pending:
            self.expect(members)
        del self.pending[0]
        self.generation_count += 1
        self.last_generation = [results[member.trained_in] for member in members]
        for result in (results[member.name] for member in members if not member.is_elite):
            if not result.weights_from:
                self.trained.append(result)
            if result.status == "ok":
                bisect.insort(self.best_first, result, key=self.ranking.key)
