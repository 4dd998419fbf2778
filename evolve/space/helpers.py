"""Typed ways to write the markers in Python. Each returns the mapping that YAML would give."""

from collections.abc import Iterable
from typing import Any, Literal

Marker = dict[str, Any]


def _marker(default: Any, perturb: bool | None, **entries: Any) -> Marker:
    entries |= {} if perturb is None else {"perturb": perturb}
    return entries if default is ... else {**entries, "default": default}


def Range(
    low: float,
    high: float,
    *,
    scale: Literal["linear", "log", "reverse_log"] = "linear",
    discrete: bool = False,
    step: float | None = None,
    default: Any = ...,
    perturb: bool | None = None,
) -> Marker:
    """A number from `low` to `high`, both included."""
    return _marker(
        default, perturb, evolve_range=[low, high], scale=scale, discrete=discrete, step=step
    )


def Bool(*, default: Any = ..., perturb: bool | None = None) -> Marker:
    return _marker(default, perturb, evolve_bool=True)


def Choice(options: Iterable[Any], *, default: Any = ..., perturb: bool | None = None) -> Marker:
    """One of `options`; markers inside an option are active only when it is chosen."""
    return _marker(
        default, perturb, evolve_choice=options if isinstance(options, str) else list(options)
    )


def List(
    item: Any, *, length: tuple[int, int], default: Any = ..., perturb: bool | None = None
) -> Marker:
    """A list whose length evolves, each item with its own genes."""
    return _marker(default, perturb, evolve_list=item, length=length)
