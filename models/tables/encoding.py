"""How a model sees a table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from evolve.tables import Table

from . import choice, columns
from .kinds import Kinds


@dataclass(frozen=True)
class Encoding:
    """How a model picks its inputs among a table's columns, and turns rows into an array."""

    choose: Callable[[Table, Kinds, list[str]], list[columns.Column]] = choice.choose
    encode: Callable[[Table, list[columns.Column]], NDArray[Any]] = columns.encode


AS_NUMBERS = Encoding()
