"""The `initial` setting: configs to begin with, and earlier runs to learn from."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..config import locate, plain, read_file
from ..errors import ConfigError, Notify, bad_value, in_file
from ..records import Ranking, Result, Start
from ..schema import join
from ..settings import OBJECTIVES, SCORING
from ..space import Space
from ..store import Manifest, RunFolder
from ..strategies import Constraint
from ..survivors import survivors
from .code_prints import first_change
from .continuing import Change, differences


def starts(manifest: Manifest, allows: Constraint, notify: Notify) -> list[Start]:
    """Reusable results come first, so that a config which is also given is not trained again."""
    space, found = Space(manifest.config), []
    for index, entry in enumerate(manifest.settings.initial or []):
        key = f"evolve.initial.{index}"
        if isinstance(entry, dict):
            found.append(_from_config(key, entry, manifest, space, allows))
        elif (path := locate(key, entry, manifest.folders)).is_dir():
            found += _from_run(RunFolder(path), manifest, space, allows, notify)
        else:
            found += _from_file(path, manifest, space, allows)
    return sorted(found, key=lambda start: start.source is None)


def _changes(old: dict[str, Any], new: dict[str, Any], manifest: Manifest) -> Iterator[Change]:
    # A built-in model's data is compared by its fingerprint, wherever the file lies.
    data = {"data": None} if manifest.settings.model else {}
    return differences("", old | data, new | data)


def _from_file(path: Path, manifest: Manifest, space: Space, allows: Constraint) -> list[Start]:
    with in_file(str(path)):
        content = plain(read_file(path))
        configs = enumerate(content) if isinstance(content, list) else [("", content)]
        return [_from_config(str(key), config, manifest, space, allows) for key, config in configs]


def _from_config(
    key: str, config: Any, manifest: Manifest, space: Space, allows: Constraint
) -> Start:
    if not isinstance(config, dict):
        raise ConfigError(f"{key or 'it'} is not a config. Write 'key: value', or a list of such.")
    genome = space.closest(config)
    built = space.config(genome)
    for name, given, nearest in _changes(config, built, manifest):
        if given is ...:
            continue
        if isinstance(given, str) and isinstance(nearest, int | float):
            raise bad_value(join(key, name), given, "which is text. Write it without quotes.")
        if nearest is ...:
            raise bad_value(join(key, name), given, "but the config has no such key. Remove it.")
        raise bad_value(
            join(key, name),
            given,
            f"which the config cannot give. Use one like {nearest!r}, or leave it out.",
        )
    if not allows(built):
        raise ConfigError(f"{key or 'it'} breaks the constraint. Remove it from 'initial'.")
    return Start(space.named(genome))


def _why_unlike(old: Manifest, new: Manifest) -> str | None:
    """What would make the scores of two runs differ for one config."""
    for name in SCORING:
        before, now = getattr(old.settings, name), getattr(new.settings, name)
        if before != now:
            return str(Change(name, before, now))
    if new.settings.strategy == "pbt":
        return "under pbt, all members begin together"
    if change := first_change(old.code, new.code):
        return change
    if old.data_fingerprint != new.data_fingerprint:
        same_seed = old.settings.seed == new.settings.seed
        return "the data has changed" if same_seed else "the seed, which splits the data, differs"
    return next(map(str, differences("objective", old.facts, new.facts)), None)


def _from_run(
    folder: RunFolder, manifest: Manifest, space: Space, allows: Constraint, notify: Notify
) -> list[Start]:
    """The results that still hold or, if none does, the best configs as far as they fit."""
    old, settings = folder.read_manifest(), manifest.settings
    old_space, ranking = Space(old.config), Ranking(old.settings.direction)
    if all(getattr(old.settings, n) == getattr(settings, n) for n in (*OBJECTIVES, "metric")):
        ranking = Ranking(settings.direction)  # the old direction was a mistake, if it differs
    results = folder.read_results(notify)
    reusable = (result for result in results.values() if result.is_reusable(settings.stops_early))
    scored = sorted(reusable, key=ranking.key)
    unlike = reason = _why_unlike(old, manifest)
    genes: dict[str, dict[str, float]] = {}
    valid: list[Result] = []
    for result in scored:
        config = old_space.config_of(result.genes)
        built = space.config(genome := space.closest(config))
        if allows(built):
            genes[result.name] = space.named(genome)
            change = next(_changes(config, built, manifest), None)
            reason = reason or (change and str(change))
            reason = reason or (result.weights_from and "its weights were inherited")
            if not (unlike or change or result.weights_from):
                valid.append(result)
    few = max(1, settings.population // 2)
    if not valid:
        best = list(genes.values())[:few]
        notify(
            f"Initial   no result of {folder.shown} holds here: {reason or 'it has no usable one'}."
            + (f" Its best {len(best)} configs are trained again." if best else "")
        )
        return list(map(Start, best))
    # The best should be able to predict, so those whose weights are gone are trained again.
    lost = [r.name for r in valid[:few] if not folder.model(r.name).has_model(r)]
    valid = [result for result in valid if result.name not in lost]
    notify(
        f"Initial   {len(valid)} of the {len(results)} results of {folder.shown} are reused"
        + (f", and {len(lost)} whose weights are gone are trained again" if lost else "")
    )
    kept = {result.name for result in survivors(settings, valid, folder.last_members(), results)}
    return [Start(genes[name]) for name in lost] + [
        Start(genes[r.name], str(folder.model(r.name).path), r.score, with_weights=r.name in kept)
        for r in valid
    ]
