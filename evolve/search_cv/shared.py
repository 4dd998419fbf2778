"""Sending an objective to workers without a copy of its arrays for each."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from ..trial import Trial
from .candidates import Candidates

# Smaller arrays travel inside the pickle.
FEWEST_BYTES = 1 << 20


def _load(pickled: bytes, files: list[Path]) -> Candidates:
    return pickle.loads(pickled, buffers=[np.memmap(file, mode="c").data for file in files])


@dataclass(frozen=True)
class Shared:
    """It unpickles as its `candidates`, whose large arrays are mapped from files in `folder`."""

    candidates: Candidates
    folder: Path

    def __call__(self, config: Mapping[str, Any], trial: Trial) -> dict[str, Any]:
        return self.candidates(config, trial)

    def __reduce__(self) -> tuple[Any, ...]:
        files: list[Path] = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            if (raw := buffer.raw()).nbytes >= FEWEST_BYTES:
                files.append(self.folder / f"array_{len(files)}")
                files[-1].write_bytes(raw)
            return raw.nbytes < FEWEST_BYTES

        return _load, (cloudpickle.dumps(self.candidates, 5, stays_inside), files)
