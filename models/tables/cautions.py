"""What in a table may make its score too good, or its model poor."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolve.ensemble.aggregate import Floats
from evolve.errors import InputError
from evolve.plugins import Arrays, Facts
from evolve.tables import Table

from .choice import listed
from .columns import Column, kind_of_input
from .kinds import Kinds
from .section import DataSection
from .spellings import categories_of
from .splitting import group_column, times_of
from .ties import repeated_ids

ROWS = 5000
# A column gives the target away if it alone leaves less than this share of a guess's error.
LEFT_OVER = 0.05
_GAP_CODES = (-200, -99, -999, -9999, -99999, 999, 9999, 99999)


def _error_left(values: Floats, y: NDArray[Any], has_classes: bool) -> float:
    """Of predicting each row by the next in the column's order, against by any other row."""
    ordered = y[np.argsort(values, kind="stable")]
    if has_classes:
        shares = np.bincount(y) / len(y)
        return float(np.mean(ordered[1:] != ordered[:-1]) / (1 - shares @ shares))
    return float(np.mean(np.diff(ordered) ** 2) / (2 * y.var()))


def _giveaways(
    inputs: Floats, y: NDArray[Any], columns: list[Column], has_classes: bool
) -> list[str]:
    names = [column["name"] for column in columns]
    if len(set(names)) == 1 or (y == y[0]).all():
        return []
    y = y if has_classes else np.searchsorted(np.sort(y), y)  # ranks, which no outlier rules
    errors = (_error_left(values, y, has_classes) for values in inputs.T)
    return list(
        dict.fromkeys(n for n, error in zip(names, errors, strict=True) if error < LEFT_OVER)
    )


def _gap_code(values: Floats) -> float | None:
    """A round number that recurs, far from all other values of a column."""
    if len(levels := np.unique(values[np.isfinite(values)])) > 5:
        for code, nearest, farthest in [levels[[0, 1, -1]], levels[[-1, -2, 0]]]:
            stands_apart = abs(code - nearest) > abs(nearest - farthest) / 5 or code < 0 <= nearest
            if code in _GAP_CODES and stands_apart and (values == code).sum() > 2:
                return float(code)
    return None


def refuse_gap_code(table: Table, target: str, y: Floats) -> None:
    """In the target it would be learned and scored, and only the user knows whether it is real."""
    if code := _gap_code(y):
        raise InputError(
            f"{table.place(int(np.argmax(y == code)))}: '{target}' is {code:g}, far from its other "
            f"values. If that marks a gap, give --missing={code:g}. If it is an amount, give "
            f"--numeric {shlex.quote(target)}."
        )


def about_values(training: Arrays, facts: Facts) -> Iterator[str]:
    rows = np.random.default_rng(0).permutation(len(training["y"]))[:ROWS]
    inputs, y, columns = training["inputs"][rows], training["y"][rows], facts["columns"]
    if names := _giveaways(inputs, y, columns, bool(facts["classes"])):
        yield (
            f"Caution   {listed(map(repr, names))} alone nearly gives the target away. If it is "
            "not known when you predict, leave it out with --drop"
        )
    codes = {
        column["name"]: _gap_code(values)
        for column, values in zip(columns, inputs.T, strict=True)
        if kind_of_input(column) == "numbers"
    }
    for code in filter(None, dict.fromkeys(codes.values())):
        yield (
            f"Caution   {code:g} stands far from the other values of "
            f"{listed(name for name in codes if codes[name] == code)}. If it marks a gap, give "
            f"--missing={code:g}"
        )


def about_split(table: Table, kinds: Kinds, tie: str | None) -> Iterator[str]:
    """What else may tie rows together than the `tie` that the split heeds."""
    dated = [name for name, kind in kinds.items() if kind == "dates"]
    if dated and tie not in dated:
        yield (
            "Caution   random folds flatter a model that is to predict later dates. If it is, "
            f"give --order {shlex.quote(dated[0])}"
        )
    for name in (name for name in repeated_ids(table, kinds) if name != tie):
        yield (
            f"Caution   several rows share one '{name}'. If new rows will have new ones, "
            f"give --group {shlex.quote(name)}"
        )


def about_overlap(part: str, table: Table, other: Table, section: DataSection) -> Iterator[str]:
    """Where rows that the user has set aside are not apart from the training rows."""
    with suppress(InputError):  # it need not have these columns
        if name := group_column(table, section):
            groups = [{*categories_of(t.distinct(t.find(name))[1])} for t in (table, other)]
            if shared := len(groups[0] & groups[1] - {""}):
                yield f"Caution   {shared:,} values of '{name}' are in training and {part} rows"
        if section.order:
            name = table.choose(section.order)
            if times_of(other, other.find(name)).min() < times_of(table, name).max():
                yield f"Caution   some {part} rows are earlier by '{name}' than training rows"
