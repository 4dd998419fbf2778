"""Generated images, to try a model on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

SIDE = 16


def shapes(count: int = 600, seed: int = 42) -> tuple[NDArray[np.uint8], NDArray[Any]]:
    """Noisy grey crosses, discs and rings, of any size and in any place."""
    rng, y = np.random.default_rng(seed), np.arange(count) % 3
    radius, *centre = rng.uniform([3, 5, 5], [5, 10, 10], (count, 3)).T[..., None, None]
    down, across = np.abs(np.indices((SIDE, SIDE))[:, None] - np.array(centre))
    disc = np.hypot(down, across) < radius
    cross = disc & (np.minimum(down, across) < 1)
    ring = disc & (np.hypot(down, across) > radius - 1.5)
    drawn = np.choose(y[:, None, None], [cross, disc, ring])
    images = rng.normal(70 + 100 * drawn, 30).clip(0, 255).astype(np.uint8)
    return images, np.array(["cross", "disc", "ring"])[y]


PROBLEMS = {"shapes": shapes}
