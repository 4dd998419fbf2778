"""What a strategy is, and which of its candidates enter a population."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

from numpy.random import Generator

from ..records import History
from ..space.genes import Values

Constraint = Callable[[dict[str, Any]], bool]


def anything(config: dict[str, Any]) -> bool:
    """The constraint of a run that has none."""
    return True


class Candidate(NamedTuple):
    genome: Values
    operator: str
    parents: list[str]


class Gate:
    """Lets each config into a run once, if the constraint allows it."""

    def __init__(self, history: History, allows: Constraint) -> None:
        self._space, self._tried, self._allows = history.space, history.tried, allows
        self._admitted: set[bytes] = set()

    def allows(self, genome: Values) -> bool:
        return self._allows is anything or self._allows(self._space.config(genome))

    def admit(self, genome: Values) -> bool:
        identity = self._space.identity(genome)
        is_new = identity not in self._tried and identity not in self._admitted
        if not (is_new and self.allows(genome)):
            return False
        self._admitted.add(identity)
        return True


class Strategy(Protocol):
    """It may remember only what it could work out again from the history."""

    def propose(
        self, history: History, gate: Gate, count: int, rng: Generator
    ) -> Iterator[Candidate]:
        """Candidates that `gate` admitted, of which `count` will be taken. It may run short."""
