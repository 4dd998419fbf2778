"""Finding users' functions by name, and naming the ones given in Python."""

import importlib
import importlib.util
import inspect
import pickle
import sys
import traceback
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from .config import locate
from .errors import InputError, bad_value, nearest, one_line

Function = Callable[..., Any]
_importing = ContextVar("importing", default=False)


def refuse_search_on_import() -> None:
    """A script that names itself as the objective would otherwise start searches without end."""
    if _importing.get():
        raise InputError(
            "importing it starts a search. Put that call under: if __name__ == '__main__':"
        )


def make_importable(folders: Sequence[Path]) -> None:
    sys.path.extend(str(folder) for folder in folders if str(folder) not in sys.path)


@cache
def _import_file(path: Path, modified: int) -> ModuleType:
    """A file runs once, and again only after an edit."""
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    # Another module may hold the name, such as the train.py of another run.
    name = path.stem
    while name in sys.modules and getattr(sys.modules[name], "__file__", None) != str(path):
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load_function(key: str, spec: str, folders: Sequence[Path]) -> Function:
    """The function that `spec`, as `file.py:name` or `module:name`, stands for."""
    where, _, name = spec.rpartition(":")
    if not where or not name:
        raise bad_value(key, spec, "but it must be file.py:name or module:name.")
    path = locate(key, where, folders) if where.endswith(".py") else None
    make_importable(folders)
    token = _importing.set(True)
    try:
        found: Any = (
            _import_file(path, path.stat().st_mtime_ns) if path else importlib.import_module(where)
        )
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        place = f" at line {lines[-1]}" if lines else ""
        raise bad_value(
            key, spec, f"but importing {where} fails{place}. Mend this: {describe(error)}"
        ) from None
    finally:
        _importing.reset(token)
    for part in name.split("."):
        if not callable(getattr(found, part, None)):
            others = [other for other, value in vars(found).items() if callable(value)]
            raise bad_value(
                key, spec, f"but {where} has no function {name}. {nearest(part, others)}"
            )
        found = getattr(found, part)
    return found


def unpickle(role: str, pickled: bytes, folders: Sequence[Path], advice: str) -> Function:
    make_importable(folders)
    try:
        return pickle.loads(pickled)
    except Exception as error:
        raise InputError(f"The {role} cannot be loaded ({describe(error)}). {advice}") from None


def describe(error: BaseException) -> str:
    message = one_line(error)
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def spec_of(function: Function) -> str | None:
    """How `load_function` can find `function` again, if it can."""
    module, name = inspect.getmodule(function), getattr(function, "__qualname__", "")
    file = getattr(module, "__file__", None) or ""
    if module is None or getattr(module, name, None) is not function or not file.endswith(".py"):
        return None
    in_package = module.__package__ and module.__name__ != "__main__"
    return f"{module.__name__ if in_package else Path(file).resolve()}:{name}"


def takes_trial(function: Function) -> bool:
    """A second parameter with a default is the caller's own, unless it is named `trial`."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        return False
    if len(parameters) < 2 or parameters[1].kind > inspect.Parameter.POSITIONAL_OR_KEYWORD:
        return False
    return parameters[1].name == "trial" or parameters[1].default is inspect.Parameter.empty
