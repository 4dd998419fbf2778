"""Individuals of the `cnn` model: one network each, trained as a stack, saved and restored."""

from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from evolve.ensemble import Prediction, Probabilities
from evolve.plugins import Arrays, Facts
from evolve.trial import Trial

from .. import devices, individuals
from ..held_out import probabilities
from ..individuals import Check
from ..splits import ALWAYS_TRAINED, is_held_out, rows_in_part
from .config import CnnConfig
from .network import Cnn, Statistics
from .stack import CnnStack, Members

# The training images that give the batch statistics and the training curve.
SEEN_IMAGES = 256


def _prediction(proba: Tensor) -> Probabilities:
    return probabilities(proba.cpu().double().numpy())


def _cnn(config: CnnConfig, facts: Facts) -> Cnn:
    return Cnn(config.architecture, facts["shape"][2], len(facts["classes"]))


class _Resident:
    """What a worker keeps on its device between jobs: the images, and its last stack."""

    def __init__(self, training: Arrays, device: torch.device) -> None:
        self.source = training
        self._images, self._y = (torch.from_numpy(training[k]).to(device) for k in ("inputs", "y"))
        self.rows = np.flatnonzero(training["fold"] == ALWAYS_TRAINED)
        held_out = np.flatnonzero(is_held_out(training))
        seen = np.random.default_rng(0).permutation(self.rows)[:SEEN_IMAGES]
        self.held_out, self.seen = (self._images[torch.from_numpy(r)] for r in (held_out, seen))
        self.held_out_y, self.seen_y = training["y"][held_out], training["y"][seen]
        self._stacks: dict[Hashable, CnnStack] = {}

    def stack(self, config: CnnConfig, count: int, batch_size: int, facts: Facts) -> CnnStack:
        if (key := (config.architecture, count, batch_size)) not in self._stacks:
            self._stacks.clear()
            cnn = _cnn(config, facts)
            parameters = torch.zeros(count, cnn.parameter_count, device=self._y.device)
            members = Members(cnn, parameters, facts, mixed=True)
            self._stacks[key] = CnnStack(members, self._images, self._y, batch_size)
        return self._stacks[key]


_resident: _Resident | None = None


def _by_member(statistics: Sequence[Statistics], count: int) -> list[dict[str, NDArray[Any]]]:
    """Each member's (2, channel) means and variances, by layer."""
    layers = [
        torch.cat([torch.stack(pair) for pair in groups], 1).unflatten(1, (count, -1)).cpu().numpy()
        for groups in zip(*statistics, strict=True)
    ]
    return [
        {f"statistics_{index}": layer[:, member].copy() for index, layer in enumerate(layers)}
        for member in range(count)
    ]


def fit(
    configs: Sequence[CnnConfig], trials: Sequence[Trial], training: Arrays, facts: Facts
) -> list[individuals.Scores | Exception]:
    global _resident
    if _resident is None or _resident.source is not training:
        devices.keep_freed_memory()
        torch.backends.cudnn.benchmark = True
        _resident = _Resident(training, devices.usable(trials[0].device))
    data = _resident
    rows = rows_in_part(data.rows, training, trials[0].generation)
    batch_size = min(configs[0].batch_size, len(rows))
    stack = data.stack(configs[0], len(configs), batch_size, facts)
    stack.reset(configs, individuals.seeds_of(trials, 1))

    def check() -> list[Check]:
        statistics, seen = stack.members.calibrate(data.seen)
        held_out = stack.members.probabilities(data.held_out, statistics)
        extras = _by_member(statistics, len(configs))
        return list(
            map(Check, map(_prediction, held_out.cpu()), map(_prediction, seen.cpu()), extras)
        )

    setup = individuals.Setup(stack, [rows], batch_size, data.held_out_y, data.seen_y, check)
    return individuals.train(setup, configs, trials, facts)


def restore(config: CnnConfig, weights: Path, facts: Facts) -> Callable[[NDArray[Any]], Prediction]:
    """It predicts on the CPU, in full precision."""
    saved = {name: torch.from_numpy(a) for name, a in individuals.load_weights(weights).items()}
    members = Members(_cnn(config, facts), saved.pop("parameters"), facts, mixed=False)
    layers = (saved[f"statistics_{index}"] for index in range(len(saved)))
    statistics = [[(layer[0], layer[1]) for layer in layers]]
    return lambda images: _prediction(members.probabilities(torch.tensor(images), statistics)[0])
