"""Convolutional networks joined to their images, for the trainer and for predicting."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from evolve.plugins import Facts

from .. import devices
from .config import CnnConfig
from .network import Cnn, Statistics

# Pixels of all members in one forward pass: on a CPU, few enough to stay in its cache.
PIXELS_AT_ONCE = {False: 1 << 16, True: 1 << 23}
# Shifts and flips are drawn this many steps ahead.
DRAWN_STEPS = 256


class Members:
    """They run all at once on a GPU, and one by one on a CPU, where that is faster."""

    def __init__(self, cnn: Cnn, parameters: Tensor, facts: Facts, mixed: bool) -> None:
        self.cnn, self.parameters, device = cnn, parameters, parameters.device
        self._on_gpu, self._mixed = devices.is_gpu(device), mixed and devices.has_bfloat16(device)
        size = len(parameters) if self._on_gpu else 1
        self.groups = [slice(start, start + size) for start in range(0, len(parameters), size)]
        self._centre, self._scale = (
            torch.tensor(facts[name], dtype=torch.float32, device=device)
            for name in ("centre", "scale")
        )

    def logits(
        self, views: Sequence[Tensor], images: Tensor, statistics: Statistics | None = None
    ) -> Tensor:
        """`images` is (member, image, height, width, channel), or has one member for all."""
        x = ((images - self._centre) / self._scale).expand(len(views[0]), -1, -1, -1, -1)
        x = x.permute(1, 2, 3, 0, 4).flatten(3).contiguous().permute(0, 3, 1, 2)
        with torch.autocast(x.device.type, torch.bfloat16, self._mixed, cache_enabled=False):
            return self.cnn.logits(views, x, statistics).float()

    def calibrate(self, images: Tensor) -> tuple[list[Statistics], Tensor]:
        """Batch statistics from training images, and (member, image, class) probabilities of those.

        Running averages would lag behind the weights, and would have to be inherited with them.
        """
        statistics: list[Statistics] = [[] for _ in self.groups]
        pairs = zip(self.groups, statistics, strict=True)
        logits = [
            self.logits(self.cnn.views(self.parameters[g]), images[None], s) for g, s in pairs
        ]
        return statistics, torch.cat(logits).softmax(-1)

    def probabilities(self, images: Tensor, statistics: Sequence[Statistics]) -> Tensor:
        by_group = []
        for group, own in zip(self.groups, statistics, strict=True):
            views = self.cnn.views(self.parameters[group])
            pixels = len(views[0]) * images.shape[1] * images.shape[2]
            chunks = images.split(max(1, PIXELS_AT_ONCE[self._on_gpu] // pixels))
            by_group.append(
                torch.cat([self.logits(views, chunk[None], own) for chunk in chunks], 1)
            )
        return torch.cat(by_group).softmax(-1)


class CnnStack:
    """The trainer's view of `members`. `reset` makes it ready for other individuals."""

    def __init__(self, members: Members, images: Tensor, y: Tensor, batch_size: int) -> None:
        self.members, self._images, self._y = members, images, y
        self.parameters = members.parameters
        self.gradients = torch.zeros_like(self.parameters)
        self._rows = y.new_zeros(len(self.parameters), batch_size)
        # For each image: its shift down, its shift to the right, and whether it is flipped.
        self._moves = y.new_zeros(3, len(self.parameters), batch_size, 1)
        self._lines = [torch.arange(size, device=y.device) for size in images.shape[1:3]]
        self._compute: Callable[[], None] | None = None

    def reset(self, configs: Sequence[CnnConfig], seeds: Sequence[int]) -> None:
        self.parameters.copy_(self.members.cnn.first_weights(seeds))
        self._augmented = [
            (c, np.random.default_rng([s, 2])) for c, s in zip(configs, seeds, strict=True)
        ]
        self._drawn: list[Tensor] = []

    def _draw(self) -> list[Tensor]:
        size = (DRAWN_STEPS, self._rows.shape[1], 1)
        drawn = [
            [*rng.integers(-c.crop, c.crop + 1, (2, *size)), rng.integers(0, 1 + c.flip, size)]
            for c, rng in self._augmented
        ]
        return list(torch.from_numpy(np.array(drawn)).to(self._moves).permute(2, 1, 0, 3, 4))

    def batch(self) -> Tensor:
        """(member, image, height, width, channel). A shifted image repeats its edge."""
        (down, right, flipped), (lines, columns) = self._moves, self._lines
        height, width = len(lines), len(columns)
        lines = (lines + down).clamp(0, height - 1) + self._rows[..., None] * height
        columns = (torch.where(flipped > 0, width - 1 - columns, columns) + right).clamp(
            0, width - 1
        )
        pixels = lines[..., None] * width + columns[..., None, :]
        return (
            self._images.flatten(0, 2).index_select(0, pixels.flatten()).unflatten(0, pixels.shape)
        )

    def _fill_gradients(self) -> None:
        images, y, cnn = self.batch(), self._y[self._rows], self.members.cnn
        for group in self.members.groups:
            views = [view.detach().requires_grad_() for view in cnn.views(self.parameters[group])]
            logits = self.members.logits(views, images[group])
            total = functional.cross_entropy(
                logits.flatten(0, 1), y[group].flatten(), reduction="sum"
            )
            found = torch.autograd.grad(total / y.shape[1], views, allow_unused=True)
            for target, gradient in zip(cnn.views(self.gradients[group]), found, strict=True):
                if gradient is not None:
                    target.copy_(gradient)

    def backward(self, rows: Tensor) -> None:
        self._drawn = self._drawn or self._draw()
        self._moves.copy_(self._drawn.pop())
        self._rows.copy_(rows.view_as(self._rows))
        self._compute = self._compute or devices.graphed(self._fill_gradients, self.gradients)
        self._compute()
