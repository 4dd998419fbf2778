"""The functions that start or change a run. The command line calls these and nothing deeper.

`settings` are the fields of `Settings`. `progress` is a stream, True for standard error, or False.
"""

import inspect
import logging
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from . import manifests
from .config import plain, read_config
from .displays import in_notebook
from .errors import InputError, in_file
from .finishing import save_report, save_test_outcome
from .functions import Function, refuse_search_on_import, spec_of
from .progress import Progress
from .run import Run
from .schedules import lineage, replaying
from .session import Session
from .settings import DEFAULT_GENERATIONS, names_in
from .store import RunFolder

PathLike = str | os.PathLike[str]
FIT_SECONDS = 300


def _session(progress: TextIO | bool, **options: Any) -> Session:
    refuse_search_on_import()
    if isinstance(progress, bool):
        stream = sys.stdout if in_notebook() else sys.stderr  # a notebook shows errors in red
        return Session(Progress(stream if progress else None), **options)
    return Session(Progress(progress), **options)


def _label(function: Function) -> str:
    return f"<{getattr(function, '__qualname__', type(function).__name__)}>"


def _take_constraint(session: Session, settings: dict[str, Any]) -> None:
    if callable(constraint := settings.get("constraint")):
        session.constraint, settings["constraint"] = constraint, _label(constraint)


def search(
    objective: Function | str,
    config: Mapping[str, Any] | PathLike,
    *,
    progress: TextIO | bool = True,
    **settings: Any,
) -> Run:
    """Search `config` for the values at which `objective(config[, trial])` scores best."""
    return run_config(config, progress=progress, function=objective, **settings)


def run_config(
    config: Mapping[str, Any] | PathLike,
    *,
    assignments: Iterable[str] = (),
    progress: TextIO | bool = True,
    **settings: Any,
) -> Run:
    """Run a config, given as a mapping, a path or a bundled name, that names its own objective.

    `assignments` like "layers.0.units=64" change it first.
    """
    session = _session(progress)
    loaded = read_config(config, assignments)
    if callable(objective := settings.get("function")):
        session.objective, settings["function"] = objective, _label(objective)
        with suppress(TypeError, OSError):  # its neighbours must be importable on resume
            loaded = replace(loaded, folder=Path(inspect.getfile(objective)).resolve().parent)
    if callable(predict := settings.get("predict")):
        session.predict, settings["predict"] = predict, spec_of(predict)
    _take_constraint(session, settings)
    chosen = manifests.settings_of(loaded, settings)
    manifests.check_config(loaded, chosen)
    data = manifests.read_data(loaded, chosen)
    manifest = manifests.new_manifest(loaded, chosen, settings, data, session.objective)
    return session.start(manifest, data, loaded.source)


def fit(
    data: PathLike,
    target: str,
    *,
    data_options: Mapping[str, Any] | None = None,
    test: PathLike | None = None,
    valid: PathLike | None = None,
    assignments: Iterable[str] = (),
    progress: TextIO | bool = True,
    **settings: Any,
) -> Run:
    """Evolve networks that predict the column `target`, with the bundled config that suits it.

    `data_options` are further keys of a config's `data` section, such as `task` or `drop`.
    """
    session = _session(progress)
    if any(hasattr(table, "columns") for table in (data, valid, test)):
        raise InputError("fit takes the paths of tables. Save the DataFrame with to_csv first.")
    _take_constraint(session, settings)
    given = {"train": data, "target": target, "valid": valid, "test": test, **(data_options or {})}
    assignments = list(assignments)
    with in_file("fit"):
        section = plain({name: value for name, value in given.items() if value is not None})
        draft = read_config(
            {"evolve": {"model": "mlp"}, "data": section},
            (a for a in assignments if a.startswith("data.")),
        )
    table = manifests.read_data(
        replace(draft, source="fit"), manifests.settings_of(draft, settings)
    )
    assert table
    loaded = read_config(table.suited_config, assignments)
    loaded = replace(loaded, folder=Path.cwd(), body={**loaded.body, **draft.body})
    chosen = manifests.settings_of(loaded, settings)
    if all(getattr(chosen, name) is None for name in names_in("limits")):
        chosen = replace(chosen, generations=DEFAULT_GENERATIONS, time=FIT_SECONDS)
    manifests.check_config(loaded, chosen)
    manifest = manifests.new_manifest(loaded, chosen, settings, table)
    return session.start(manifest, table, str(data))


def resume(
    run: PathLike, *, retry_failed: bool = False, progress: TextIO | bool = True, **settings: Any
) -> Run:
    """Go on with a run, with other limits or slots if given. Limits count the whole run."""
    session = _session(progress, retry_failed=retry_failed)
    folder = RunFolder(Path(run))
    manifest = folder.read_manifest()
    ended_by = folder.read_state(lambda _: None).ended_by
    saved = manifest.settings
    saved = saved if settings.get("gpus") is not None else session.without_absent_gpus(saved)
    manifest = replace(manifest, settings=manifests.adjusted(saved, settings, ended_by))
    for name in manifests.changed_sources(manifest):
        session.progress.say(
            f"{name} has changed since the run began. It goes on with its own copy of the old data."
        )
    return session.resume(folder, manifest)


def replay(run: PathLike, *, progress: TextIO | bool = True, **settings: Any) -> Run:
    """Train one model from scratch along the schedule of a run's best individual.

    `settings` may give another `seed`, the slots and `out`.
    """
    session, old = _session(progress), Run(RunFolder(Path(run)))
    given = manifests.clean_overrides(settings)
    for name in given.keys() - {"seed", "out", *names_in("slots")}:
        raise InputError(f"A replay takes a seed, slots and out, but not {name}.")
    manifest = old.store.read_manifest()
    saved = manifest.settings if "gpus" in given else session.without_absent_gpus(manifest.settings)
    manifest = replace(manifest, settings=replace(saved, **given))
    line = lineage(old.records[old.best.name], old.records)
    return session.replay(old.store, replaying(manifest, line))


def select_ensemble(
    run: PathLike, *, ensemble: str | None = None, ensemble_size: int | None = None
) -> Run:
    """Select the ensemble again, with other options if given. The run keeps them."""
    folder = RunFolder(Path(run))
    folder.read_manifest()  # so that the lock is never written into some other folder
    with folder.locked():
        manifest = folder.read_manifest()
        overrides = {"ensemble": ensemble, "ensemble_size": ensemble_size}
        settings = manifests.adjusted(manifest.settings, overrides, None)
        folder.write_manifest(replace(manifest, settings=settings))
        selected = Run(folder).select()
        if selected is None and settings.ensemble != "off":
            raise InputError(
                f"No individual of {folder.shown} has saved predictions, so there is no ensemble. "
                "Call trial.save_predictions in the objective."
            )
        folder.write_ensemble(selected)
        updated = Run(folder)
        save_test_outcome(updated)
        save_report(updated, logging.getLogger("evolve").warning)
        return updated
