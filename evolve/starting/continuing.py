"""Whether a run may go on under another config or other settings, and under which."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ..errors import InputError, Notify, in_file, silent
from ..schema import join
from ..settings import ADJUSTABLE, Settings, flag, names_in
from ..store import Manifest, RunFolder
from . import code_prints
from .checking import clean_overrides

# Facts that do not bear on training.
_ASIDES = ("guess", "layout")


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
    has_scores = any(not result.has_failed for result in folder.read_results(silent).values())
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
