"""One `population_i/model_j` folder."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..records import Individual, Result
from .files import DamagedFile, read_json, sync, to_json, write_json

PREDICTIONS = "predictions.npz"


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
        (self.path / "config.json").write_text(to_json(config))

    def repeat(self, number: int) -> "ModelFolder":
        """The folder of a further training of this individual."""
        return ModelFolder(self.path / f"repeat_{number}")

    def drop_model(self) -> None:
        self.predictions.unlink(missing_ok=True)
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
        if weight_bytes(result) and not with_weights:
            self.prune()
        result = replace(result, files=self.seal())
        self.write_result(result)
        return result

    def write_curves(self, points: list[dict[str, float]]) -> None:
        (self.path / "curves.json").write_text(to_json(points))

    def seal(self) -> dict[str, int]:
        """Put on disk what predicting needs, before a result vouches for it; return the sizes."""
        saved = [self.predictions] if self.predictions.exists() else []
        saved += sorted(path for path in self.weights.rglob("*") if path.exists())
        for path in [*saved, self.weights] if saved and self.weights.exists() else saved:
            sync(path)
        files = (path for path in saved if path.is_file())
        return {path.relative_to(self.path).as_posix(): path.stat().st_size for path in files}

    def write_result(self, result: Result) -> None:
        self.path.mkdir(exist_ok=True)
        if result.error:
            with self.err.open("a", encoding="utf-8", errors="replace") as log:
                log.write(f"evolve: {result.status}: {result.error}\n")
        write_json(self._result, result)

    def write_elite(self, elite: Individual, config: dict[str, Any], score: float | None) -> None:
        record = {**vars(elite), "status": "ok", "score": score, "trained_in": elite.trained_in}
        if not self._result.exists() or self._result.read_bytes() != to_json(record).encode():
            self.path.mkdir(exist_ok=True)
            (self.path / "config.json").write_text(to_json(config))
            write_json(self._result, record, durable=False)  # a resume would write it again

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

    def prune(self) -> None:
        self._pruned.write_text("The weights were not kept, to save room.\n")
        sync(self.path)
        shutil.rmtree(self.weights, ignore_errors=True)


def has_predictions(result: Result) -> bool:
    return PREDICTIONS in result.files


def weight_bytes(result: Result) -> int:
    return sum(size for name, size in result.files.items() if name != PREDICTIONS)
