"""The column to predict: its task, its classes, and the rows that have a value."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolve.errors import InputError
from evolve.tables import Table
from evolve.tables.cells import folded, to_number
from evolve.tables.delimited import MAX_LABELS

from .kinds import mostly_numbers
from .spellings import categories_of, positions_in

_SUMMARY_WORDS = {"total", "totals", "grand total", "sum", "average", "mean"}
# A class may be called "-" or "?".
_NO_LABEL = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "<na>"])


def labels_of(table: Table, target: str) -> tuple[NDArray[np.intp], list[str]]:
    """As `Table.distinct`. Among codes like EU and AS, NA is one too."""
    codes, labels = table.distinct(target, _NO_LABEL)
    are_codes = all(len(label) == 2 and label.isupper() for label in labels if label)
    return (
        table.distinct(target, _NO_LABEL - {"na"}) if are_codes and any(labels) else (codes, labels)
    )


def task_of(table: Table, target: str) -> str:
    values, junk = table.try_numbers(target)
    if not mostly_numbers(values, junk) or table.frame[target].dtype == "category":
        return "classification"
    levels = np.unique(values[np.isfinite(values)])
    # Codes count from 0 or 1. Other whole numbers, such as grades from 3 to 8, are amounts.
    are_codes = len(levels) <= 20 and (levels - np.arange(len(levels)) == levels[:1]).all()
    is_class = len(levels) == 2 or (are_codes and levels[0] in (0, 1))
    return "classification" if is_class else "regression"


def _is_summary(table: Table) -> bool:
    """Whether the last row is a spreadsheet's total. A word that other rows have is a category."""
    return any(
        folded(cell).rstrip(":") in _SUMMARY_WORDS and (table.frame[name] == cell).sum() == 1
        for name, cell in table.frame.iloc[-1].items()
    )


def labelled(table: Table, target: str, notes: list[str]) -> Table:
    values, junk = table.try_numbers(target)
    if mostly_numbers(values, junk):  # among numbers, "?" or -200.0 is no label
        has_label = junk | ~np.isnan(values)
    else:
        codes, labels = labels_of(table, target)
        has_label = np.array(list(map(bool, labels)))[codes]
    if not has_label.all():
        first = table.place(int(has_label.argmin()))
        notes.append(f"Left out  {(~has_label).sum():,} row(s) with no '{target}' (first: {first})")
    if len(table := table.rows(has_label)) and _is_summary(table):
        notes.append(f"Left out  the summary row at the end ({table.place(-1)})")
        return table.rows(np.arange(len(table)) < len(table) - 1)
    return table


def classes_of(table: Table, target: str) -> list[Any]:
    """The labels as first written, in order; as integers if they all are."""
    written, first = labels_of(table, target)[1][:-1], dict[str, str]()
    for category, label in zip(categories_of(written), written, strict=True):
        first.setdefault(category, label)
    labels = list(first.values())
    if len(labels) > min(MAX_LABELS, max(2, len(table) / 2)):
        raise InputError(
            f"{table.source}: '{target}' has {len(labels):,} different labels in {len(table):,} "
            "rows, too many to learn. Name another target or, for amounts, --task regression."
        )
    if all(type(label) in (bool, float) for label in table.frame[target].unique().tolist()):
        return sorted(table.frame[target].unique().tolist())
    if any(to_number(label, ".") is None for label in labels):
        return sorted(labels)
    labels.sort(key=lambda label: to_number(label, ".") or 0.0)
    as_integers = [round(to_number(label, ".") or 0) for label in labels]
    return as_integers if list(map(str, as_integers)) == labels else list(labels)


def values_of(table: Table, target: str, classes: list[Any] | None) -> NDArray[Any]:
    """Amounts, or positions among the classes."""
    if classes is None:
        return table.numbers(target, ", or give --task classification")
    codes, labels = labels_of(table, target)
    found = positions_in(categories_of(list(map(str, classes))), labels)[codes]
    if (found < 0).any():
        row = int(found.argmin())
        raise InputError(
            f"{table.place(row)}: the class '{labels[codes[row]]}' is not in the training rows. "
            "Correct it, or add rows of that class to them."
        )
    return found
