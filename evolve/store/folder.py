"""The run folder. Its JSON files are the record; `results.csv` is derived from them."""

import itertools
import json
import os
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..ensemble import Ensemble, Member
from ..errors import InputError
from ..records import Individual, Population, Result, Start
from ..settings import Settings
from .files import (
    PARTIAL,
    Arrays,
    DamagedFile,
    read_arrays,
    read_json,
    replacing,
    sync,
    write_arrays,
    write_csv,
    write_json,
)
from .formats import FORMAT, upgraded
from .model_folder import ModelFolder

LOCK = ".evolve.lock"
# What a start that was killed before it wrote run.json can have left, beside the lock.
_START_FILES = {"run.json", "data.npz", "test.npz", "objective.pkl", "constraint.pkl"}
Notify = Callable[[str], None]


@dataclass(frozen=True)
class Manifest:
    """run.json.

    `facts` is what a built-in model found in the files named in `sources`, or else the values
    that a Python objective carries; `code` has fingerprints of the objective's code. `defaulted`
    names the search settings that the user did not give.
    """

    config: dict[str, Any]
    settings: Settings
    facts: dict[str, Any]
    data_fingerprint: str | None
    sources: dict[str, str]
    has_test_rows: bool
    launch_folder: str
    config_folder: str
    versions: dict[str, str]
    code: dict[str, str]
    defaulted: list[str]
    starts: list[Start] = field(default_factory=list)

    @property
    def folders(self) -> list[Path]:
        """Where the user's code is looked for. Jobs run in the last."""
        known = [Path(self.config_folder), Path(self.launch_folder)]
        return [folder if folder.is_dir() else Path.cwd() for folder in known]


@dataclass(frozen=True)
class State:
    """How the run last stopped. `ended_by` is a limit, `exhausted`, `failures` or `signal`."""

    seconds: float = 0.0
    ended_by: str | None = None


def _saved_settings(settings: Settings) -> dict[str, Any]:
    # JSON has no infinity, and `out` would be wrong once the folder is moved.
    entries = ((name, value) for name, value in vars(settings).items() if name != "out")
    return {name: "none" if value == float("inf") else value for name, value in entries}


def _loaded_settings(saved: dict[str, Any]) -> Settings:
    endless = [name for name in ("time", "timeout", "keep_disk") if saved[name] == "none"]
    return Settings(**{**saved, **dict.fromkeys(endless, float("inf"))})


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.shown = str(path)
        self.path = Path(path).expanduser().absolute()

    @classmethod
    def new(cls, name: str) -> "RunFolder":
        """A folder under runs/ that no other run has, even one started in the same second."""
        stem = f"runs/{name}-{time.strftime('%Y%m%d-%H%M%S')}"
        for attempt in itertools.count(1):
            folder = cls(stem if attempt == 1 else f"{stem}-{attempt}")
            folder.path.parent.mkdir(exist_ok=True)
            try:
                folder.path.mkdir()
            except FileExistsError:
                continue
            break
        return folder

    def command(self, name: str) -> str:
        return f"evolve {name} {shlex.quote(self.shown)}"

    @property
    def holds_run(self) -> bool:
        return (self.path / "run.json").exists()

    def check_usable(self) -> None:
        """Refuse a folder with someone else's files in it."""
        if self.holds_run or not self.path.exists():
            return
        if self.path.is_dir():
            names = {entry.name.removesuffix(PARTIAL) for entry in self.path.iterdir()}
            if not names or (LOCK in names and names - {LOCK} <= _START_FILES):
                return
        raise InputError(
            f"{self.shown} holds other files and no run.json. Give a new or empty folder as --out."
        )

    @contextmanager
    def locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / LOCK).acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another evolve process is using {self.shown}. Wait for it, or give another --out."
            ) from None
        with held:
            yield

    def model(self, name: str) -> ModelFolder:
        return ModelFolder(self.path / name)

    def write_manifest(self, manifest: Manifest) -> None:
        content = {**vars(manifest), "settings": _saved_settings(manifest.settings)}
        write_json(
            self.path / "run.json", {"format": FORMAT, **content, "written_in": str(self.path)}
        )

    def read_manifest(self) -> Manifest:
        if not self.holds_run:
            raise InputError(f"{self.shown} has no run.json. Give the folder that a run wrote.")
        content: dict[str, Any] = read_json(self.path / "run.json", dict)
        if content.get("format", FORMAT) not in range(1, FORMAT + 1):
            raise InputError(
                f"{self.shown} has format {content['format']}, but this release reads formats up "
                f"to {FORMAT}. Upgrade evolve."
            )

        def build(
            format: int, settings: Any, starts: Any, written_in: str, **rest: Any
        ) -> Manifest:
            starts = [Start(**start) for start in starts]
            manifest = Manifest(settings=_loaded_settings(settings), starts=starts, **rest)
            return self._relocated(manifest, written_in)

        return read_json(self.path / "run.json", lambda **saved: build(**upgraded(saved)))

    def _relocated(self, manifest: Manifest, written_in: str) -> Manifest:
        """A run that was copied along with its code uses the copy."""
        code = (manifest.settings.function or "").rpartition(":")[0]
        config_folder, launch_folder = (
            Path(os.path.normpath(self.path / os.path.relpath(folder, written_in)))
            for folder in (manifest.config_folder, manifest.launch_folder)
        )
        if Path(code).is_absolute() or not any(
            (f / code).is_file() for f in (config_folder, launch_folder)
        ):
            return manifest
        return replace(manifest, config_folder=str(config_folder), launch_folder=str(launch_folder))

    def write_data(self, training: Arrays, test: Arrays | None) -> None:
        write_arrays(self.path / "data.npz", training)
        if test:
            write_arrays(self.path / "test.npz", test)
        else:
            (self.path / "test.npz").unlink(missing_ok=True)
            (self.path / "test_scores.json").unlink(missing_ok=True)

    def read_data(self) -> Arrays:
        return self._read_rows("data.npz")

    def read_test_data(self) -> Arrays:
        return self._read_rows("test.npz")

    def _read_rows(self, name: str) -> Arrays:
        try:
            return read_arrays(self.path / name)
        except DamagedFile as damage:
            raise InputError(
                f"{damage} Repeat the run's first command to write it again."
            ) from None

    def write_pickled(self, role: str, pickled: bytes) -> None:
        """`role` is objective or constraint."""
        with replacing(self.path / f"{role}.pkl", binary=True) as file:
            file.write(pickled)

    def read_pickled(self, role: str) -> bytes | None:
        path = self.path / f"{role}.pkl"
        return path.read_bytes() if path.exists() else None

    def _population_file(self, generation: int) -> Path:
        return self.path / f"population_{generation}" / "population.json"

    def write_population(self, generation: int, population: Population) -> None:
        path = self._population_file(generation)
        path.parent.mkdir(exist_ok=True)
        write_json(path, population)
        sync(self.path)

    def read_population(self, generation: int, notify: Notify) -> Population | None:
        return self._read_if_whole(
            self._population_file(generation),
            lambda members, ensemble: Population([Individual(**m) for m in members], ensemble),
            notify,
        )

    def has_population(self, generation: int) -> bool:
        return self._population_file(generation).parent.exists()

    def last_members(self) -> list[str]:
        """The ensemble that the newest population was bred with."""
        count = next(g for g in itertools.count() if not self.has_population(g))
        for generation in reversed(range(count)):
            if population := self.read_population(generation, lambda _: None):
                return population.ensemble
        return []

    def read_results(self, notify: Notify, verify: bool = False) -> dict[str, Result]:
        """The intact results by name, in order. `notify` hears of each damaged one."""
        results = []
        for path in self.path.glob("population_*/model_*/"):
            folder = ModelFolder(path)
            try:
                if result := folder.read_result():
                    if verify:
                        folder.verify(result)
                    results.append(result)
            except DamagedFile as damage:
                notify(f"{damage} Resuming makes it again.")
        results.sort(key=lambda result: (result.population, result.model))
        return {result.name: result for result in results}

    def write_state(self, state: State) -> None:
        write_json(self.path / "state.json", state)

    def read_state(self, notify: Notify) -> State:
        return self._read_if_whole(self.path / "state.json", State, notify) or State()

    def write_ensemble(self, ensemble: Ensemble | None) -> None:
        if ensemble:
            write_json(self.path / "ensemble.json", ensemble)
        else:
            (self.path / "ensemble.json").unlink(missing_ok=True)

    def read_ensemble(self) -> Ensemble | None:
        path = self.path / "ensemble.json"
        if not path.exists():
            return None
        return read_json(
            path, lambda members, **rest: Ensemble([Member(**m) for m in members], **rest)
        )

    def write_best_config(self, config: dict[str, Any]) -> None:
        write_json(self.path / "best_config.json", config)

    def write_test_scores(self, scores: dict[str, dict[str, float]]) -> None:
        write_json(self.path / "test_scores.json", scores)

    def write_table(self, columns: list[str], rows: list[dict[str, Any]]) -> None:
        def cell(value: Any) -> Any:
            return json.dumps(value) if isinstance(value, list | dict) else value

        with replacing(self.path / "results.csv") as file:
            write_csv(file, columns, ([cell(row.get(name)) for name in columns] for row in rows))

    @staticmethod
    def _read_if_whole(path: Path, build: Callable[..., Any], notify: Notify) -> Any:
        try:
            return read_json(path, build) if path.exists() else None
        except DamagedFile as damage:
            notify(f"{damage} A resumed run writes it again.")
            return None
