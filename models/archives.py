"""The files in a folder, or in a zip or tar archive. Nothing is unpacked to the disk."""

import itertools
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from evolve.errors import InputError

# What is wanted of an archive is held in memory.
MAX_BYTES = 8e9
# A look at so many names tells what kind of data it is.
GLANCE = 1000
# Spreadsheets and other documents are zips too, under other names.
SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, RuntimeError)
Wanted = Callable[[PurePosixPath], bool]


class File(NamedTuple):
    """`name` is relative to the folder or the archive, and `content` is a path or bytes."""

    name: PurePosixPath
    content: Path | bytes


def _is_hidden(name: PurePosixPath) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in name.parts)


def _entries(path: Path) -> Iterator[tuple[str, int, Any]]:
    """Each file's name, its size and a way to read it."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, archive.open(entry)
    else:
        with tarfile.open(path) as tar:
            yield from (
                (entry.name, entry.size, tar.extractfile(entry)) for entry in tar if entry.isfile()
            )


def _walk(path: Path, wanted: Wanted) -> Iterator[File]:
    if path.is_dir():
        for folder, folders, names in os.walk(path, followlinks=True):
            folders[:] = sorted(name for name in folders if not _is_hidden(PurePosixPath(name)))
            inside = PurePosixPath(Path(folder).relative_to(path).as_posix())
            found = (File(inside / name, Path(folder, name)) for name in names)
            yield from (file for file in found if not _is_hidden(file.name))
        return
    total = 0
    for spelled, size, file in _entries(path):
        if _is_hidden(name := PurePosixPath(spelled.replace("\\", "/"))):
            continue
        if (total := total + size * wanted(name)) > MAX_BYTES:
            raise InputError(f"{path} holds over {MAX_BYTES / 1e9:g} GB of data. Unpack it.")
        yield File(name, file.read() if wanted(name) else b"")


def files_in(path: Path, wanted: Wanted, other_forms: str = "") -> list[File]:
    """All but the hidden ones, in the order of their names. Only the `wanted` can be read."""
    try:
        return sorted(_walk(path, wanted), key=lambda file: file.name.parts)
    except _DAMAGE:
        raise InputError(
            f"{path} is not a folder{other_forms} or a whole zip or tar archive without a "
            "password. Check the path."
        ) from None


def first_names(path: Path) -> list[PurePosixPath]:
    """Quick, however large it is. Anything but a folder or an archive has none."""
    if not path.is_dir() and not path.name.lower().endswith(SUFFIXES):
        return []
    try:
        return [file.name for file in itertools.islice(_walk(path, lambda _: False), GLANCE)]
    except (*_DAMAGE, OSError):
        return []
