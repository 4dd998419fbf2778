"""Whether a run may go on under another config or other settings, and under which."""

import platform
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ..errors import InputError, Notify, in_file, silent
from ..schema import join
from ..settings import ADJUSTABLE, Settings, flag, names_in
from ..store import Manifest, RunFolder
from .bound_values import SHAPE_ONLY
from .checking import clean_overrides
from .code_prints import MIXED, first_edit
from .file_prints import CodePrints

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


def _has_scores(folder: RunFolder) -> bool:
    return any(not result.has_failed for result in folder.read_results(silent).values())


def checked_code(folder: RunFolder, old: Manifest, code: CodePrints, accept: bool) -> CodePrints:
    """The prints to go on with. Scores from two versions of the code mix only if the user says."""
    # Another Python spells the same code in another way.
    is_comparable = old.versions["python"].split(".")[:2] == [*platform.python_version_tuple()[:2]]
    edit = first_edit(old.code, code) if is_comparable else None
    is_mixed = edit and _has_scores(folder)
    if is_mixed and not accept:
        raise InputError(
            f"{edit} since {folder.shown} was scored. If its scores still hold, go on with "
            "--accept-edits (in Python, accept_edits=True). If not, undo the change, or give "
            f"another --out. With --initial {folder.shown}, it begins with the best configs."
        )
    return code | {"something": MIXED} if is_mixed or MIXED in old.code.values() else code


def with_data_as_read(old: Manifest, new: Manifest) -> Manifest | None:
    """For a repeated command whose files an earlier release has read or split in another way."""
    is_same = old.sources == new.sources and old.config.get("data") == new.config.get("data")
    is_upgrade = old.versions["evolve-hpo"] != new.versions["evolve-hpo"]
    if not (new.sources and is_same and is_upgrade) or not _data_differs(old, new):
        return None
    kept = ("facts", "data_fingerprint", "has_test_rows")
    return replace(new, **{name: getattr(old, name) for name in kept})


def continued(folder: RunFolder, new: Manifest, accept_edits: bool, notify: Notify) -> Manifest:
    """The manifest for starting a run again in the folder that holds it."""
    old = folder.read_manifest()
    # A release with other defaults must not turn the same command into another run.
    kept = {name: getattr(old.settings, name) for name in old.defaulted if name in new.defaulted}
    kept["initial"] = old.settings.initial
    if new.settings.initial:
        notify("Initial   is not read, because this run has already begun")
    settings = replace(new.settings, **kept)
    versions = new.versions | {"evolve-hpo": old.versions["evolve-hpo"]}
    new = replace(new, settings=settings, starts=old.starts, versions=versions)
    if not (old.settings.model or settings.model or _has_scores(folder)):
        # No score could be mixed up, so a mistake in naming the objective can still be mended.
        mended = {name: getattr(settings, name) for name in names_in("objective")}
        old = replace(old, settings=replace(old.settings, **mended), facts=new.facts)
    _refuse_changes(folder.shown, old, new)
    # Genes keep their order even if the keys were moved around.
    moved = {"data": new.config["data"]} if new.data_fingerprint else {}
    code = checked_code(folder, old, new.code, accept_edits)
    return replace(new, config={**old.config, **moved}, code=code)


def _data_differs(old: Manifest, new: Manifest) -> bool:
    return old.data_fingerprint != new.data_fingerprint or any(
        new.facts.get(name) != fact for name, fact in old.facts.items() if name not in _ASIDES
    )


def _refuse_changes(where: str, old: Manifest, new: Manifest) -> None:
    def fixed(manifest: Manifest) -> dict[str, Any]:
        settings = {**vars(manifest.settings), "elites": manifest.settings.elite_count}
        # A built-in model's data is compared by content, wherever the file lies now.
        data = {"data": None} if manifest.data_fingerprint else {}
        kept = names_in("objective", "search")
        return {**manifest.config, **data, "evolve": {name: settings[name] for name in kept}}

    changes = list(map(str, differences("", fixed(old), fixed(new))))
    if not new.settings.model:
        carried = differences("objective", old.facts, new.facts)
        # Where only the shape was kept, the content cannot be compared.
        changes += (
            str(change)
            for change in carried
            if str(change.old).startswith(SHAPE_ONLY) <= str(change.new).startswith(SHAPE_ONLY)
        )
    elif _data_differs(old, new):
        change = "the data has changed" + (f" ({', '.join(new.sources)})" if new.sources else "")
        if new.sources and new.sources == old.sources:
            change = (
                "other options now read or split the same files in another way "
                "('evolve resume' goes on with the data as it was read)"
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
