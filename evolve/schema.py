"""Dataclasses as the schema of a config section: each field carries the check of its value.

A check takes the dotted key and the raw value, and returns the clean value or raises ConfigError.
Numbers may arrive as text, because flags do.
"""

import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import MISSING, field, fields
from typing import Any, TypeVar

from .errors import ConfigError, bad_value, nearest

Check = Callable[[str, Any], Any]
Section = TypeVar("Section")
LEAVE_ONE_OUT = "loo"


def option(check: Check, default: Any = MISSING, **metadata: Any) -> Any:
    return field(default=default, metadata={"check": check, **metadata})


def join(key: str, name: object) -> str:
    return f"{key}.{name}" if key else str(name)


def checked(schema: Any, key: str, values: Any) -> dict[str, Any]:
    """The entries of `values`, each cleaned by the check of its field in `schema`."""
    if not isinstance(values, Mapping):
        raise bad_value(key, values, "but it must be a mapping. Write 'name: value' under it.")
    known = {item.name: item for item in fields(schema)}
    clean = {}
    for name, value in values.items():
        if name not in known:
            raise bad_value(
                join(key, name), value, f"but no such key exists. {nearest(name, known)}"
            )
        default, check = known[name].default, known[name].metadata["check"]
        unset = value is None and default in (None, ())
        clean[name] = default if unset else check(join(key, name), value)
    return clean


def parse(schema: type[Section], key: str, values: Any) -> Section:
    clean = checked(schema, key, values)
    for item in fields(schema):  # type: ignore[arg-type]
        if item.default is MISSING and item.name not in clean:
            raise ConfigError(f"{join(key, item.name)} is missing. Add it.")
    return schema(**clean)


def parse_beside_data(schema: type[Section], config: Mapping[str, Any]) -> Section:
    """A built-in model's config. Its `data` section was read when the run began."""
    return parse(schema, "", {name: value for name, value in config.items() if name != "data"})


def section(schema: type) -> Check:
    return lambda key, value: parse(schema, key, value)


def list_of(check: Check) -> Check:
    """A tuple of checked items; a lone item stands for a list of one."""

    def check_items(key: str, value: Any) -> tuple[Any, ...]:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(check(join(key, index), item) for index, item in enumerate(items))

    return check_items


def _as_float(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def number(low: float = -math.inf, high: float = math.inf, ends: str = "[]") -> Check:
    """A finite float; `ends` says in interval notation which bounds are allowed themselves."""
    bounds = [
        f"{word} {bound:g}"
        for word, bound in [
            ("at least" if ends[0] == "[" else "above", low),
            ("at most" if ends[1] == "]" else "below", high),
        ]
        if math.isfinite(bound)
    ]
    wanted = f"a number that is {' and '.join(bounds)}" if bounds else "a finite number"

    def check(key: str, value: Any) -> float:
        result = _as_float(value)
        excluded = (result == low and ends[0] == "(") or (result == high and ends[1] == ")")
        if not math.isfinite(result) or not low <= result <= high or excluded:
            raise bad_value(key, value, f"but it must be {wanted}.")
        return result

    return check


def integer(low: int, high: int = 2**53) -> Check:
    wanted = f"of at least {low}" if high == 2**53 else f"from {low} to {high:,}"

    def check(key: str, value: Any) -> int:
        result = _as_float(value)
        if not result.is_integer() or not low <= result <= high:
            hint = " A range gives whole numbers with 'discrete: true'." if result % 1 > 0 else ""
            raise bad_value(key, value, f"but it must be a whole number {wanted}.{hint}")
        return int(result)

    return check


def boolean(key: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise bad_value(key, value, "but it must be true or false.")
    return value


def text(key: str, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | os.PathLike) or value == "":
        raise bad_value(key, value, "but it must be one name, written as text.")
    return str(value)


def one_of(*names: str) -> Check:
    def check(key: str, value: Any) -> str:
        name = "off" if value is False else str(value).lower()
        if name not in names:
            raise bad_value(key, value, f"which is not a valid value. {nearest(value, names)}")
        return name

    return check


def _quantity(units: Mapping[str, float], examples: str) -> Check:
    """A sum of numbers with units, such as `1h30m`; `none` is infinite."""
    term = re.compile(r"(\d+\.?\d*|\.\d+) ?([a-z]+) ?")

    def check(key: str, value: Any) -> float:
        spelled = str(value).strip().lower()
        total = math.inf if spelled == "none" else _as_float(value)
        if spelled and not term.sub("", spelled):
            terms = term.findall(spelled)
            total = sum(float(count) * units.get(unit, math.nan) for count, unit in terms)
        if not total > 0:
            raise bad_value(key, value, f"but it must be positive, like {examples}, or 'none'.")
        return total

    return check


duration = _quantity(
    {
        spelling: seconds
        for seconds, spellings in {
            1: "s sec second seconds",
            60: "m min minute minutes",
            3600: "h hour hours",
            86400: "d day days",
        }.items()
        for spelling in spellings.split()
    },
    "90s, 10m, 1h30m or 2d",
)
size = _quantity({"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12}, "500MB or 10GB")
