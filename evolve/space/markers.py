"""Finding and checking the markers of a config."""

import difflib
import itertools
import json
import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ..config import MAX_VALUES
from ..errors import ConfigError, bad_value, nearest
from ..schema import Check, boolean, integer, join, number, one_of
from .genes import ChoiceGene, Condition, Gene, NumberGene, Place
from .nodes import ChoiceNode, Constant, ListNode, MappingNode, Node, NumberNode

MAX_GENES = 10_000
OPTIONS = {
    "evolve_range": ["scale", "discrete", "step", "default", "perturb"],
    "evolve_bool": ["default", "perturb"],
    "evolve_choice": ["default", "perturb"],
    "search_choice": ["default", "perturb"],
    "evolve_list": ["length", "default", "perturb"],
}


def _inside(place: Place, name: object) -> Place:
    return Place(join(place.key, name), join(place.name, name), place.condition)


def _perturbing(place: Place, spec: dict[str, Any], default: bool) -> Place:
    perturbs = boolean(join(place.key, "perturb"), spec.get("perturb", default))
    return replace(place, perturbs=perturbs)


@lru_cache(maxsize=4096)
def _looks_like_marker(name: str) -> bool:
    is_close = 8 < len(name) < 18 and difflib.get_close_matches(name.lower(), OPTIONS, 1, 0.88)
    return name.startswith("evolve_") or bool(is_close)


def _marker_of(mapping: dict[str, Any], key: str) -> str | None:
    """The marker that `mapping` is, if any. A misspelt one must not pass as plain data."""
    marker = next((name for name in mapping if name in OPTIONS), None)
    for name, value in mapping.items():
        if marker and name != marker and name not in OPTIONS[marker]:
            advice = "Keep one marker." if name in OPTIONS else nearest(name, OPTIONS[marker])
            raise bad_value(join(key, name), value, f"but {marker} has no such option. {advice}")
        if not marker and _looks_like_marker(name):
            raise bad_value(
                join(key, name), value, f"but no such marker exists. {nearest(name, OPTIONS)}"
            )
    return marker


def _bounds(key: str, value: Any, check: Check) -> tuple[float, float]:
    if not isinstance(value, list) or len(value) != 2:
        raise bad_value(key, value, "but it must be two numbers. Write [low, high].")
    low, high = (check(join(key, index), bound) for index, bound in enumerate(value))
    if low > high:
        raise bad_value(key, value, f"which runs backwards. Write {value[::-1]}.")
    return low, high


def _label(option: Any) -> str:
    """A few words for an option: what is fixed in it."""
    if isinstance(option, list):
        return f"[{', '.join(map(_label, option[:8]))}{', ...' * (len(option) > 8)}]"
    if not isinstance(option, dict):
        return option if option and isinstance(option, str) else json.dumps(option)
    if marker := next((name for name in option if name in OPTIONS), None):
        return f"a {marker.partition('_')[2]}"
    fixed = ((k, v) for k, v in option.items() if not isinstance(v, dict))
    entries = [
        v if isinstance(v, str) else f"{k}: {_label(v)}" for k, v in itertools.islice(fixed, 4)
    ]
    return ", ".join(entries or list(option)[:4]) or "{}"


def _labels(options: list[Any]) -> tuple[str, ...]:
    """Names alone, such as classes, where they tell the options apart."""
    texts = (
        {k: v for k, v in option.items() if isinstance(v, str)}
        if isinstance(option, dict)
        else None
        for option in options
    )
    names = tuple(_label(own or option) for own, option in zip(texts, options, strict=True))
    return names if len(set(names)) == len(names) else tuple(map(_label, options))


class MarkerParser:
    """Collects the genes, each after the one it depends on, and their values in the baseline."""

    def __init__(self) -> None:
        self.genes: list[Gene] = []
        self.baseline: list[float] = []
        self._values = 0

    def parse(self, value: Any, place: Place) -> Node:
        gene_count = len(self.genes)
        self._values += 1
        node: Node
        if isinstance(value, list):
            node = ListNode([self.parse(item, _inside(place, i)) for i, item in enumerate(value)])
        elif not isinstance(value, dict):
            if isinstance(value, str) and value.startswith(tuple(f"{name}:" for name in OPTIONS)):
                raise bad_value(place.key, value, "which is text. Put a space after the colon.")
            return Constant(value)
        elif marker := _marker_of(value, place.key):
            return self._marker(marker, value, place)
        else:
            node = MappingNode(
                {k: self.parse(item, _inside(place, k)) for k, item in value.items()}
            )
        return node if len(self.genes) > gene_count else Constant(value)

    def _marker(self, marker: str, spec: dict[str, Any], place: Place) -> Node:
        if not place.key:
            raise ConfigError(f"{marker} stands at the top level. Indent it under the key it sets.")
        parsers: dict[str, Callable[[str, dict[str, Any], Place], Node]] = {
            "evolve_range": self._range,
            "evolve_bool": self._bool,
            "evolve_list": self._list,
        }
        node = parsers.get(marker, self._choice)(marker, spec, place)
        if "default" in spec:
            default = spec["default"]
            is_length = isinstance(node, ListNode) and not isinstance(default, list)
            found = (getattr(node, "length") if is_length else node).match(default)  # noqa: B009
            if found is None:
                allowed = {name: value for name, value in spec.items() if name != "default"}
                raise bad_value(
                    join(place.key, "default"),
                    default,
                    f"which {allowed} cannot give. Choose a value that it can, or widen it.",
                )
            for column, value in found.items():
                self.baseline[column] = value
        return node

    def _add(self, gene: Gene, baseline: float) -> int:
        if len(self.genes) == MAX_GENES:
            raise ConfigError(
                f"{gene.place.key} goes past the limit of {MAX_GENES:,} genes. Shorten the lists."
            )
        self.genes.append(gene)
        self.baseline.append(baseline)
        return len(self.genes) - 1

    def _number(self, gene: NumberGene, whole: bool) -> NumberNode:
        return NumberNode(self._add(gene, gene.from_unit(np.array([0.5]))[0]), gene, whole)

    def _range(self, marker: str, spec: dict[str, Any], place: Place) -> Node:
        key, written = join(place.key, marker), spec[marker]
        low, high = _bounds(key, written, number(-1e300, 1e300))
        scales = one_of("linear", "log", "reverse_log")
        scale = scales(join(place.key, "scale"), spec.get("scale", "linear"))
        discrete = boolean(join(place.key, "discrete"), spec.get("discrete", False))
        if scale == "log" and low <= 0:
            raise bad_value(
                key,
                written,
                "but a log scale needs a positive range. "
                "Start at a small value such as 1e-6, or remove 'scale: log'.",
            )
        if scale == "reverse_log" and high >= 1:
            raise bad_value(
                key,
                written,
                "but reverse_log needs a range below 1. End at a value such as 0.9999.",
            )
        if discrete and not (low.is_integer() and high.is_integer()):
            raise bad_value(
                key, written, "but 'discrete: true' needs whole bounds. Round them, or use 'step'."
            )
        step = spec.get("step")
        whole = discrete or (isinstance(step, int) and isinstance(written[0], int))
        if step is not None:
            check = integer(1) if discrete else number(0, ends="(]")
            step = check(join(place.key, "step"), step)
            if step > (high - low) * (1 + 1e-9) > 0:
                raise bad_value(
                    join(place.key, "step"),
                    step,
                    f"wider than the range {written}. Make it smaller.",
                )
            last = low + math.floor((high - low) / step + 1e-9) * step
            high = min(high, float(f"{last:.15g}"))
        # Whole numbers and choices are so often sizes of layers that they must opt in.
        place = _perturbing(place, spec, default=not whole)
        return self._number(
            NumberGene(place, low, high, scale, step or (1 if whole else None)), whole
        )

    def _bool(self, marker: str, spec: dict[str, Any], place: Place) -> Node:
        if spec[marker] is not True:
            raise bad_value(
                join(place.key, marker),
                spec[marker],
                "but it must be true. For the baseline's value, add 'default: false'.",
            )
        return self._choice(marker, spec | {marker: [False, True]}, place)

    def _choice(self, marker: str, spec: dict[str, Any], place: Place) -> Node:
        options = spec[marker]
        if not isinstance(options, list) or not options:
            raise bad_value(
                join(place.key, marker), options, "but it must list the options. Write [a, b, c]."
            )
        column = self._add(
            ChoiceGene(
                _perturbing(place, spec, default=False),
                len(options),
                _labels(options),
            ),
            0,
        )
        nodes = [
            self.parse(option, Place(place.key, f"{place.name}#{i}", Condition(column, i, i)))
            for i, option in enumerate(options)
        ]
        return ChoiceNode(column, place.key, nodes)

    def _list(self, marker: str, spec: dict[str, Any], place: Place) -> Node:
        length_place = _perturbing(_inside(place, "length"), spec, default=False)
        low, high = _bounds(length_place.key, spec.get("length"), integer(0, MAX_GENES))
        length = self._number(NumberGene(length_place, low, high, step=1), whole=True)
        items = []
        for i in range(int(high)):
            before, condition = self._values, Condition(length.column, i + 1, high)
            items.append(self.parse(spec[marker], replace(_inside(place, i), condition=condition)))
            if self._values + (self._values - before) * (high - i - 1) > MAX_VALUES:
                raise ConfigError(
                    f"{place.key} goes past the limit of {MAX_VALUES:,} values at its full length. "
                    "Shorten the list."
                )
        return ListNode(items, length)
