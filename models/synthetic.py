"""Regression problems with one input, whose true mean and deviation are known."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def two_bands_truth(x: Floats) -> tuple[Floats, Floats]:
    return np.cos(x / 2) + 2 * np.sin(x / 10) + x / 100, np.where(x < 0, 0.5, 1.0)


def two_bands(rows: int = 500, seed: int = 42) -> tuple[Floats, Floats]:
    """The problem of DeepHyper's tutorial on uncertainty. The order of the draws defines it."""
    state = np.random.RandomState(seed)
    xs, ys = [], []
    for low, high in [(-30, -15), (15, 30)]:
        xs.append(state.uniform(low, high, rows // 2))
        ys.append(state.normal(*two_bands_truth(xs[-1])))
    return np.concatenate(xs), np.concatenate(ys)


def growing_noise_truth(x: Floats) -> tuple[Floats, Floats]:
    return np.cos(1.5 * x) - 0.3 * x, 0.05 + 0.075 * (x + 5)


def growing_noise(rows: int = 1000, seed: int = 42) -> tuple[Floats, Floats]:
    state = np.random.RandomState(seed)
    x = state.uniform(-5, 5, rows)
    return x, state.normal(*growing_noise_truth(x))


PROBLEMS = {"two_bands": two_bands, "growing_noise": growing_noise}
