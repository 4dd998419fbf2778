"""Dates and times of day, as numbers."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

ORDERS = ("dmy", "mdy", "ymd")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_SHORT = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d|\.\d),?(.*)")
_CLOCK = re.compile(r"(\d\d?)([:.])([0-5]\d)(?:\2([0-5]\d(?:\.\d+)?))? ?([ap]m)?", re.IGNORECASE)
_SPELLED = re.compile(
    rf"\d{{4}}([-/.])\d\d?\1\d\d?([ t].*)?|\d{{4}}-\d\d|\d\d?/\d{{4}}|\d\d{_MONTH}\d{{4}}"
    rf"|[a-z]{{3}} {_MONTH} +\d\d? [\d:]{{8}} \d{{4}}"
    rf"|([a-z]+,? )?(\d\d?(st|nd|rd|th|\.)?[- ]{_MONTH}|{_MONTH}\.? \d\d?(st|nd|rd|th)?)"
    rf"[-,. ]+(\d{{4}}|\d\d)(?![\d:]).*|{_MONTH} \d{{4}}",
    re.IGNORECASE,
)
# As in POSIX, the two-digit years from this one on are in the 1900s.
_PIVOT = 69


def looks_like_moment(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in (_SHORT, _SPELLED, _CLOCK))


def possible_orders(cells: Iterable[str]) -> list[str]:
    """How dates like 01/02/2024 among `cells` can be read. None are needed if there are none."""
    found = [match.groups() for match in map(_SHORT.fullmatch, cells) if match]
    if not found:
        return []
    firsts, seconds, thirds = ({int(groups[index]) for groups in found} for index in (0, 2, 3))
    # Days differ more than years do.
    could_be_days = max(thirds) <= 31 and max(seconds) <= 12 and len(thirds) > len(firsts)
    # Nobody writes the month first with dots.
    is_either = any(mark != "." and int(a) != int(b) for a, mark, b, *_ in found)
    if max(firsts) > 12 or max(seconds) > 12:
        orders = ["dmy" if max(firsts) > 12 else "mdy"]
    else:
        orders = ["dmy", "mdy"] if is_either else ["dmy"]
    return orders + ["ymd"] * could_be_days


def _unambiguous(cell: str, order: str) -> str:
    if not (found := _SHORT.fullmatch(cell)):
        return cell if _SPELLED.fullmatch(cell) else ""
    parts = dict(zip(order, (int(found[group]) for group in (1, 3, 4)), strict=True))
    year = parts["y"] + (0 if parts["y"] > 99 else 1900 if parts["y"] >= _PIVOT else 2000)
    # The lenient parser would swap a month of 13 with the day.
    return f"{year}-{parts['m']:02}-{parts['d']:02}{found[5]}" if parts["m"] <= 12 else ""


def days_since_1970(moments: pd.Series) -> NDArray[np.float64]:
    """In UTC, where a moment has a time zone."""
    elapsed = pd.to_datetime(moments, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
    return (elapsed.dt.total_seconds() / 86400).to_numpy(np.float64, copy=True)


def to_days(cells: Sequence[str], order: str) -> NDArray[np.float64]:
    """NaN for a cell that is no date."""
    spelled = pd.Series([_unambiguous(cell, order) for cell in cells], dtype=object)
    days = np.full(len(cells), np.nan)
    for form in ("ISO8601", "mixed"):  # the first is a hundred times as fast
        if (left := np.isnan(days) & (spelled != "").to_numpy()).any():
            moments = pd.to_datetime(spelled[left], format=form, errors="coerce", utc=True)
            days[left] = days_since_1970(moments)
    return days


def to_hours(cells: Sequence[str]) -> NDArray[np.float64]:
    """NaN for a cell that is no time of day."""

    def hours(cell: str) -> float:
        if not (found := _CLOCK.fullmatch(cell)):
            return np.nan
        hour, half = int(found[1]), (found[5] or "").lower()
        hour = hour % 12 + 12 * (half == "pm") if half else hour
        return hour + int(found[3]) / 60 + float(found[4] or 0) / 3600

    return np.array([hours(cell) for cell in cells], dtype=np.float64)
