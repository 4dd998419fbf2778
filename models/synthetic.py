"""Generated tables. The regression problems have one input, and a known mean and deviation."""

from collections.abc import Callable
from typing import Any

import numpy as np

from evolve.ensemble.aggregate import Floats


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


def _of_points(problem: Callable[[], tuple[Floats, Floats]]) -> Callable[[], dict[str, Any]]:
    return lambda: dict(zip("xy", problem(), strict=True))


def spirals(rows: int = 600) -> dict[str, Any]:
    """Three noisy arms, each a class."""
    rng = np.random.default_rng(0)
    arm, radius = rng.integers(3, size=rows), rng.uniform(0.1, 1, rows)
    angle = 2 * np.pi * (arm / 3 + radius / 2) + rng.normal(0, 0.4, rows)
    names = np.array(["red", "green", "blue"])
    return {"east": radius * np.cos(angle), "north": radius * np.sin(angle), "arm": names[arm]}


def requests(rows: int = 400) -> dict[str, Any]:
    """Things said to a voice assistant, each with a slip of the keys."""
    phrases = {
        "alarm": ["wake me up", "set an alarm", "ring at seven", "do not let me oversleep"],
        "music": ["play some jazz", "put on a song", "start my playlist", "let me hear the blues"],
        "travel": ["book a train", "find me a flight", "call a taxi", "how do I get to the port"],
        "weather": ["will it rain", "how cold is it", "is it sunny", "do I need an umbrella"],
    }
    starts, ends = ["", "please", "hey", "tell me"], ["", "today", "tomorrow", "on friday", "now"]
    rng = np.random.default_rng(0)
    intents, texts = rng.choice(list(phrases), rows), []
    for intent in intents:
        text = " ".join(rng.choice(words) for words in (starts, phrases[intent], ends)).strip()
        slip = rng.integers(len(text))
        texts.append(text[:slip] + text[slip + 1 :])
    return {"text": texts, "intent": intents}


# The last column is the target.
TABLES: dict[str, Callable[[], dict[str, Any]]] = {
    "two_bands": _of_points(two_bands),
    "growing_noise": _of_points(growing_noise),
    "spirals": spirals,
    "requests": requests,
}
