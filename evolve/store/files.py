"""Writes that survive a power loss, and reads that name a damaged file."""

import csv
import json
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import is_dataclass
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..errors import EvolveError, Notify

Record = TypeVar("Record")
Arrays = dict[str, NDArray[Any]]
_compact = json.JSONEncoder(default=vars).encode
PARTIAL = ".partial"
TAIL_BYTES = 1 << 16
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# With indentation, a value ends its line, and text would end it with a quote.
_BARE_EXPONENT = re.compile(r"( -?\d)(?=e[-+]\d+,?$)", re.MULTILINE)
_FORMULA = re.compile(r"[=@\t\r].|[-+](?![\d.]+([eE][-+]?\d+)?$).", re.DOTALL)


class DamagedFile(EvolveError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path} is missing or damaged ({cause}).")


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path, binary: bool = False, durable: bool = True) -> Iterator[IO[Any]]:
    """A file that takes the place of `path` only once it is whole and, if `durable`, on disk."""
    partial = path.with_name(path.name + PARTIAL)
    try:
        text: dict[str, Any] = {} if binary else {"encoding": "utf-8", "errors": "backslashreplace"}
        with partial.open("wb" if binary else "w", **text) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
    if durable:
        sync(path.parent)


def to_json(content: Any) -> str:
    return json.dumps(content, indent=2, default=vars) + "\n"


def record_json(record: Any) -> str:
    """A line for each entry, and for each record in a list. It is five times quicker to write."""

    def spelled(value: Any) -> str:
        if isinstance(value, list) and value and is_dataclass(value[0]):
            return "[\n    " + ",\n    ".join(map(_compact, value)) + "\n  ]"
        return _compact(value)

    entries = (record if isinstance(record, dict) else vars(record)).items()
    return "{\n" + ",\n".join(f'  "{key}": {spelled(value)}' for key, value in entries) + "\n}\n"


def config_json(config: dict[str, Any]) -> str:
    """Scripts often read it with PyYAML, which takes 1e-05 for text but 1.0e-05 for a number."""
    return _BARE_EXPONENT.sub(r"\1.0", to_json(config))


def write_json(path: Path, content: Any, spell: Callable[[Any], str] = to_json) -> None:
    with replacing(path) as file:
        file.write(spell(content))


def read_json(path: Path, build: Callable[..., Record]) -> Record:
    """`build(**content)` of a file that holds one object."""
    try:
        return build(**json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError) as error:
        raise DamagedFile(path, getattr(error, "strerror", error)) from None
    except (TypeError, KeyError):
        raise DamagedFile(path, "it lacks the expected entries") from None


def read_if_whole(path: Path, build: Callable[..., Record], notify: Notify) -> Record | None:
    try:
        return read_json(path, build) if path.exists() else None
    except DamagedFile as damage:
        notify(f"{damage} A resumed run writes it again.")
        return None


def last_lines(log: Path) -> list[str]:
    """Those near the end that are not blank, without a terminal's colours."""
    if not log.exists():
        return []
    with log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
        text = _COLOUR.sub("", file.read(TAIL_BYTES).decode(errors="replace"))
    return [line for line in text.splitlines() if line.strip()]


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with replacing(path, binary=True) as file:
        np.savez(file, **arrays)


def read_arrays(path: Path) -> Arrays:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            return dict(archive)
    except (FileNotFoundError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise DamagedFile(path, getattr(error, "strerror", error)) from None


def as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_csv(file: IO[str], columns: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(as_text, columns))
    writer.writerows(map(as_text, row) for row in rows)
