"""A config's settings, markers and data, checked before anything trains."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import deeppavlov, tailoring
from ..commands.arguments import check_placeholders
from ..config import Config
from ..errors import ConfigError, InputError, in_file
from ..plugins import Data, find_model
from ..schema import checked
from ..settings import OBJECTIVES, PBT_DEFAULTS, Settings
from ..space import Space
from . import restart

MAX_POPULATION_GENES, MAX_GRID = 10_000_000, 1_000_000


def clean_overrides(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Settings from flags or keyword arguments; None means not given."""
    try:
        return checked(Settings, "", {k: v for k, v in overrides.items() if v is not None})
    except ConfigError as error:
        raise InputError(f"The setting {error}") from None


def settings_of(config: Config, overrides: Mapping[str, Any]) -> Settings:
    flags = clean_overrides(overrides)
    with in_file(config.source):
        given = checked(Settings, "evolve", config.settings)
        if flags.keys() & set(OBJECTIVES):
            given = {name: value for name, value in given.items() if name not in OBJECTIVES}
        given = deeppavlov.completed(config.body, given | flags)
        if not (out_is_own := bool(given.get("out"))):
            given["out"] = deeppavlov.run_folder(config.body, Path(config.source).stem)
        if restart.is_asked_for(given):
            given = restart.completed(given, config.folders, out_is_own)
        settings = Settings(**(PBT_DEFAULTS | given if given.get("strategy") == "pbt" else given))
        settings.check()
    return settings


def _check_size(space: Space, settings: Settings) -> None:
    if settings.population * len(space.genes) > MAX_POPULATION_GENES:
        raise ConfigError(
            f"a population of {settings.population:,} with {len(space.genes):,} genes each goes "
            f"past the limit of {MAX_POPULATION_GENES:,} in all. Lower the population."
        )
    if settings.strategy != "grid":
        return
    for gene in (gene for gene in space.genes if gene.count == math.inf):
        raise ConfigError(
            f"{gene.place.key} is a range of floats, but a grid needs values that it can "
            "count. Give it a 'step', or list the values with evolve_choice."
        )
    if space.size > MAX_GRID:
        raise ConfigError(
            f"the grid has {min(space.size, 1e308):.3g} configs, past the limit of {MAX_GRID:,}. "
            "Give fewer values, or use the strategy genetic or random."
        )


def check_config(config: Config, settings: Settings) -> None:
    """Check the markers and, for a built-in model, each option and both ends of each range."""
    with in_file(config.source):
        space = Space(config.body)
        if not space.genes:
            raise ConfigError(
                "it has no marker, so there is nothing to search. "
                "Replace a value with one, such as {evolve_range: [0, 1]}."
            )
        _check_size(space, settings)
        tailoring.check(space.config(space.baseline()), settings, config.folders)
        if settings.command:
            check_placeholders(settings.command, space)
        if not settings.model:
            return
        model = find_model(settings.model)
        if settings.inherits_weights and not getattr(model, "KEEPS_WEIGHTS", True):
            raise ConfigError(
                f"the model {settings.model} cannot go on from its weights, as keep_weights and "
                "pbt need. Use the model mlp, or leave them out."
            )
        for gene in space.genes:
            if gene.place.key.split(".")[0] == "data":
                raise ConfigError(
                    f"{gene.place.key} is a marker, but data cannot evolve. Fix its value."
                )
        for probe in space.probes():
            model.check(probe)


def read_data(config: Config, settings: Settings) -> Data | None:
    if not settings.model:
        return None
    with in_file(config.source):
        section, folders = config.body.get("data"), config.folders
        if (parts := settings.train_partition) > 1:
            files = tailoring.train_files(config.body, parts)
            section = config.body["data"] | {"train": files}
        return find_model(settings.model).read(section, folders, settings.seed)
