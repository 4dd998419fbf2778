"""AdamW's state. It holds no setting, so whoever goes on from it trains with its own genes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import safetensors.torch
import torch
from torch import Tensor

FILE = "optimizer.safetensors"


@dataclass(frozen=True)
class Moments:
    """`values` is (2, member, parameter): the running means of the gradients and their squares."""

    values: Tensor
    steps: int

    @classmethod
    def zero(cls, parameters: Tensor) -> Self:
        return cls(parameters.new_zeros(2, *parameters.shape), 0)

    def save(self, folder: Path) -> None:
        tensors = {"values": self.values.cpu(), "steps": torch.tensor(self.steps)}
        (folder / FILE).write_bytes(safetensors.torch.save(tensors))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None for an individual of a run that did not keep weights."""
        if not (folder / FILE).exists():
            return None
        saved = safetensors.torch.load_file(folder / FILE)
        return cls(saved["values"], int(saved["steps"]))
