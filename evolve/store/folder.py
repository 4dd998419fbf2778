"""The run folder. Its JSON files are the record; `results.csv` is derived from them."""

import itertools
import json
import logging
import os
import shlex
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..ensemble import Ensemble, Member
from ..errors import InputError, Notify, silent
from ..records import MODEL, POPULATION, Result, Start
from ..settings import Settings
from .files import (
    PARTIAL,
    Arrays,
    DamagedFile,
    config_json,
    read_arrays,
    read_if_whole,
    read_json,
    record_json,
    replacing,
    write_arrays,
    write_csv,
    write_json,
)
from .formats import FORMAT, upgraded
from .model_folder import ModelFolder
from .population_folder import PopulationFolder
from .tested import Tested

RUNS = "runs"
LOCK = ".evolve.lock"
SHARING_PROBE = ".evolve.probe-"
PROBE_BYTES = 1 << 18
_QUANTITIES = ("time", "timeout", "memory", "keep_disk")
# What a start that was killed before it wrote run.json can have left, beside the lock.
_START_FILES = {"run.json", "data.npz", "test.npz", "objective.pkl", "constraint.pkl"}
# All results hang on run.json, so there is a second copy.
MANIFEST, SPARE_MANIFEST = "run.json", ".run.json.copy"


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
    """`ended_by` is a limit, `exhausted`, `failures`, `signal` or `error`; None if it was killed.

    `slot_seconds` is the running time of all slots together. `live` is the last sign of life.
    """

    seconds: float = 0.0
    ended_by: str | None = None
    slot_seconds: float = 0.0
    live: dict[str, Any] | None = None

    @property
    def has_finished(self) -> bool:
        return self.ended_by not in (None, "signal", "error", "failures")


def _saved_settings(settings: Settings) -> dict[str, Any]:
    # JSON has no infinity, and `out` would be wrong once the folder is moved.
    entries = ((name, value) for name, value in vars(settings).items() if name != "out")
    return {name: "none" if value == float("inf") else value for name, value in entries}


def _loaded_settings(saved: dict[str, Any]) -> Settings:
    endless = [name for name in _QUANTITIES if saved.get(name) == "none"]
    return Settings(**{**saved, **dict.fromkeys(endless, float("inf"))})


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.shown = str(path)
        self.path = Path(path).expanduser().absolute()

    @classmethod
    def new(cls, name: str) -> "RunFolder":
        """A folder under runs/ that no other run has, even one started in the same second."""
        stem = f"{RUNS}/{name}-{time.strftime('%Y%m%d-%H%M%S')}"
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
        return any((self.path / name).exists() for name in (MANIFEST, SPARE_MANIFEST))

    def earlier_manifest(self) -> Manifest | None:
        """None if no run has begun here."""
        return self.read_manifest() if self.holds_run else None

    def check_usable(self) -> None:
        """Refuse a folder with someone else's files in it."""
        if self.holds_run or not self.path.exists():
            return
        if self.path.is_dir():
            entries = (e for e in self.path.iterdir() if not e.name.startswith(SHARING_PROBE))
            names = {entry.name.removesuffix(PARTIAL) for entry in entries}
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
        for name in (MANIFEST, SPARE_MANIFEST):
            write_json(
                self.path / name, {"format": FORMAT, **content, "written_in": str(self.path)}
            )

    def read_manifest(self) -> Manifest:
        if not self.holds_run:
            raise InputError(f"{self.shown} has no run.json. Give the folder that a run wrote.")
        try:
            return self._read_manifest(self.path / MANIFEST)
        except DamagedFile as damage:
            if not (self.path / SPARE_MANIFEST).exists():
                raise
            logging.getLogger("evolve").warning(f"{damage} Reading its copy instead.")
            return self._read_manifest(self.path / SPARE_MANIFEST)

    def _read_manifest(self, path: Path) -> Manifest:
        content: dict[str, Any] = read_json(path, dict)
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

        return read_json(path, lambda **saved: build(**upgraded(saved)))

    def _relocated(self, manifest: Manifest, written_in: str) -> Manifest:
        """A run that was copied along with its code uses the copy."""
        scripts = [name for name in manifest.settings.scripts if not Path(name).is_absolute()]
        config_folder, launch_folder = (
            Path(os.path.normpath(self.path / os.path.relpath(folder, written_in)))
            for folder in (manifest.config_folder, manifest.launch_folder)
        )
        if not any(
            (f / name).is_file() for f in (config_folder, launch_folder) for name in scripts
        ):
            return manifest
        return replace(manifest, config_folder=str(config_folder), launch_folder=str(launch_folder))

    def write_data(self, training: Arrays, test: Arrays | None) -> None:
        write_arrays(self.path / "data.npz", training)
        (self.path / "tested.npz").unlink(missing_ok=True)  # the test rows may be others now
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

    def write_pickled(self, role: str, pickled: bytes | None) -> None:
        """`role` is objective or constraint. With None, an earlier one must not be resumed."""
        path = self.path / f"{role}.pkl"
        if pickled is None:
            path.unlink(missing_ok=True)
            return
        with replacing(path, binary=True) as file:
            file.write(pickled)

    def read_pickled(self, role: str) -> bytes | None:
        path = self.path / f"{role}.pkl"
        return path.read_bytes() if path.exists() else None

    def check_room(self) -> None:
        """Raise OSError if the disk or the quota is full."""
        with tempfile.TemporaryFile(dir=self.path) as probe:
            probe.write(os.urandom(PROBE_BYTES))
            probe.flush()

    def new_probe(self) -> Path:
        """An empty file in the folder, or where it will be made, for another machine to find."""
        place = next(path for path in (self.path, *self.path.parents) if path.is_dir())
        (probe := place / f"{SHARING_PROBE}{os.urandom(8).hex()}").touch()
        return probe

    def population(self, generation: int) -> PopulationFolder:
        return PopulationFolder(self.path / f"{POPULATION}{generation}")

    def populations(self) -> dict[int, PopulationFolder]:
        return PopulationFolder.all_in(self.path)

    def last_members(self) -> list[str]:
        """The ensemble that the newest population was bred with."""
        newest_first = (f.read(silent) for f in reversed(self.populations().values()))
        return next((population.ensemble for population in newest_first if population), [])

    def read_results(self, notify: Notify, verify: bool = False) -> dict[str, Result]:
        """The intact results by name, in order. `notify` hears of each damaged one."""
        results = []
        for path in self.path.glob(f"{POPULATION}*/{MODEL}*/"):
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
        return read_if_whole(self.path / "state.json", State, notify) or State()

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
        write_json(self.path / "best_config.json", config, config_json)

    def write_schedule(self, stages: Sequence[object]) -> None:
        write_json(self.path / "schedule.json", {"stages": stages}, record_json)

    @property
    def best_model(self) -> Path:
        """The DeepPavlov config that loads the best individual's own files."""
        return self.path / "best_model.json"

    def write_best_model(self, config: dict[str, Any]) -> None:
        write_json(self.best_model, config, config_json)

    def write_tested(self, tested: Tested) -> None:
        write_json(self.path / "test_scores.json", tested.scores)
        write_arrays(self.path / "tested.npz", tested.arrays())

    def read_tested(self) -> Tested | None:
        try:
            return Tested.of(**read_arrays(self.path / "tested.npz"))
        except DamagedFile:
            return None

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    def write_table(self, columns: list[str], rows: Iterable[dict[str, Any]]) -> None:
        def cell(value: Any) -> Any:
            return json.dumps(value) if isinstance(value, list | dict) else value

        with replacing(self.path / "results.csv") as file:
            write_csv(file, columns, ([cell(row.get(name)) for name in columns] for row in rows))
