"""The manifest of a new run, with the fingerprints of its data and code."""

import hashlib
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ..config import Config
from ..errors import in_file
from ..functions import Function
from ..plugins import Data
from ..settings import Settings, names_in
from ..store import Manifest
from ..store.files import Arrays
from .bound_values import bound_values
from .checking import clean_overrides
from .code_prints import of_function
from .file_prints import of_scripts
from .metrics import guess_facts, with_metric


def _fingerprint(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).data)
    return digest.hexdigest()


def _file_fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def new_manifest(
    config: Config,
    settings: Settings,
    overrides: Mapping[str, Any],
    data: Data | None,
    objective: Function | None = None,
) -> Manifest:
    versions = {name: version(name) for name in ("evolve-hpo", "numpy", "scipy", "torch")}
    given = {*config.settings, *clean_overrides(overrides)}
    folders = config.folders
    code = of_function(objective, folders) if objective else of_scripts(settings, folders)
    with in_file(config.source):
        settings = with_metric(settings, data) if data else settings
        return Manifest(
            config=config.body,
            settings=settings,
            facts=data.facts | guess_facts(settings, data) if data else bound_values(objective),
            data_fingerprint=_fingerprint(data.training) if data else None,
            sources={str(path): _file_fingerprint(path) for path in data.sources} if data else {},
            has_test_rows=bool(data and data.test),
            launch_folder=str(Path.cwd()),
            config_folder=str(config.folder),
            versions={"python": platform.python_version(), **versions},
            code=code,
            defaulted=[name for name in names_in("search") if name not in given],
        )


def changed_sources(manifest: Manifest) -> list[str]:
    return [
        name
        for name, fingerprint in manifest.sources.items()
        if Path(name).is_file() and _file_fingerprint(Path(name)) != fingerprint
    ]
