"""The user's code, packed for nodes that do not have it."""

import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...settings import PROGRAMS
from ...store.folder import MANIFEST

CONFIGS = {".yaml", ".yml", ".json", ".jsonnet", ".toml", ".cfg", ".ini", ".gin"}
# A run may be launched from a folder that holds anything, such as a home.
MOST_ENTRIES, MOST_BYTES, MOST_FILE_BYTES = 20_000, 100e6, 5e6
_LIBRARIES = {"site-packages", "dist-packages", "node_modules", "__pycache__"}
_ENVIRONMENT_OR_RUN = ("pyvenv.cfg", "conda-meta", MANIFEST)


class File(NamedTuple):
    content: bytes
    mode: int
    is_program: bool

    def is_at(self, path: Path) -> bool:
        """A config file need only exist there: the objective may have written to it since."""
        with suppress(OSError):
            return path.read_bytes() == self.content if self.is_program else path.is_file()
        return False


def _entries(folder: Path) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from map(Path, entries)


def _files(folders: Iterable[Path]) -> Iterator[Path]:
    """The shallow ones first, so that a large tree of data loses only what lies deep."""
    queue = deque(folders)
    seen, count = set(queue), 0
    while queue and count < MOST_ENTRIES:
        for path, _ in zip(_entries(queue.popleft()), range(MOST_ENTRIES // 4), strict=False):
            count += 1
            if path.name.startswith(".") or path.name in _LIBRARIES or path in seen:
                continue
            if os.path.isfile(path):  # noqa: PTH113 - it is False where Path's would raise
                yield path
            elif not any(os.path.lexists(path / mark) for mark in _ENVIRONMENT_OR_RUN):
                queue.append(path)


def _own_search_path() -> list[Path]:
    """Where this process imports from, besides its environment."""
    folders = (Path(entry).absolute() for entry in sys.path)
    return [
        folder
        for folder in dict.fromkeys(folders)
        if folder.is_dir()
        and not _LIBRARIES.intersection(folder.parts)
        and not any(map(folder.is_relative_to, (sys.prefix, sys.base_prefix)))
    ]


@dataclass(frozen=True)
class Parcel:
    """`folders` include the `search_path`. All paths are absolute, as the coordinator has them."""

    folders: list[Path]
    search_path: list[Path]
    files: dict[Path, File]

    @classmethod
    def of(cls, folders: Iterable[Path]) -> "Parcel":
        search_path, files, room = _own_search_path(), {}, MOST_BYTES
        folders = list(dict.fromkeys([*folders, *search_path]))
        for path in _files(folders):
            with suppress(OSError):
                suffix, facts = path.suffix.lower(), path.stat()
                is_program = suffix in PROGRAMS or bool(not suffix and facts.st_mode & 0o100)
                if (is_program or suffix in CONFIGS) and facts.st_size < min(MOST_FILE_BYTES, room):
                    files[path] = File(path.read_bytes(), facts.st_mode, is_program)
                    room -= facts.st_size
        return cls(folders, search_path, files)

    def unpack(self, root: Path) -> dict[Path, Path]:
        """Copy under `root` the folders whose code this machine lacks; say where paths went."""
        absent = [path for path, file in self.files.items() if not file.is_at(path)]
        absent += [folder for folder in self.folders if not folder.is_dir()]
        if not absent:
            return {}
        lacking = {folder for path in absent for folder in (path, *path.parents)}
        whole = set(self.folders) - lacking
        copies = self._copy(root).items()
        return {path: copy for path, copy in copies if whole.isdisjoint((path, *path.parents))}

    def _copy(self, root: Path) -> dict[Path, Path]:
        """All else that this machine has beside the originals is linked, so that data is found."""
        leaves = [*self.folders, *(path.parent for path in self.files)]
        folders = {folder for leaf in set(leaves) for folder in (leaf, *leaf.parents)}
        moved = {path: root / path.relative_to("/") for path in (*folders, *self.files)}
        for folder in folders:
            moved[folder].mkdir(parents=True, exist_ok=True)
            for path in _entries(folder):
                if path not in moved and path.name != "__pycache__":
                    (moved[folder] / path.name).symlink_to(path)
        for path, file in self.files.items():
            moved[path].write_bytes(file.content)
            moved[path].chmod(file.mode & 0o777)
        return moved
