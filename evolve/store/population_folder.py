"""One `population_i` folder, which can be read without the rest of its run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import Notify
from ..records import MODEL, POPULATION, Individual, Population
from .files import read_if_whole, record_json, sync, write_json
from .model_folder import ModelFolder


def _number(path: Path, prefix: str) -> int | None:
    digits = path.name.removeprefix(prefix)
    return int(digits) if path.name.startswith(prefix) and digits.isdecimal() else None


def _numbered(folder: Path, prefix: str) -> dict[int, Path]:
    numbers = ((_number(path, prefix), path) for path in folder.glob(f"{prefix}*/"))
    return dict(sorted((number, path) for number, path in numbers if number is not None))


@dataclass(frozen=True)
class PopulationFolder:
    path: Path

    @classmethod
    def all_in(cls, run: Path) -> dict[int, "PopulationFolder"]:
        return {number: cls(path) for number, path in _numbered(run, POPULATION).items()}

    @property
    def number(self) -> int | None:
        return _number(self.path, POPULATION)

    @property
    def file(self) -> Path:
        return self.path / "population.json"

    def model(self, index: int) -> ModelFolder:
        return ModelFolder(self.path / f"{MODEL}{index}")

    def origin(self, member: Individual) -> ModelFolder:
        """Where it was trained. For an elite, that is in an earlier population."""
        return ModelFolder(self.path.parent / member.trained_in)

    def model_folders(self) -> dict[int, ModelFolder]:
        return {index: ModelFolder(path) for index, path in _numbered(self.path, MODEL).items()}

    def write(self, population: Population) -> None:
        self.path.mkdir(exist_ok=True)
        write_json(self.file, population, record_json)
        sync(self.path.parent)

    def read(self, notify: Notify) -> Population | None:
        def build(members: list[dict[str, Any]], **rest: Any) -> Population:
            return Population([Individual(**member) for member in members], **rest)

        return read_if_whole(self.file, build, notify)
