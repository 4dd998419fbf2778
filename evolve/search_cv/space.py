"""From scikit-learn's grids and distributions to markers, and from a config back to parameters."""

import re
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from ..errors import InputError, nearest, one_line
from ..space.helpers import Choice, Range
from ..space.markers import OPTIONS

# An unbounded distribution is searched between these quantiles.
TAIL = 0.001
# One that can only be sampled stands as a list of so many draws.
DRAWS = 200


def spelled(value: Any) -> str:
    """The same in every process."""
    return re.sub(r" at 0x\w+", "", repr(value))


def _is_marker(value: Any) -> bool:
    return isinstance(value, Mapping) and any(name in OPTIONS for name in value)


def _is_number(value: Any) -> bool:
    return (
        isinstance(value, Real) and not isinstance(value, bool) and bool(np.isfinite(float(value)))
    )


class ParameterSpace:
    """A config holds only JSON, so it has a label in the place of any other object.

    A list of numbers is searched by position and most distributions by quantile, under a key that
    says so. Either way the search knows which values lie near each other. A grid that is
    tried whole has no need of that, and `keeps_order` as scikit-learn's does.
    """

    def __init__(
        self, space: Any, current: Mapping[str, Any], seed: int, keeps_order: bool = False
    ) -> None:
        self._current, self._seed, self._keeps_order = current, seed, keeps_order
        self._objects: dict[str, Any] = {}
        self._lookups: dict[str, tuple[str, Callable[[Any], Any]]] = {}
        grids = [space] if isinstance(space, Mapping) else space
        if not isinstance(grids, Iterable) or not all(isinstance(g, Mapping) for g in grids):
            raise InputError(
                f"The space is {one_line(space)}, but must be a dict or a list of them."
            )
        options = [dict(self._entry(*item) for item in sorted(grid.items())) for grid in grids]
        self.config: dict[str, Any] = {
            "estimator": options[0] if len(options) == 1 and options[0] else Choice(options)
        }

    @property
    def objects(self) -> list[Any]:
        return list(self._objects.values())

    def _plain(self, value: Any) -> Any:
        """Markers may stand anywhere in lists and dicts."""
        if isinstance(value, dict) and all(isinstance(name, str) for name in value):
            return {name: self._plain(item) for name, item in value.items()}
        if isinstance(value, list):
            return list(map(self._plain, value))
        if (
            value is None
            or type(value) in (bool, int, str)
            or (isinstance(value, float) and _is_number(value))
        ):
            return value
        known = (label for label, other in self._objects.items() if other is value)
        label = next(known, f"<{len(self._objects)}: {one_line(spelled(value))}>")
        self._objects[label] = value
        return label

    def _looked_up(self, name: str, how: str, lookup: Callable[[Any], Any]) -> str:
        key = f"{name} ({how})"
        while key in self._lookups:  # in another of several grids
            key += "'"
        self._lookups[key] = name, lookup
        return key

    def _entry(self, name: str, given: Any) -> tuple[str, Any]:
        # Which nested names exist may depend on the step that a candidate chooses.
        if (first := str(name).split("__")[0]) not in self._current:
            raise InputError(f"Invalid parameter {name!r}. {nearest(first, self._current)}")
        if _is_marker(given):
            return name, self._plain(dict(given))
        if hasattr(given, "rvs"):
            return self._distribution(name, given)
        if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
            raise InputError(
                f"The space has {given!r} for {name!r}, but needs a list, a distribution or a "
                "marker. Put a single value in a list."
            )
        return self._listed(name, list(given))

    def _listed(self, name: str, values: list[Any]) -> tuple[str, Any]:
        if not values:
            raise InputError(f"The space has an empty list for {name!r}. Give it a value.")
        if self._keeps_order:
            return name, Choice(map(self._plain, values))
        current = self._current.get(name)
        if len(values) < 3 or not all(map(_is_number, values)) or len(set(values)) < len(values):
            is_plain = isinstance(current, str | int | float | None)
            is_listed = is_plain and any(type(v) is type(current) and v == current for v in values)
            default = self._plain(current) if is_listed else ...
            return name, Choice(map(self._plain, values), default=default)
        values = sorted(values)
        default = values.index(current) if _is_number(current) and current in values else ...
        marker = Range(0, len(values) - 1, discrete=True, default=default)
        return self._looked_up(name, "position", values.__getitem__), marker

    def _distribution(self, name: str, given: Any) -> tuple[str, Any]:
        if not hasattr(given, "ppf"):
            state = np.random.RandomState(self._seed)
            draws = [given.rvs(random_state=state) for _ in range(DRAWS)]
            return self._listed(name, list(set(draws)) if all(map(_is_number, draws)) else draws)
        family, is_whole = getattr(getattr(given, "dist", None), "name", ""), hasattr(given, "pmf")
        if family in ("uniform", "randint", "loguniform", "reciprocal"):
            low, high = map(float, given.support())
            is_log = family in ("loguniform", "reciprocal") and low > 0
            current: Any = self._current.get(name)
            is_inside = (
                _is_number(current) and low <= current <= high and not (is_whole and current % 1)
            )
            default = current if is_inside else ...
            return name, Range(
                low, high, scale="log" if is_log else "linear", discrete=is_whole, default=default
            )
        if is_whole:
            quantiles = np.linspace(TAIL, 1 - TAIL, DRAWS)
            return self._listed(name, np.unique(given.ppf(quantiles)).astype(int).tolist())
        return self._looked_up(name, "quantile", given.ppf), Range(TAIL, 1 - TAIL)

    def _restored(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._restored(item) for name, item in value.items()}
        if isinstance(value, list):
            return list(map(self._restored, value))
        return self._objects.get(value, value) if isinstance(value, str) else value

    def parameters(self, config: Mapping[str, Any]) -> dict[str, Any]:
        found = {}
        for key, value in config["estimator"].items():
            name, lookup = self._lookups.get(key, (key, self._restored))
            found[name] = lookup(value)
        return found
