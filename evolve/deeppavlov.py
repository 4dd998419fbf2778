"""What the config of a DeepPavlov pipeline says about its own search.

The facts are from the source of DeepPavlov 0.14, which had an `evolve`, and of 1.7.
"""

import copy
import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .config import Concrete, walk
from .errors import ConfigError, bad_value
from .settings import Settings
from .space import Space
from .store import ModelFolder

COMMAND = ["python", "-m", "deeppavlov", "train", "{config}"]
FOLD_SCRIPT = str(Path(__file__).parent / "commands" / "deeppavlov_fold.py")
_FOLDER_VARIABLES = ("MODELS_PATH", "MODEL_PATH")
# DeepPavlov would prefer these to the folder in an individual's config.
OVERRIDES = [f"DP_{name}" for name in _FOLDER_VARIABLES]
_REFERENCE = re.compile(r"\{\{|\}\}|\{(\w+)\}")


def is_pipeline(config: Concrete) -> bool:
    return "chainer" in config


def _section(config: Any, *keys: str) -> Concrete:
    for key in keys:
        config = config.get(key) if isinstance(config, dict) else None
    return config if isinstance(config, dict) else {}


def folder_variable(config: Concrete) -> str | None:
    """The variable that says where its models go."""
    variables = _section(config, "metadata", "variables")
    return next((name for name in _FOLDER_VARIABLES if isinstance(variables.get(name), str)), None)


def expanded(text: str, config: Concrete, ignoring: list[str] | None = None) -> str:
    """`text` with its variables filled in, as far as they are known."""
    known: dict[str, str] = {}

    def fill(template: str) -> str:
        return _REFERENCE.sub(lambda m: known.get(m[1], m[0]) if m[1] else m[0][0], template)

    for name, value in _section(config, "metadata", "variables").items():
        override = None if f"DP_{name}" in (ignoring or []) else os.environ.get(f"DP_{name}")
        known[name] = fill(override or str(value))
    return os.path.expanduser(fill(text))  # noqa: PTH111 (it must stay text)


def _escaped(path: Path | str) -> str:
    return str(path).replace("{", "{{").replace("}", "}}")


def run_folder(config: Concrete, name: str) -> str | None:
    if not (variable := folder_variable(config)):
        return None
    path = expanded(f"{{{variable}}}", config)
    if unknown := re.search(r"\{\w+\}", path):
        problem = f"but {unknown[0]} is not defined before it. Define it there, or give --out."
        raise bad_value(f"metadata.variables.{variable}", path, problem)
    return str(Path(path, name))


def completed(config: Concrete, given: dict[str, Any]) -> dict[str, Any]:
    """The settings that were `given`, with those that the pipeline implies."""
    if not is_pipeline(config):
        return given
    train = _section(config, "train")
    for key in ("metrics", "metric_optimization"):
        if Space({"train": {key: train.get(key)}}).genes:
            raise ConfigError(
                f"train.{key} has a marker, but all individuals must be scored alike. Remove it."
            )
    implied = {"direction": train.get("metric_optimization", "maximize")}
    if implied["direction"] not in ("minimize", "maximize"):
        key, problem = "train.metric_optimization", "but it must be minimize or maximize."
        raise bad_value(key, implied["direction"], problem)
    if given.get("function") or given.get("model"):
        return implied | given
    metric = given.get("metric") or _first_metric(train)
    if metric.startswith("test."):
        problem = "but a search must not see the test rows. Give the name of the metric alone."
        raise bad_value("evolve.metric", metric, problem)
    if not metric.startswith(("valid.", "train.")):
        metric = f"valid.metrics.{metric}"
    command = given.get("command") or COMMAND
    if given.get("folds") and command[1:] == COMMAND[1:]:
        command = [command[0], FOLD_SCRIPT, "{config}", "{fold}", "{folds}"]
    return implied | given | {"metric": metric, "command": command}


def _first_metric(train: Concrete) -> str:
    metrics = train.get("metrics", ["accuracy"])
    first = metrics[0] if isinstance(metrics, list) and metrics else None
    name = first.get("alias", first.get("name")) if isinstance(first, dict) else first
    if not isinstance(name, str):
        problem = "but it must be a list that starts with a name, or an object with a 'name'."
        raise bad_value("train.metrics", metrics, problem)
    return name


def _components(value: Any) -> Iterator[Concrete]:
    return (part for part in walk(value) if isinstance(part, dict))


def _main_component(config: Concrete, key: str) -> Concrete | None:
    return next((part for part in _components(config.get("chainer")) if part.get(key)), None)


def check(config: Concrete, settings: Settings) -> None:
    """`config` is a concrete one."""
    if not (is_pipeline(config) and settings.inherits_weights):
        return
    main = _main_component(config, settings.key_main_model) or {}
    if not isinstance(main.get("save_path"), str):
        raise ConfigError(
            f"elites are to keep their weights, but no component of the chainer has both "
            f"'{settings.key_main_model}: true' and a save_path. Mark one, or set key_main_model."
        )


def placed(config: Concrete, settings: Settings, folder: Path, parent: Path | None) -> Concrete:
    """The config of the individual in `folder`, which goes on from the one in `parent`."""
    own = _saving_in(config, folder)
    main = _main_component(own, settings.key_main_model)
    if parent and main and isinstance(main.get("save_path"), str):
        theirs = _saving_in(config, parent)
        saved = (_main_component(theirs, settings.key_main_model) or {})["save_path"]
        main["load_path"] = _escaped(expanded(saved, theirs, OVERRIDES))
    if is_pipeline(own):
        _evaluate_on_valid(_section(own, "train"))
    return own


def _saving_in(original: Concrete, folder: Path) -> Concrete:
    """Components load what lies at their paths, so no two individuals may share one to save to."""
    config = copy.deepcopy(original)
    variables = _section(config, "metadata", "variables")

    def is_inside(text: str) -> bool:
        return Path(expanded(text, config, OVERRIDES)).is_relative_to(folder)

    for name in _FOLDER_VARIABLES:
        if isinstance(variables.get(name), str) and not is_inside(variables[name]):
            variables[name] = _escaped(folder)
    components = list(_components(config.get("chainer")))
    paths = [
        (part, key, part[key])
        for part in components
        for key in ("save_path", "load_path")
        if isinstance(part.get(key), str)
    ]
    written = [
        expanded(path, original)
        for part, key, path in paths
        if key == "save_path" and ("fit_on" in part or "in_y" in part or part.get("main"))
    ]
    for part, key, path in paths:
        before = expanded(path, original)
        if before in written and not is_inside(path):
            part[key] = _escaped(
                ModelFolder(folder).weights / f"{written.index(before)}_{Path(before).name}"
            )
        elif before not in written and is_inside(path) and _is_pretrained(part, key, before):
            part[key] = _escaped(before)
    return config


def _is_pretrained(component: Concrete, key: str, path: str) -> bool:
    """A file that was there before the run, such as embeddings, stays where it is."""
    is_only_read = key == "load_path" and component.get("save_path") != component[key]
    return is_only_read and bool(glob.glob(glob.escape(path) + "*"))  # noqa: PTH207


def _evaluate_on_valid(train: Concrete) -> None:
    targets = train.get("evaluation_targets")
    if isinstance(targets, list) and "valid" not in targets:
        targets.insert(0, "valid")
    if train.get("validate_best") is False:
        train["validate_best"] = True
