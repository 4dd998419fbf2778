"""`start_from_population`: a new run that begins with a population which another run saved."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..config import locate
from ..errors import ConfigError, Notify, bad_value, silent
from ..records import Individual, Population, Result, Start
from ..settings import SCORING, names_in
from ..space import Space
from ..space.genes import Values
from ..store import Manifest, ModelFolder, PopulationFolder, RunFolder
from ..store.files import DamagedFile
from ..strategies import Constraint

# A population keeps these settings, and a restart takes those that it is not given.
INHERITED = [
    name
    for name in ["repeats", "train_partition", *names_in("search")]
    if name not in ("initial", "constraint", "start_from_population", "path_to_population")
]
_UNDER_ANY_STRATEGY = ("repeats", "train_partition", "population", "seed")


class Prints:
    """A member's print is equal in two runs if training it would be the same in both."""

    def __init__(self, manifest: Manifest, space: Space) -> None:
        scoring = {name: getattr(manifest.settings, name) for name in SCORING}
        objective = [scoring, manifest.code, manifest.data_fingerprint, manifest.facts]
        self._objective, self._space = json.dumps(objective, sort_keys=True).encode(), space

    def of(self, genome: Values) -> str:
        return hashlib.sha256(self._objective + self._space.identity(genome)).hexdigest()[:16]


def _find(given: dict[str, Any], folders: Sequence[Path]) -> PopulationFolder:
    number = given.get("start_from_population")
    if not (name := given.get("path_to_population") or given.get("out")):
        raise ConfigError(
            f"start_from_population is {number}. Give that folder as --path_to_population."
        )
    path = locate("evolve.path_to_population", name, folders)
    if (folder := PopulationFolder(path)).model_folders() or folder.file.exists():
        return folder
    if not (inside := PopulationFolder.all_in(path)):
        problem = "which holds no model_0. Give a folder such as runs/mine/population_3."
        raise bad_value("evolve.path_to_population", name, problem)
    if number is not None and number not in inside:
        problem = (
            f"but {name} has the populations {min(inside)} to {max(inside)}. Give one of them."
        )
        raise bad_value("evolve.start_from_population", number, problem)
    return inside[max(inside) if number is None else number]


def is_asked_for(given: dict[str, Any]) -> bool:
    """As in DeepPavlov, population 0 with no path means from scratch."""
    return bool(given.get("start_from_population") or given.get("path_to_population"))


def completed(given: dict[str, Any], folders: Sequence[Path], out_is_own: bool) -> dict[str, Any]:
    """The settings that were `given`, with those of the saved population."""
    folder, number = _find(given, folders), given.get("start_from_population")
    population = folder.read(silent)
    saved_as = population.members[0].population if population else folder.number
    if number is not None and saved_as not in (None, number):
        problem = f"but {folder.path} is population {saved_as}. Give that number, or leave it out."
        raise bad_value("evolve.start_from_population", number, problem)
    number = number or saved_as or 0
    inherited: dict[str, Any] = {"population": max(2, len(folder.model_folders()))}
    if population:
        inherited = population.settings or {"population": len(population.members)}
    found = {"start_from_population": number, "path_to_population": str(folder.path)}
    out = given.get("out")
    if out and any(
        RunFolder(parent).holds_run and folder.path.is_relative_to(parent)
        for parent in Path(out).expanduser().resolve().parents
    ):
        raise bad_value("evolve.out", out, "which is inside the old run. Give a new folder.")
    # The run that saved it keeps its folder, and so its later populations.
    if out and (not out_is_own or folder.path.is_relative_to(Path(out).expanduser().resolve())):
        beside = Path(out) if Path(out).name not in ("", "..") else Path(out).resolve()
        found["out"] = f"{beside}-from-{number}"
    if given.get("strategy", inherited.get("strategy")) != inherited.get("strategy"):
        inherited = {name: inherited[name] for name in _UNDER_ANY_STRATEGY if name in inherited}
    return {name: inherited[name] for name in INHERITED if name in inherited} | given | found


def _training(
    folder: PopulationFolder, member: Individual, notify: Notify
) -> tuple[ModelFolder, Result | None]:
    """An elite's weights lie in an earlier population, if that was kept too."""
    model = folder.model(member.model)
    try:
        result = model.read_training()
        if member.is_elite:
            origin = folder.origin(member)
            if result and origin.read_result() == result:
                return origin, result
    except DamagedFile as damage:
        notify(f"{damage} It is trained again.")
        result = None
    return model, result


def starts(manifest: Manifest, allows: Constraint, notify: Notify) -> list[Start]:
    settings, space = manifest.settings, Space(manifest.config)
    folder = PopulationFolder(Path(settings.path_to_population or ""))
    population = folder.read(notify) or Population([], [])
    prints, found, fates = Prints(manifest, space), [], Counter[str]()
    for index in range(len(population.members)) or folder.model_folders():
        member = population.members[index] if population.members else None
        saved_print = population.prints[index] if population.prints else None
        genome, config = space.nearest(member.genes if member else {}), None
        if prints.of(genome) != saved_print and (config := folder.model(index).read_config()):
            genome = space.closest(config)
        if not (member or config) or not allows(space.config(genome)):
            fates["left out, as unreadable or against the constraint"] += 1
            continue
        source, result = _training(folder, member, notify) if member else (None, None)
        start = Start(space.named(genome))
        if not saved_print:
            fates["trained again, as the folder does not say how they were scored"] += 1
        elif prints.of(genome) != saved_print:
            fates["trained again, as the objective, the data or the config has changed"] += 1
        elif not source or not result or not result.is_reusable(settings.stops_early):
            fates["trained again, as they have no score"] += 1
        elif result.status == "ok" and not source.has_model(result):
            fates["trained again, as their weights are gone"] += 1
        else:
            fates["taken over with their results"] += 1
            start = Start(start.genes, str(source.path), result.score, with_weights=True)
        found.append(start)
    if not found:
        problem = "which has no usable member. Give another population."
        raise bad_value("evolve.path_to_population", str(folder.path), problem)
    notify(f"Restart   from {folder.path}")
    for fate, count in fates.items():
        notify(f"          {count} {fate}")
    return found
