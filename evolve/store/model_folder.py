"""One `population_i/model_j` folder."""

import json
import math
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import silent
from ..records import PREDICTIONS, Individual, Result
from .files import (
    DamagedFile,
    config_json,
    last_lines,
    read_if_whole,
    read_json,
    record_json,
    replacing,
    sync,
    to_json,
    write_json,
)

# All else in the folder is the objective's.
_OWN_FILES = {"config.json", "command.txt", "out.txt", "err.txt", "curves.json", "result.json"}


@dataclass(frozen=True)
class ModelFolder:
    path: Path

    @property
    def weights(self) -> Path:
        return self.path / "weights"

    @property
    def predictions(self) -> Path:
        return self.path / PREDICTIONS

    @property
    def config(self) -> Path:
        return self.path / "config.json"

    @property
    def out(self) -> Path:
        return self.path / "out.txt"

    @property
    def err(self) -> Path:
        return self.path / "err.txt"

    @property
    def _result(self) -> Path:
        return self.path / "result.json"

    @property
    def _pruned(self) -> Path:
        return self.path / "weights_pruned.txt"

    def start(self, config: dict[str, Any]) -> None:
        """Make the folder, without whatever an interrupted attempt left in it."""
        if self.path.exists():
            self._result.unlink(missing_ok=True)
            shutil.rmtree(self.path)
        self.weights.mkdir(parents=True)
        self.write_config(config)

    def write_config(self, config: dict[str, Any]) -> None:
        self.config.write_text(config_json(config))

    def read_config(self) -> dict[str, Any] | None:
        return read_if_whole(self.config, dict, silent)

    def write_command(self, line: str) -> None:
        (self.path / "command.txt").write_text(f"{line}\n", "utf-8", "surrogateescape")

    def repeat(self, number: int) -> "ModelFolder":
        """The folder of a further training of this individual."""
        return ModelFolder(self.path / f"repeat_{number}")

    def shadow(self, number: int) -> "ModelFolder":
        """A scratch folder for another member of this one's stack."""
        return ModelFolder(self.path / f"shadow_{number}")

    def drop_model(self, files: Iterable[str]) -> None:
        for path in (self.path / name for name in files):
            if path.parent.resolve().is_relative_to(self.path.resolve()):  # never through a link
                path.unlink(missing_ok=True)
        shutil.rmtree(self.weights, ignore_errors=True)

    def copy_from(
        self, source: "ModelFolder", result: Result, config: dict[str, Any], with_weights: bool
    ) -> Result:
        """Take over another run's training as `result`; return it with the files that came."""
        self.start(config)
        with_weights = with_weights and source.has_model(result)
        left = {"config.json", self._result.name, *([] if with_weights else [self.weights.name])}
        shutil.copytree(
            source.path,
            self.path,
            ignore=lambda folder, names: left.intersection(
                names if folder == str(source.path) else []
            ),
            dirs_exist_ok=True,
        )
        if result.weight_bytes and not with_weights:
            self.prune(result)
        result = replace(result, files=self._sealed([self.path / name for name in result.files]))
        self.write_result(result)
        return result

    def write_curves(self, points: list[dict[str, float]]) -> None:
        """JSON has no NaN, so a report that is not finite is null."""
        finite = [{k: v if math.isfinite(v) else None for k, v in each.items()} for each in points]
        (self.path / "curves.json").write_text(to_json(finite))

    def read_curves(self) -> list[dict[str, Any]]:
        """Nothing if the file is missing or damaged."""
        try:
            return json.loads((self.path / "curves.json").read_bytes())
        except (OSError, ValueError):
            return []

    def log_end(self, lines: int) -> str:
        return "\n".join(line[:300] for line in last_lines(self.err)[-lines:])

    def seal(self, beside_weights: bool) -> dict[str, int]:
        """Put on disk what predicting needs, before a result vouches for it; return the sizes."""
        saved = [self.predictions, *sorted(self.weights.rglob("*"))]
        if beside_weights:
            saved = sorted(set(self.path.rglob("*")) - {self.path / name for name in _OWN_FILES})
        return self._sealed(saved)

    def _sealed(self, paths: list[Path]) -> dict[str, int]:
        files = [path for path in paths if path.is_file()]
        for path in [*files, *{file.parent for file in files} - {self.path}]:
            sync(path)
        return {path.relative_to(self.path).as_posix(): path.stat().st_size for path in files}

    def write_result(self, result: Result) -> None:
        self.path.mkdir(exist_ok=True)
        if result.error:
            with self.err.open("a", encoding="utf-8", errors="replace") as log:
                log.write(f"evolve: {result.status}: {result.error}\n")
        write_json(self._result, result, record_json)

    def write_elite(self, elite: Individual, config: dict[str, Any], result: Result) -> None:
        carried = {"status": "ok", "score": result.score, "trained_in": elite.trained_in}
        record = record_json({**vars(elite), **carried, "result": result})
        if not self._result.exists() or self._result.read_bytes() != record.encode():
            self.path.mkdir(exist_ok=True)
            self.write_config(config)
            with replacing(self._result, durable=False) as file:  # a resume would write it again
                file.write(record)

    def read_training(self) -> Result | None:
        """Its result or, for a carried elite, the one that it carries."""

        def build(**record: Any) -> Result | None:
            carried = record.get("result") if "trained_in" in record else record
            return Result(**carried) if carried else None

        return read_json(self._result, build) if self._result.exists() else None

    def read_result(self) -> Result | None:
        """None for a carried elite, or an individual that has not finished."""
        if not self._result.exists():
            return None
        return read_json(self._result, lambda **r: None if "trained_in" in r else Result(**r))

    def verify(self, result: Result) -> None:
        """Raise DamagedFile unless the files that `result` lists are whole, or were pruned."""
        pruned = self.is_pruned
        for name, size in result.files.items():
            path = self.path / name
            if (name == PREDICTIONS or not pruned) and (
                not path.exists() or path.stat().st_size != size
            ):
                raise DamagedFile(path, f"it had {size:,} bytes")

    def has_model(self, result: Result) -> bool:
        """Whether all that the training saved is still there."""
        try:
            self.verify(result)
        except DamagedFile:
            return False
        return not self.is_pruned

    @property
    def is_pruned(self) -> bool:
        return self._pruned.exists()

    def prune(self, result: Result) -> None:
        self._pruned.write_text("The weights were not kept, to save room.\n")
        sync(self.path)
        self.drop_model(name for name in result.files if name != PREDICTIONS)


def has_predictions(result: Result) -> bool:
    return PREDICTIONS in result.files
