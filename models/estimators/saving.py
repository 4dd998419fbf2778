"""Estimators on disk, without pickle: loading one builds only objects of the types trusted here."""

import inspect
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

import skops.io

from evolve.errors import EvolveError

FILE = "estimators.skops"
_TRUSTED = {
    "collections.OrderedDict",
    "collections.defaultdict",
    "lightgbm.basic.Booster",
    "numpy.dtype",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "scipy.interpolate._bsplines.BSpline",
    "scipy.interpolate._interpolate.interp1d",
    "xgboost.core.Booster",
}


def _is_of_scikit_learn(name: str) -> bool:
    """Its classes, such as trees and losses, its scores, and what rebuilds compiled classes."""
    module, _, short = name.rpartition(".")
    if not module.startswith("sklearn.") or {"tests", "externals", "datasets"} & {
        *module.split(".")
    }:
        return False
    try:
        found = getattr(import_module(module), short)
    except (ImportError, AttributeError):  # saved by another version
        return False
    is_for_data = inspect.isclass(found) or short == "newObj" or short.startswith("__pyx_unpickle")
    is_score = module.startswith(("sklearn.feature_selection.", "sklearn.metrics."))
    return (is_for_data or is_score) and getattr(found, "__module__", None) == module


def _trusted(content: bytes, named: Iterable[type]) -> list[str]:
    allowed = _TRUSTED | {f"{each.__module__}.{each.__name__}" for each in named}
    types: list[str] = skops.io.get_untrusted_types(data=content)
    if others := [name for name in types if name not in allowed and not _is_of_scikit_learn(name)]:
        raise EvolveError(
            f"The estimator holds {', '.join(others)}, which cannot be loaded safely. "
            "Tune it with EvolutionSearchCV, or as a function of your own."
        )
    return types


def save(folder: Path, saved: Any, named: Iterable[type]) -> None:
    _trusted(content := skops.io.dumps(saved), named)  # or it would win, and then not predict
    (folder / FILE).write_bytes(content)


def load(folder: Path, named: Iterable[type]) -> Any:
    content = (folder / FILE).read_bytes()
    return skops.io.loads(content, trusted=_trusted(content, named))
