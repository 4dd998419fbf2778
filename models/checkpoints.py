"""Where a training ended: its weights and AdamW's state.

No setting is in it, so whoever goes on from it trains with its own genes.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import safetensors.torch
import torch
from torch import Tensor

FILE = "state.safetensors"
# A worker keeps this much of its latest checkpoints on its GPU, where their heirs will want them.
RESIDENT_BYTES = 128e6
_resident: dict[tuple[Path, int], "Checkpoint"] = {}


@dataclass(frozen=True)
class Checkpoint:
    """`values` is (3, member, parameter): the weights, and the two running means of AdamW."""

    values: Tensor
    steps: int

    @classmethod
    def fresh(cls, parameters: Tensor, steps: int = 0) -> Self:
        zeros = torch.zeros_like(parameters)
        return cls(torch.stack([parameters, zeros, zeros]), steps)

    def save(self, folder: Path) -> None:
        tensors = {"values": self.values.cpu(), "steps": torch.tensor(self.steps)}
        (folder / FILE).write_bytes(safetensors.torch.save(tensors))

    def keep_resident(self, folder: Path) -> None:
        _resident[_key(folder)] = self
        while sum(each.values.nbytes for each in _resident.values()) > RESIDENT_BYTES:
            del _resident[next(iter(_resident))]

    @classmethod
    def load(cls, folder: Path) -> "Checkpoint | None":
        """None for an individual of a run in which weights were not inherited."""
        if not (folder / FILE).exists():
            return None
        if resident := _resident.get(_key(folder)):
            return resident
        saved = safetensors.torch.load_file(folder / FILE)
        return cls(saved["values"], int(saved["steps"]))


def _key(folder: Path) -> tuple[Path, int]:
    """Another worker may have trained that individual again."""
    return folder, (folder / FILE).stat().st_mtime_ns
