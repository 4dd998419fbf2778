"""The inputs that a table's columns give, and turning rows into numbers accordingly."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolve.ensemble.aggregate import Floats
from evolve.errors import InputError
from evolve.tables import Table
from evolve.tables.cells import folded

from . import moments
from .kinds import MAX_CATEGORIES, Unusable
from .spellings import categories_of, positions_in

# JSON: the column's `name`, and either `categories` or, for a number, `has_gaps`. The number may be
# the `part` of a date that is written in some `order`, a `clock` time, or whether it has a `word`.
Column = dict[str, Any]
MAX_WORDS, FEWEST_ROWS_WITH_A_WORD = 100, 5
# Where words are not set apart, as in Chinese and Japanese, each character is one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")


def kind_of_input(column: Column) -> str:
    keys = {"categories": "categories", "part": "dates", "clock": "times", "word": "text"}
    return next((kind for key, kind in keys.items() if key in column), "numbers")


def as_written(columns: Collection[Column]) -> list[str]:
    """The names of those whose cells must not be taken for numbers."""
    return list(dict.fromkeys(c["name"] for c in columns if kind_of_input(c) != "numbers"))


def _commonest(items: list[Collection[str]], codes: NDArray[np.intp]) -> list[tuple[str, int]]:
    """Each distinct cell has some `items`. These, by the number of rows that they are in."""
    counts: Counter[str] = Counter()
    for own, rows in zip(items, np.bincount(codes, minlength=len(items)).tolist(), strict=True):
        counts.update(dict.fromkeys(own, rows))
    return sorted((+counts).items(), key=lambda pair: (-pair[1], pair[0]))


def _words(cell: str) -> set[str]:
    return set(_WORD.findall(folded(cell)))


def _candidates(table: Table, name: str, kind: str) -> list[Column]:
    if kind == "dates":
        order = moments.date_order(table, name)
        days = moments.days_of(table, name, order)
        parts = moments.useful_parts(days) if np.isfinite(days).any() else ["day"]
        return [{"name": name, "part": part, "order": order} for part in parts]
    if kind == "text":
        codes, cells = table.distinct(name)
        fewest = max(2, min(FEWEST_ROWS_WITH_A_WORD, len(table) / 10), len(table) / 500)
        counts = _commonest(list(map(_words, cells)), codes)
        common = [word for word, rows in counts if fewest <= rows < len(table)]
        return [{"name": name, "word": word} for word in common[:MAX_WORDS]]
    return [{"name": name, "clock": True} if kind == "times" else {"name": name}]


def describe(table: Table, name: str, kind: str) -> list[Column] | Unusable:
    """The inputs that a column of this kind gives."""
    if kind == "categories":
        codes, cells = table.distinct(name)
        counts = _commonest([[name] for name in categories_of(cells)], codes)
        categories = [category for category, _ in counts[:MAX_CATEGORIES]]
        return (
            [{"name": name, "categories": categories}] if categories[1:] else Unusable("constant")
        )
    if kind == "numbers":
        table.numbers(name, ", or name it with --missing, or the column with --categorical")
    try:
        candidates = _candidates(table, name, kind)
        inputs = list(_values(table, name, candidates)) if candidates else []
    except moments.AmbiguousDates as ambiguous:
        return Unusable(f"dates in an unclear order: give {ambiguous.options}")
    columns, reason = [], "text with no common word"
    for column, values in zip(candidates, inputs, strict=True):
        present = values[np.isfinite(values)]
        has_gaps, reason = len(present) < len(values), "constant" if len(present) else "empty"
        if len(present) and (has_gaps or present.min() < present.max()):
            columns.append(column | {"has_gaps": has_gaps})
    return columns or Unusable(reason)


def _category_codes(table: Table, name: str, categories: list[str]) -> Floats:
    codes, cells = table.distinct(name)
    values = positions_in(categories, cells).astype(np.float64)[codes]
    if len(unseen := np.flatnonzero(values < 0)) and len(categories) < MAX_CATEGORIES:
        logging.getLogger("evolve").warning(
            f"{table.source}: {len(unseen):,} of {len(table):,} rows have a value of "
            f"'{name}' that training never saw, such as '{table.text(name)[unseen[0]] or 'NA'}'."
        )
    return values


def _values(table: Table, name: str, columns: list[Column]) -> Iterator[Floats]:
    """Those of all the inputs that come from one column."""
    kind = kind_of_input(columns[0])
    if kind == "categories":
        yield _category_codes(table, name, columns[0]["categories"])
    elif kind == "dates":
        days = moments.days_of(table, name, moments.date_order(table, name, columns[0]["order"]))
        yield from (moments.PARTS[column["part"]](days) for column in columns)
    elif kind == "text":
        codes, cells = table.distinct(name)
        position = {column["word"]: index for index, column in enumerate(columns)}
        has_word = np.zeros((len(columns), len(cells)), bool)
        for index, cell in enumerate(cells):
            has_word[[position[word] for word in _words(cell) if word in position], index] = True
        yield from (flags[codes].astype(np.float64) for flags in has_word)
    else:
        yield moments.hours_of(table, name) if kind == "times" else table.numbers(name)


def encode(table: Table, columns: list[Column]) -> Floats:
    """A column of values per input; a category is its position, or -1 if it is unknown."""
    groups = {name: list(own) for name, own in groupby(columns, lambda column: column["name"])}
    found = {name: table.find(name) for name in groups}
    for name in (name for name, own in found.items() if own != name and own in groups):
        raise InputError(f"{table.source} has no column '{name}'. Add it.")
    inputs = np.empty((len(table), len(columns)))
    plain = table.plain_numbers(
        [found[n] for n in groups if kind_of_input(groups[n][0]) == "numbers"]
    )
    all_values = chain.from_iterable(
        [plain[own]] if own in plain else _values(table, own, groups[name])
        for name, own in found.items()
    )
    for index, values in enumerate(all_values):
        inputs[:, index] = values
    return inputs
