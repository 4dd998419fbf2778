"""Turning a config into a run's manifest, and telling whether a run may go on under it."""

import hashlib
import math
import platform
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from . import code_prints, deeppavlov, restart, tailoring
from .bound_values import bound_values
from .code_prints import CodePrints
from .commands.arguments import check_placeholders
from .config import Config, locate
from .errors import ConfigError, InputError, in_file
from .functions import Function
from .metrics import guess_facts, with_metric
from .plugins import Data, find_model
from .schema import checked, join
from .settings import ADJUSTABLE, OBJECTIVES, PBT_DEFAULTS, Settings, flag, names_in
from .space import Space
from .store import Manifest, RunFolder
from .store.files import Arrays, Notify

MAX_POPULATION_GENES, MAX_GRID = 10_000_000, 1_000_000
# Facts that do not bear on training.
_ASIDES = ("guess", "layout")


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
            given = restart.completed(given, [config.folder, Path.cwd()], out_is_own)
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
        tailoring.check(space.config(space.baseline()), settings, [config.folder, Path.cwd()])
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
        section, folders = config.body.get("data"), [config.folder, Path.cwd()]
        if (parts := settings.train_partition) > 1:
            files = tailoring.train_files(config.body, parts)
            section = config.body["data"] | {"train": files}
        return find_model(settings.model).read(section, folders, settings.seed)


def _fingerprint(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).data)
    return digest.hexdigest()


def _file_fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _code_of(config: Config, settings: Settings, objective: Function | None) -> CodePrints:
    folders = [config.folder, Path.cwd()]
    if settings.command:
        files = (folder / name for name in settings.scripts for folder in folders)
        scripts = (path for path in files if path.is_file() and not path.name.startswith("python"))
        return {name: hashed for s in scripts for name, hashed in code_prints.of_file(s).items()}
    for name in settings.scripts:
        return code_prints.of_file(locate("evolve.function", name, folders))
    return code_prints.of_function(objective) if objective else {}


def new_manifest(
    config: Config,
    settings: Settings,
    overrides: Mapping[str, Any],
    data: Data | None,
    objective: Function | None = None,
) -> Manifest:
    versions = {name: version(name) for name in ("evolve-hpo", "numpy", "scipy", "torch")}
    given = {*config.settings, *clean_overrides(overrides)}
    with in_file(config.source):
        settings = with_metric(settings, data) if data else settings
        return Manifest(
            config=config.body,
            settings=settings,
            facts=data.facts | guess_facts(settings, data) if data else bound_values(objective),
            data_fingerprint=_fingerprint(data.training) if data else None,
            sources={str(path): _file_fingerprint(path) for path in data.sources} if data else {},
            has_test_rows=bool(data and data.test),
            launch_folder=str(Path.cwd()),
            config_folder=str(config.folder),
            versions={"python": platform.python_version(), **versions},
            code=_code_of(config, settings, objective),
            defaulted=[name for name in names_in("search") if name not in given],
        )


def changed_sources(manifest: Manifest) -> list[str]:
    return [
        name
        for name, fingerprint in manifest.sources.items()
        if Path(name).is_file() and _file_fingerprint(Path(name)) != fingerprint
    ]


class Change(NamedTuple):
    """`...` stands for a key that is absent."""

    key: str
    old: Any
    new: Any

    def __str__(self) -> str:
        before, now = ("absent" if value is ... else repr(value) for value in self[1:])
        return f"{self.key} was {before} and is now {now}"


def differences(key: str, old: Any, new: Any) -> Iterator[Change]:
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for name in {**old, **new}:
            yield from differences(join(key, name), old.get(name, ...), new.get(name, ...))
    elif old != new and repr(old) != repr(new):  # NaN differs from itself
        yield Change(key, old, new)


def continued(folder: RunFolder, new: Manifest, notify: Notify) -> Manifest:
    """The manifest for starting a run again in the folder that holds it."""
    old = folder.read_manifest()
    # A release with other defaults must not turn the same command into another run.
    kept = {name: getattr(old.settings, name) for name in old.defaulted if name in new.defaulted}
    kept["initial"] = old.settings.initial
    if new.settings.initial:
        notify("Initial   is not read, because this run has already begun")
    settings = replace(new.settings, **kept)
    new = replace(new, settings=settings, starts=old.starts)
    has_scores = any(
        not result.has_failed for result in folder.read_results(lambda _: None).values()
    )
    if not has_scores and not (old.settings.model or settings.model):
        # No score could be mixed up, so a mistake in naming the objective can still be mended.
        mended = {name: getattr(settings, name) for name in names_in("objective")}
        old = replace(old, settings=replace(old.settings, **mended), facts=new.facts)
    _refuse_changes(folder.shown, old, new)
    # Genes keep their order even if the keys were moved around.
    moved = {"data": new.config["data"]} if new.data_fingerprint else {}
    new = replace(new, config={**old.config, **moved})
    if has_scores and (change := code_prints.first_change(old.code, new.code)):
        notify(f"Note      {change}. The earlier scores stay; another --out leaves them behind.")
        # With scores from two versions of the code, no later run may reuse them.
        differing = {name: "mixed" for name, _ in old.code.items() ^ new.code.items()}
        return replace(new, code=new.code | differing)
    return new


def _refuse_changes(where: str, old: Manifest, new: Manifest) -> None:
    def fixed(manifest: Manifest) -> dict[str, Any]:
        settings = {**vars(manifest.settings), "elites": manifest.settings.elite_count}
        # A built-in model's data is compared by content, wherever the file lies now.
        data = {"data": None} if manifest.data_fingerprint else {}
        kept = names_in("objective", "search")
        return {**manifest.config, **data, "evolve": {name: settings[name] for name in kept}}

    changes = list(map(str, differences("", fixed(old), fixed(new))))
    if not new.settings.model:
        changes += map(str, differences("objective", old.facts, new.facts))
    elif old.data_fingerprint != new.data_fingerprint or any(
        new.facts.get(name) != fact for name, fact in old.facts.items() if name not in _ASIDES
    ):
        change = "the data has changed" + (f" ({', '.join(new.sources)})" if new.sources else "")
        if new.sources and new.sources == old.sources:
            change = (
                "the same files are now read or split in another way, by other options or a "
                "later release ('evolve resume' goes on with the data as it was read)"
            )
        changes.insert(0, change)
    if changes:
        raise InputError(
            f"{where} holds a different run, and results are never mixed: "
            f"{'; '.join(changes[:5])}. Undo the change, or give another --out. "
            f"With --initial {where}, the new run starts from what is still valid."
        )


def adjusted(settings: Settings, overrides: Mapping[str, Any], ended_by: str | None) -> Settings:
    """The settings for going on. A new limit takes the place of the one that ended the run."""
    given = clean_overrides(overrides)
    for name in given.keys() - set(ADJUSTABLE):
        if given[name] != getattr(settings, name):
            raise InputError(f"{flag(name)} cannot change within a run. Start a new run with it.")
    limits = names_in("limits")
    if ended_by in limits and given.keys() & set(limits):
        given = {ended_by: None, **given}
    settings = replace(settings, **given)
    with in_file("run.json"):
        settings.check()
    return settings
