"""The functions that start or change a run.

`settings` are the fields of `Settings`. `progress` is a stream, True for standard error, or False.
`report` says whether the run ends by writing its report. With `accept_edits`, a run goes on
although the code of its objective has changed.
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

from .config import Config, read_config
from .cross_validation import save_winner, verdict, with_folds
from .errors import InputError, in_file, silent
from .finishing import save_report, save_test_outcome
from .functions import Function, refuse_search_on_import, spec_of
from .plugins import Data
from .run import Run
from .schedules import lineage, replaying
from .schema import one_of
from .session import Session
from .settings import DEFAULT_GENERATIONS, Settings, names_in
from .starting import checking, fitting, manifests
from .starting.continuing import adjusted
from .store import RunFolder
from .watching.displays import in_notebook
from .watching.progress import Progress
from .watching.summary import guess_lines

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


def _start(
    session: Session,
    config: Config,
    settings: Settings,
    given: Mapping[str, Any],
    data: Data | None,
) -> Run:
    manifest = manifests.new_manifest(config, settings, given, data, session.objective)
    if data:
        metric = f"Metric    {manifest.settings.metric}, to {manifest.settings.direction}"
        data = replace(data, summary=[*data.summary, metric, *guess_lines(manifest)])
    return session.start(manifest, data, config.source)


def _take_functions(session: Session, config: Config, settings: dict[str, Any]) -> Config:
    """Those passed in Python go to the session, and leave their names in `settings`."""
    if callable(objective := settings.get("function")):
        session.objective, settings["function"] = objective, _label(objective)
        with suppress(TypeError, OSError):  # its neighbours must be importable on resume
            config = replace(config, folder=Path(inspect.getfile(objective)).resolve().parent)
    if callable(predict := settings.get("predict")):
        session.predict, settings["predict"] = predict, spec_of(predict)
    _take_constraint(session, settings)
    return config


def _run(session: Session, config: Config, given: dict[str, Any]) -> Run:
    settings = checking.settings_of(config, given)
    checking.check_config(config, settings)
    return _start(session, config, settings, given, checking.read_data(config, settings))


def run_config(
    config: Mapping[str, Any] | PathLike,
    *,
    assignments: Iterable[str] = (),
    accept_edits: bool = False,
    progress: TextIO | bool = True,
    report: bool = True,
    **settings: Any,
) -> Run:
    """Run a config, given as a mapping, a path or a bundled name, that names its own objective.

    `assignments` like "layers.0.units=64" change it first.
    """
    session = _session(progress, accept_edits=accept_edits, writes_report=report)
    loaded = _take_functions(session, read_config(config, assignments), settings)
    return _run(session, loaded, settings)


def paramsearch(
    config: Mapping[str, Any] | PathLike,
    *,
    folds: int | str | None = None,
    search_type: str = "grid",
    assignments: Iterable[str] = (),
    accept_edits: bool = False,
    progress: TextIO | bool = True,
    report: bool = True,
    **settings: Any,
) -> Run:
    """Try every combination of a config's choices, and save the best as NAME_cvbest.json.

    `folds`, a number or "loo", cross-validates each. `search_type` may also be random or genetic.
    """
    session, original = (
        _session(progress, accept_edits=accept_edits, writes_report=report),
        read_config(config, assignments),
    )
    loaded = _take_functions(session, original, settings)
    settings["strategy"] = one_of("grid", "random", "genetic")("--search_type", search_type)
    if folds is not None:
        loaded = with_folds(loaded, checking.settings_of(loaded, settings), folds)
    run = _run(session, loaded, settings)
    path = save_winner(run, original, is_file=not isinstance(config, Mapping))
    session.progress.say("\n".join(verdict(run, path)))
    return run


def fit(
    data: Any,
    target: Any = None,
    *,
    data_options: Mapping[str, Any] | None = None,
    test: Any = None,
    valid: Any = None,
    assignments: Iterable[str] = (),
    progress: TextIO | bool = True,
    report: bool = True,
    **settings: Any,
) -> Run:
    """Evolve models for a table, images or graphs, with the bundled config that suits them.

    A table is a path or a DataFrame, and `target` is its column to predict, or the values
    themselves. `test` is more such data, or a share of the rows. `data_options` are further keys
    of a config's `data` section, such as `task` or `drop`.
    """
    session = _session(progress, writes_report=report)
    _take_constraint(session, settings)
    name = str(data) if isinstance(data, str | os.PathLike) else "fit"
    data, target = fitting.with_target(data, target)
    valid, test = (fitting.as_one_table(part, target) for part in (valid, test))
    section = {"train": data, "target": target, "valid": valid, "test": test}
    config, chosen, read = fitting.prepare(
        section | dict(data_options or {}), list(assignments), settings
    )
    if all(getattr(chosen, limit) is None for limit in names_in("limits")):
        chosen = replace(chosen, generations=DEFAULT_GENERATIONS, time=FIT_SECONDS)
    checking.check_config(config, chosen)
    return _start(session, replace(config, source=name), chosen, settings, read)


def resume(
    run: PathLike,
    *,
    retry_failed: bool = False,
    accept_edits: bool = False,
    progress: TextIO | bool = True,
    report: bool = True,
    **settings: Any,
) -> Run:
    """Go on with a run, with other limits or slots if given. Limits count the whole run."""
    session = _session(
        progress, retry_failed=retry_failed, accept_edits=accept_edits, writes_report=report
    )
    folder = RunFolder(Path(run))
    manifest = folder.read_manifest()
    ended_by = folder.read_state(silent).ended_by
    saved = manifest.settings
    saved = saved if settings.get("gpus") is not None else session.without_absent_gpus(saved)
    manifest = replace(manifest, settings=adjusted(saved, settings, ended_by))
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
    given = checking.clean_overrides(settings)
    for name in given.keys() - {"seed", "out", *names_in("slots")}:
        raise InputError(f"A replay takes a seed, slots and out, but not {name}.")
    manifest = old.store.read_manifest()
    saved = manifest.settings if "gpus" in given else session.without_absent_gpus(manifest.settings)
    manifest = replace(manifest, settings=replace(saved, **given))
    manifest = replaying(manifest, lineage(old.records[old.best.name], old.records))
    with in_file(old.store.shown):
        manifest.settings.check()
    return session.replay(old.store, manifest)


def select_ensemble(
    run: PathLike, *, ensemble: str | None = None, ensemble_size: int | None = None
) -> Run:
    """Select the ensemble again, with other options if given. The run keeps them."""
    folder = RunFolder(Path(run))
    folder.read_manifest()  # so that the lock is never written into some other folder
    with folder.locked():
        manifest = folder.read_manifest()
        overrides = {"ensemble": ensemble, "ensemble_size": ensemble_size}
        settings = adjusted(manifest.settings, overrides, None)
        selected = Run(folder).select(settings)
        if selected is None and settings.ensemble != "off":
            raise InputError(
                f"No individual of {folder.shown} has saved predictions, so there is no ensemble. "
                "Call trial.save_predictions in the objective."
            )
        folder.write_manifest(replace(manifest, settings=settings))
        folder.write_ensemble(selected)
        updated = Run(folder)
        save_test_outcome(updated)
        save_report(updated, logging.getLogger("evolve").warning)
        return updated
