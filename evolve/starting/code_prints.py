"""Fingerprints of an objective's code, which tell whether an earlier run's scores still hold."""

import dis
import inspect
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import is_dataclass
from functools import partial
from pathlib import Path, PurePath
from types import CodeType
from typing import Any

from .bound_values import fingerprint, is_data
from .file_prints import CodePrints, hashed, of_modules

# The print of code that was edited between two scores of a run. It equals no other.
MIXED = "mixed"
_ITEM_WRITES = {"STORE_SUBSCR", "STORE_ATTR"}


def of_function(objective: Any, folders: Sequence[Path] = ()) -> CodePrints:
    """Its code, the constants and arrays that it reads, and the same for its module's helpers.

    Other modules that these use count whole, if they lie in `folders`.
    """
    function = objective.func if isinstance(objective, partial) else objective
    function = function if inspect.isroutine(function) else type(function).__call__
    pending, seen = [getattr(function, "__func__", function)], set()
    prints, modules, own = CodePrints(), set[str](), getattr(function, "__module__", None) or ""
    while pending:
        if not inspect.isfunction(function := pending.pop()) or function in seen:
            continue
        seen.add(function)
        name = function.__qualname__
        defaults = [*(function.__defaults__ or []), *(function.__kwdefaults__ or {}).values()]
        prints[name] = hashed([prints.get(name), _spelled(function.__code__), _spelled(defaults)])
        read = dict(_read_by(function))
        modules.update(_modules_used_by(function.__code__, read.values()))
        for variable, value in read.items():
            if getattr(value, "__module__", None) == function.__module__ and callable(value):
                pending += vars(value).values() if inspect.isclass(value) else [value]
            elif is_data(value):
                prints[variable] = fingerprint(value)
            elif (spelled := _spelled(value)) is not ...:
                prints[variable] = hashed(spelled)
    return prints | of_modules(modules, folders, but=own)


def _modules_used_by(code: CodeType, values: Iterable[Any]) -> set[str]:
    """Its imports and those of the `values` it reads, with each name as a possible submodule."""
    instructions = list(_instructions(code))
    modules = {op.argval for op in instructions if op.opname == "IMPORT_NAME"}
    for value in values:
        modules.add(getattr(value, "__name__" if inspect.ismodule(value) else "__module__", None))
    names = {op.argval for op in instructions if op.opcode in dis.hasname}
    return {f"{module}.{name}" for module in modules if isinstance(module, str) for name in names}


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _instructions(inner)


def _read_by(function: Any) -> Iterator[tuple[str, Any]]:
    """The outside variables that it uses, less those it may change, such as counters and logs."""
    instructions = list(_instructions(function.__code__))
    names = {op.argval for op in instructions if op.opname == "LOAD_GLOBAL"}
    visible = {name: function.__globals__.get(name, ...) for name in sorted(names)}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or [], strict=True):
        try:
            visible[name] = cell.cell_contents
        except ValueError:  # not set yet
            continue
    written = {op.argval for op in instructions if op.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    writes_items = any(op.opname in _ITEM_WRITES for op in instructions)
    for name, value in visible.items():
        may_change = isinstance(value, list | set) or (writes_items and _items(value) is not None)
        if name not in written and not may_change:
            yield name, value


def _items(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, Namespace) or (is_dataclass(value) and not inspect.isclass(value)):
        return getattr(value, "__dict__", None)
    return value if isinstance(value, dict) else None


def _spelled(value: Any, depth: int = 0) -> Any:
    """A form with the same repr in every process, or `...` for an object that has none."""
    if value is None or isinstance(value, str | bytes | int | float | PurePath):
        return value
    if depth > 12:  # it may hold itself
        return ...
    if inspect.iscode(value):
        return value.co_code, value.co_names, _spelled(value.co_consts)
    if (items := _items(value)) is not None:
        value = list(items.items())
    if isinstance(value, list | tuple | frozenset):
        parts = [repr(_spelled(item, depth + 1)) for item in value]
        return hashed(sorted(parts) if isinstance(value, frozenset) else parts)
    return ...


def first_change(old: CodePrints, new: CodePrints) -> str | None:
    """Runs of format 1 have no fingerprints, and are taken on trust."""
    changed = (name for name in old | new if old and old.get(name) != new.get(name))
    return next((f"{name} in the objective's code has changed" for name in changed), None)


def first_edit(old: CodePrints, new: CodePrints) -> str | None:
    """As `first_change`, in what both have: a later release may look at more."""
    shared = [name for name in old if name in new and old[name] != MIXED]
    return first_change(*({name: prints[name] for name in shared} for prints in (old, new)))
