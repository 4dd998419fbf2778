"""Columns of dates, and the numbers that a model gets from them."""

from collections.abc import Callable

import numpy as np

from evolve.ensemble.aggregate import Floats
from evolve.errors import InputError
from evolve.tables import Table, dates

# From the days since 1970, whose first was a Thursday.
PARTS: dict[str, Callable[[Floats], Floats]] = {
    "day": lambda days: days,
    "season": lambda days: np.floor(days) % 365.2425,
    "weekday": lambda days: (np.floor(days) + 3) % 7,
    "hour": lambda days: np.round(days % 1 * 24, 4),
}


class AmbiguousDates(InputError):
    def __init__(self, subject: str, orders: list[str]) -> None:
        self.options = " or ".join(f"--dates {order}" for order in orders)
        super().__init__(f"{subject} could be read in several orders. Give {self.options}.")


def date_order(table: Table, name: str, usual: str | None = None) -> str | None:
    """None if the column's spelling needs none. `usual` is that of the training table."""
    if table.frame[name].dtype.kind == "M":
        return None
    cells = table.distinct(name)[1]
    possible = dates.possible_orders(cells)
    if possible and (said := table.reading.dates):
        return said
    if possible and (usual in possible or usual == "ymd"):
        return usual
    if len(possible) > 1:
        example = next(cell for cell in cells if dates.possible_orders([cell]))
        raise AmbiguousDates(f"{table.source}: '{example}' in column '{name}'", possible)
    return possible[0] if possible else None


def _parsed(table: Table, name: str, parse: Callable[[list[str]], Floats], wanted: str) -> Floats:
    codes, cells = table.distinct(name)
    values = parse(cells)
    junk = np.isnan(values) & np.array([bool(cell) for cell in cells])
    table.refuse(name, junk[codes], wanted, ", or name it with --missing")
    return values[codes]


def days_of(table: Table, name: str, order: str | None) -> Floats:
    if table.frame[name].dtype.kind == "M":
        return dates.days_since_1970(table.frame[name])
    wanted = f"a date in the order {order}" if order else "a date"
    return _parsed(table, name, lambda cells: dates.to_days(cells, order or "ymd"), wanted)


def hours_of(table: Table, name: str) -> Floats:
    return _parsed(table, name, dates.to_hours, "a time of day")


def useful_parts(days: Floats) -> list[str]:
    """Within one year the season only repeats the day, and within a week so does the weekday."""
    span = np.nanmax(days) - np.nanmin(days)
    repeats = {"season": span <= 366, "weekday": span <= 7}
    return [part for part in PARTS if not repeats.get(part)]


def span_of(days: Floats) -> str:
    ends = np.floor([np.nanmin(days), np.nanmax(days)]).astype(int).astype("M8[D]")
    return " to ".join(map(str, ends))
