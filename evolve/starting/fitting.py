"""What `evolve fit` decides: the model that reads the data, and the config that suits it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import entry_points, version
from numbers import Integral
from pathlib import Path
from typing import Any

from ..config import Config, plain, read_config
from ..errors import InputError, in_file
from ..plugins import Data, Facts
from ..settings import Settings
from ..store import Manifest, RunFolder
from .checking import clean_overrides, read_data, settings_of
from .continuing import differences

NETWORKS, ESTIMATORS = "mlp", "sklearn"
_TASKS = ("regression", "classification")
MOST_ROWS_FOR_SMALL_TREES = 10_000


def _is_in_memory(value: Any) -> bool:
    return isinstance(value, Mapping) or bool(getattr(value, "shape", ()))


def with_target(data: Any, target: Any) -> tuple[Any, Any]:
    """The table and the name of its target, which may have come apart, as X and y do."""
    if isinstance(data, str | os.PathLike) or (_is_in_memory(data) and target is None):
        return data, target
    from ..tables.reader import as_frame

    frame = as_frame(data)
    if isinstance(target, str | Integral):
        return frame, str(target)
    values = as_frame(target)
    name = next((column for column in values.columns if isinstance(column, str)), "y")
    if name in frame.columns or values.shape != (len(frame), 1):
        raise InputError(
            "The target must name a column, or be one value for each row of a table that has "
            f"no column '{name}'."
        )
    return frame.assign(**{name: values.iloc[:, 0].array}), name


def as_one_table(part: Any, target: Any) -> Any:
    """Rows that are set aside may be a pair of X and y too."""
    if not isinstance(part, tuple) or len(part) != 2:
        return part
    frame, name = with_target(*part)
    return frame.rename(columns={name: target})


def _reader_of(train: Any) -> str:
    """A model for other data than tables says whether a path `suits` it."""
    if isinstance(train, str) and Path(train).expanduser().exists():
        for entry in entry_points(group="evolve.models"):
            if (suits := getattr(entry.load(), "suits", None)) and suits(Path(train).expanduser()):
                return entry.name
    return NETWORKS


def _table_config(facts: Facts, model: str | None, changes: Sequence[str]) -> Config:
    """Networks, boosted trees or, with no `model`, both as the options of one gene."""
    task = facts["task"]
    is_small = task == "classification" and facts["rows"] <= MOST_ROWS_FOR_SMALL_TREES
    boosting = "small_boosting" if is_small else "boosting"
    if model:
        return read_config(task if model == NETWORKS else boosting, changes)
    for_trees = [c for c in changes if c.split(".")[0].split("=")[0] in ("estimator", "evolve")]
    for_networks = [c for c in changes if not c.startswith("estimator")]
    networks, trees = read_config(task, for_networks), read_config(boosting, for_trees)
    network = {"class": NETWORKS} | {k: v for k, v in networks.body.items() if k != "data"}
    # The first is the baseline, and all that a very short run trains.
    options = [network, trees.body["estimator"]][:: 1 if task == "regression" else -1]
    return replace(trees, body={"estimator": {"evolve_choice": options}})


def _as_begun(config: Config, usual: Config, earlier: Manifest) -> Config:
    """An earlier release's config, if it has all that the user has changed from the `usual`."""
    chosen, differing = (
        {change.key for change in differences("", body, config.body)} - {"data"}
        for body in (usual.body, earlier.config)
    )
    is_upgrade = earlier.versions["evolve-hpo"] != version("evolve-hpo")
    return replace(config, body=earlier.config) if is_upgrade and not chosen & differing else config


def prepare(
    given: Mapping[str, Any], assignments: Sequence[str], overrides: Mapping[str, Any]
) -> tuple[Config, Settings, Data]:
    """`given` is the data section, in which a table may be a DataFrame."""
    tables = {name: value for name, value in given.items() if _is_in_memory(value)}
    changes = [each for each in assignments if not each.startswith("data.")]
    with in_file("fit"):
        named = {name: "<DataFrame>" if name in tables else v for name, v in given.items()}
        section = plain({name: value for name, value in named.items() if value is not None})
    draft = read_config(
        {"evolve": {"model": _reader_of(section["train"])}, "data": section},
        (each for each in assignments if each.startswith(("data.", "evolve."))),
    )
    draft = replace(draft, source="fit")
    assigned = read_config({}, (each for each in assignments if each.startswith("evolve.")))
    asked = clean_overrides(overrides).get("model") or assigned.settings.get("model")

    def read(config: Config, settings: Settings) -> Data:
        data = read_data(replace(config, body={"data": draft.body["data"] | tables}), settings)
        assert data
        return data

    settings = settings_of(draft, overrides)
    if settings.model in (NETWORKS, ESTIMATORS) and draft.body["data"].get("target") is None:
        raise InputError("Name the column to predict with --target.")
    data = read(draft, settings)
    # The same command must go on with its run, whatever a later release would choose.
    earlier = RunFolder(settings.out).earlier_manifest() if settings.out else None
    if settings.inherits_weights or (earlier and earlier.settings.model == NETWORKS):
        asked = asked or settings.model
    if asked in (NETWORKS, ESTIMATORS) or data.suited_config in _TASKS:
        config = _table_config(data.facts, asked, changes)
        if earlier:
            config = _as_begun(config, _table_config(data.facts, None, []), earlier)
    else:
        config = read_config(data.suited_config, changes)
    config = replace(config, folder=Path.cwd(), body={**config.body, **draft.body})
    chosen = settings_of(config, overrides)
    if chosen.model not in (settings.model, ESTIMATORS):
        data = read(draft, chosen)
    kinds = "networks and boosted trees" if not asked and chosen.model == ESTIMATORS else None
    line = f"Model     {kinds or f'{chosen.model}, from the bundled config {config.source}'}"
    return replace(config, source="fit"), chosen, replace(data, summary=[*data.summary, line])
