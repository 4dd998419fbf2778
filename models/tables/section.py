"""The keys of the `data` section."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evolve.schema import LEAVE_ONE_OUT, integer, list_of, one_of, option, text
from evolve.tables import Reading

from ..shares import path_or_share
from ..synthetic import TABLES

TASKS = ("regression", "classification")


def _table(key: str, value: Any) -> Any:
    """A path or, from Python, the table itself."""
    return value if hasattr(value, "shape") or isinstance(value, Mapping) else text(key, value)


def _table_or_share(key: str, value: Any) -> Any:
    return (path_or_share if isinstance(value, str | int | float) else _table)(key, value)


def _folds(key: str, value: Any) -> int | str:
    return LEAVE_ONE_OUT if str(value).lower() == LEAVE_ONE_OUT else integer(1, 1000)(key, value)


@dataclass(frozen=True)
class DataSection(Reading):
    train: tuple[Any, ...] = option(list_of(_table), ())
    synthetic: str | None = option(one_of(*TABLES), None)
    valid: Any = option(_table, None)
    test: Any = option(_table_or_share, None)
    target: str | None = option(text, None)
    task: str | None = option(one_of(*TASKS), None)
    folds: int | str | None = option(_folds, None)
    group: str | None = option(text, None)
    order: str | None = option(text, None)
    drop: tuple[str, ...] = option(list_of(text), ())
    categorical: tuple[str, ...] = option(list_of(text), ())
    numeric: tuple[str, ...] = option(list_of(text), ())
    text: tuple[str, ...] = option(list_of(text), ())
