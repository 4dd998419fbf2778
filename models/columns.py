"""Deciding what each column of a table is, and turning rows into numbers accordingly."""

import logging
import re
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolve.errors import InputError
from evolve.tables import Table
from evolve.tables.cells import DATE_OR_TIME, folded, to_number

# JSON: `name`, and either `categories` or, for numbers, `has_gaps`.
Column = dict[str, Any]
MAX_CATEGORIES = 100
_ROW_LABEL = re.compile(r"(?i:unnamed: \d+|index|row|no\.?|#|(.*[ _.-])?id)|.*[a-z]I[dD]")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?([^\d\s.,].{0,11})")
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def category_of(cell: str) -> str:
    """One spelling for a category, so that `3` from a file meets `3.0` from a DataFrame."""
    name = folded(cell).removesuffix(".")
    value = to_number(name, ".")
    return _TRUTHS.get(name, name) if value is None else f"{value:.15g}"


def _categories(table: Table, name: str) -> tuple[NDArray[np.intp], list[str]]:
    codes, cells = table.distinct(name)
    return codes, [category_of(cell) for cell in cells]


def merged_spellings(table: Table, name: str) -> list[str]:
    """Two words of a column that count as one category, if there are any."""
    first: dict[str, str] = {}
    for cell in table.distinct(name)[1]:
        if cell[:1].isalpha() and first.setdefault(category_of(cell), cell) != cell:
            return [first[category_of(cell)], cell]
    return []


def mostly_numbers(values: NDArray[np.float64], junk: NDArray[np.bool_]) -> bool:
    """A few words among numbers are mistakes; taking them all as categories would hide that."""
    return bool(junk.sum() <= np.isfinite(values).sum() / 4)


def _refuse_units(table: Table, name: str, cells: list[str]) -> None:
    units = Counter(found[1] for found in map(_WITH_UNIT.fullmatch, cells) if found)
    for unit, count in units.most_common(1):
        if count > max(5, len(cells) / 2):
            raise InputError(
                f"{table.source}: column '{name}' holds numbers with the unit '{unit}'. "
                "Move the unit to the header, or name the column with --categorical or --drop."
            )


def describe(table: Table, name: str, as_categories: bool) -> Column | str:
    """The column as an input, or the reason why it is left out."""
    if not as_categories:
        values, junk = table.try_numbers(name)
        if mostly_numbers(values, junk):
            if junk.any():
                table.numbers(name, ", or name it with --missing, or the column with --categorical")
            present = values[np.isfinite(values)]
            distinct, has_gaps = len(np.unique(present)), len(present) < len(values)
            if distinct + has_gaps < 2:
                return "constant" if distinct else "empty"
            if _ROW_LABEL.fullmatch(name) and distinct == len(values) and not (values % 1).any():
                return "a row label"
            return {"name": name, "has_gaps": bool(has_gaps)}
    codes, categories = _categories(table, name)
    counts: Counter[str] = Counter()
    for category, count in zip(
        categories, np.bincount(codes, minlength=len(categories)), strict=True
    ):
        counts[category] += int(count)
    counts = +counts
    filled = [category for category in counts if category]
    if len(counts) < 2:
        return "constant"
    if not as_categories:
        if sum(bool(DATE_OR_TIME.fullmatch(category)) for category in filled) > len(filled) / 2:
            return "dates or times"
        _refuse_units(table, name, filled)
        if len(filled) > max(10, (len(table) - counts[""]) / 2):
            return "free text or labels"
    commonest = sorted(counts, key=lambda category: (-counts[category], category))[:MAX_CATEGORIES]
    return {"name": name, "categories": commonest}


def text_columns(columns: Collection[Column]) -> list[str]:
    return [column["name"] for column in columns if "categories" in column]


def encode(table: Table, columns: list[Column]) -> NDArray[np.float64]:
    """A column of values per input; a category is its position, or -1 if it is unknown."""
    inputs = np.empty((len(table), len(columns)))
    names = [table.find(column["name"]) for column in columns]
    for index, (name, column) in enumerate(zip(names, columns, strict=True)):
        if name != column["name"] and names.count(name) > 1:
            raise InputError(f"{table.source} has no column '{column['name']}'. Add it.")
        if "categories" in column:
            position = {category: i for i, category in enumerate(column["categories"])}
            codes, categories = _categories(table, name)
            inputs[:, index] = np.array([position.get(each, -1) for each in categories])[codes]
            unseen = np.flatnonzero(inputs[:, index] < 0)
            if len(unseen) and len(position) < MAX_CATEGORIES:
                logging.getLogger("evolve").warning(
                    f"{table.source}: {len(unseen):,} of {len(table):,} rows have a value of "
                    f"'{name}' that training never saw, such as '{table.text(name)[unseen[0]]}'."
                )
        else:
            inputs[:, index] = table.numbers(name)
    return inputs
