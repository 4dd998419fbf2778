"""Which columns of a table become inputs, and saying so."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from evolve.errors import ConfigError, InputError
from evolve.tables import Table

from . import moments
from .columns import Column, describe, kind_of_input
from .kinds import KINDS, Kinds, Unusable, kind_of
from .section import DataSection
from .spellings import merged
from .splitting import group_column

_LISTED = 20


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more


def kinds_of(table: Table, target: str, section: DataSection) -> Kinds:
    """What the user has said of each column or, failing that, what it looks like."""
    options: dict[str, tuple[Collection[str], str | Unusable]] = {
        "drop": (section.drop, Unusable("as asked")),
        "categorical": (section.categorical, "categories"),
        "numeric": (section.numeric, "numbers"),
        "text": (section.text, "text"),
    }
    said: Kinds = {}
    if group := group_column(table, section):
        said[group] = Unusable("the groups")
    for key, (names, kind) in options.items():
        for name in map(table.choose, names):
            if name == target and key not in ("categorical", "numeric"):
                raise ConfigError(f"data.{key} names '{name}', which is the target. Remove it.")
            said[name] = said[name] if isinstance(said.get(name), Unusable) else kind
    return {n: said.get(n) or kind_of(table, n) for n in table.names if n != target}


def left_out(reasons: Mapping[str, object]) -> str:
    return listed(f"{n} ({why.reason})" for n, why in reasons.items() if isinstance(why, Unusable))


def _shown(table: Table, columns: list[Column]) -> str:
    name, kind = columns[0]["name"], kind_of_input(columns[0])
    if kind == "dates":
        return f"{name} ({moments.span_of(moments.days_of(table, name, columns[0]['order']))})"
    return f"{name} ({len(columns)} words)" if kind == "text" else str(name)


def _remarks(table: Table, name: str, kind: str) -> Iterable[str]:
    if kind == "categories":
        yield from merged(name, table.distinct(name)[1])
    values, junk = table.try_numbers(name)
    if junk.any() and np.isfinite(values).mean() > 0.25:
        yield (
            f"Mixed     '{name}' holds both numbers and words such as "
            f"'{table.text(name)[junk.argmax()]}', so it is taken as {kind}. If the words mark "
            "gaps, name them with --missing"
        )


def choose(table: Table, kinds: Kinds, notes: list[str]) -> list[Column]:
    found = {
        name: kind if isinstance(kind, Unusable) else describe(table, name, kind)
        for name, kind in kinds.items()
    }
    used = {name: inputs for name, inputs in found.items() if isinstance(inputs, list)}
    if not used:
        raise InputError(
            f"{table.source} has no column to predict from; left out: "
            f"{left_out(found) or 'none'}. Add columns of numbers, categories, dates or text."
        )
    by_kind = {k: [_shown(table, used[n]) for n in used if kinds[n] == k] for k in KINDS}
    lines = [f"{len(names)} of {kind}: {listed(names)}" for kind, names in by_kind.items() if names]
    notes.append("Inputs    " + "\n          ".join(lines))
    if len(used) < len(found):
        notes.append(f"Left out  {left_out(found)}")
    for name in (name for name in used if kinds[name] in ("categories", "text")):
        notes.extend(_remarks(table, name, str(kinds[name])))
    return [column for inputs in used.values() for column in inputs]
