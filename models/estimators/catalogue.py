"""From the names in a config to scikit-learn's objects."""

import inspect
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from sklearn.pipeline import make_pipeline
from sklearn.utils import all_estimators

from evolve.config import walk
from evolve.errors import bad_value, nearest
from evolve.functions import describe, make_importable
from evolve.schema import join

from .config import Named


@cache
def _by_short_name() -> dict[str, type]:
    import_module("sklearn.experimental.enable_iterative_imputer")
    kernels = vars(import_module("sklearn.gaussian_process.kernels"))
    classes = {name: each for name, each in kernels.items() if hasattr(each, "get_params")}
    return classes | dict(all_estimators())


def _find_score(key: str, name: Any) -> Any:
    """Such as the `score_func` of SelectKBest."""
    module = import_module("sklearn.feature_selection")
    scores = {n: each for n, each in vars(module).items() if inspect.isfunction(each)}
    if (short := str(name).removeprefix(f"{module.__name__}.")) not in scores:
        raise bad_value(key, name, f"which is no score of a feature. {nearest(short, scores)}")
    return scores[short]


def find_class(key: str, name: Any) -> type:
    module, _, short = str(name).rpartition(".")
    if not module:
        if short in ("mlp", "boosting"):
            raise bad_value(key, name, "which takes the table as it is. Give it no other step.")
        if short not in _by_short_name():
            advice = nearest(
                short, [*_by_short_name(), *["mlp", "boosting"] * (key.count(".") < 2)]
            )
            raise bad_value(key, name, f"which scikit-learn does not have. {advice}")
        return _by_short_name()[short]
    make_importable([Path.cwd()])
    try:
        members = vars(imported := import_module(module))
    except Exception as error:
        problem = f"but {module} cannot be imported ({describe(error)}). Install it, or mend that."
        raise bad_value(key, name, problem) from None
    # Only what follows scikit-learn's conventions is ever called, whatever a config names.
    if not inspect.isclass(found := getattr(imported, short, None)) or not hasattr(
        found, "get_params"
    ):
        others = [other for other, value in members.items() if hasattr(value, "get_params")]
        raise bad_value(key, name, f"which is no estimator class. {nearest(short, others)}")
    return found


def _refuse_unknown(key: str, built: type, parameters: dict[str, Any]) -> None:
    known = inspect.signature(built).parameters
    if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in known.values()):
        for name in parameters.keys() - known.keys():
            problem = f"but {built.__name__} has no such parameter. {nearest(name, known)}"
            raise bad_value(join(key, name), parameters[name], problem)


def _with_tuples(built: Any, key: str) -> Any:
    """YAML has only lists, where some parameters must be tuples. Bad values are named here too."""
    validate = getattr(built, "_validate_params", None)
    if not validate or not hasattr(built, "_parameter_constraints"):
        return built
    for name, value in built.get_params(deep=False).items():
        if isinstance(value, list) and tuple in built._parameter_constraints.get(name, []):
            built.set_params(**{name: tuple(value)})
    try:
        validate()
    except ValueError as error:
        raise bad_value(key, type(built).__name__, f"with a bad value: {error}") from None
    return built


def _build(key: str, value: Any) -> Any:
    if isinstance(value, list):
        items = [_build(join(key, index), item) for index, item in enumerate(value)]
        is_named_step = len(items) > 1 and isinstance(items[0], str) and hasattr(items[1], "fit")
        return tuple(items) if is_named_step else items
    if not isinstance(value, dict):
        return _find_score(key, value) if key.endswith(".score_func") else value
    parameters = {name: _build(join(key, name), v) for name, v in value.items() if name != "class"}
    if "class" not in value:
        # JSON's keys are text, but those of `class_weight` are the classes' positions.
        return {int(name) if name.isdecimal() else name: v for name, v in parameters.items()}
    found = find_class(join(key, "class"), value["class"])
    _refuse_unknown(key, found, parameters)
    try:
        built = found(**parameters)
    except TypeError as error:
        raise bad_value(join(key, "class"), value["class"], f"but {error}. Add it.") from None
    return _with_tuples(built, key)


def _steps(config: Named) -> Iterator[tuple[str, Any]]:
    """A step that is null is skipped, so that a choice can switch it off."""
    is_pipeline = isinstance(config.estimator, list)
    for index, step in enumerate(config.estimator if is_pipeline else [config.estimator]):
        key = join("estimator", index) if is_pipeline else "estimator"
        if isinstance(step, str) and step != "passthrough":
            yield key, {"class": step}
        elif isinstance(step, dict) and "class" in step:
            yield key, step
        elif step not in (None, "passthrough"):
            raise bad_value(key, step, "but it must have a class, as in {class: Ridge, alpha: 1}.")


def build_estimator(config: Named) -> Any:
    steps = [_build(key, step) for key, step in _steps(config)]
    if not steps or not hasattr(type(steps[-1]), "predict"):
        problem = "which does not predict. End it with a classifier or a regressor."
        raise bad_value("estimator", config.estimator, problem)
    return make_pipeline(*steps) if steps[1:] else steps[0]


def named_classes(config: Named) -> Iterator[type]:
    """All that its estimator names."""
    for value in walk([step for _, step in _steps(config)]):
        if isinstance(value, dict) and "class" in value:
            yield find_class("estimator.class", value["class"])
