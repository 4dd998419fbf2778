"""What a node must have before it may train: the run folder, the data and this release."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...config import walk
from ...settings import PROGRAMS
from ...store import Manifest
from .parcel import Parcel

_LIKE_A_PATH = re.compile(r"[^\n\0]*[/.][^\n\0]*")


def _texts(value: Any) -> Iterator[str]:
    return (item for item in walk(value) if isinstance(item, str))


def _existing(names: list[str], folders: list[Path]) -> list[Path]:
    paths = (
        Path(os.path.normpath(folder / name))
        for name in names
        if _LIKE_A_PATH.fullmatch(name)
        for folder in folders
    )
    return list(filter(os.path.exists, dict.fromkeys(paths)))


def packed(manifest: Manifest) -> tuple[Parcel, "Needs"]:
    """A built-in model is installed, and its data is in the run folder."""
    settings, folders = manifest.settings, manifest.folders
    if settings.model:
        return Parcel(folders, [], {}), Needs(version("evolve-hpo"), [])
    scripts = _existing([*settings.scripts, (settings.predict or "").rpartition(":")[0]], folders)
    parcel = Parcel.of([*folders, *(s.parent for s in scripts if s.suffix.lower() in PROGRAMS)])
    words = [word.rpartition("=")[2] for word in settings.command or []]
    named = _existing([*_texts(manifest.config), *words], folders[-1:])
    sent = {*parcel.folders, *parcel.files}
    return parcel, Needs(version("evolve-hpo"), [path for path in named if path not in sent])


@dataclass(frozen=True)
class Needs:
    """`data` are the paths that the config or the command names, and the coordinator has."""

    release: str
    data: list[Path]


def unmet(needs: Needs, probe: Path) -> str | None:
    """Run on a node: what it lacks. The coordinator has just made the file `probe`."""
    if (release := version("evolve-hpo")) != needs.release:
        return f"has evolve {release}. Install {needs.release} there too."
    try:
        probe.unlink()
    except FileNotFoundError:
        return (
            f"does not share {probe.parent}. "
            "Give an --out on storage that all nodes have under the same path."
        )
    except OSError as error:
        return f"cannot write to {probe.parent} ({error.strerror}). Let Ray's user write there."
    for path in (path for path in needs.data if not os.path.lexists(path)):
        return f"does not see {path}. Put the data on storage that all nodes share."
    return None
