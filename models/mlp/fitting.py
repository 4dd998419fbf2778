"""One individual: a network per fold, trained as a stack, saved and restored."""

import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from numpy.typing import NDArray

from evolve.ensemble import Estimate, Prediction, Probabilities, mix
from evolve.ensemble.aggregate import entropy
from evolve.plugins import Facts
from evolve.store.files import Arrays
from evolve.trial import Trial

from .. import trainer
from ..scaling import Scaling, expand
from .config import MlpConfig
from .stack import Mlp, MlpStack

WEIGHTS = "model.safetensors"
# The training curve is measured on this many rows of each fold.
CURVE_ROWS = 128


class Diverged(ArithmeticError):
    pass


def _predictions(outputs: list[NDArray[np.float64]], scaling: Scaling) -> list[NDArray[np.float64]]:
    """A network's outputs in the units of the target."""
    if len(outputs) == 1:
        return [outputs[0] / outputs[0].sum(axis=-1, keepdims=True)]
    scale = scaling.y_scale[:, None]
    return [outputs[0] * scale + scaling.y_centre[:, None], outputs[1] * scale]


def _prediction(parts: list[NDArray[np.float64]]) -> Prediction:
    if len(parts) == 1:
        return Probabilities(parts[0], entropy(parts[0]))
    return Estimate(parts[0], parts[1] ** 2, np.zeros_like(parts[0]))


class _Sample:
    """Some rows for each fold's network, with their predictions in the order of the table."""

    def __init__(
        self, rows: list[NDArray[np.intp]], features: torch.Tensor, y: NDArray[Any]
    ) -> None:
        longest = max(map(len, rows))
        padded = np.stack([np.resize(each, longest) for each in rows])
        folds = np.arange(len(rows))[:, None]
        self.features = features[torch.from_numpy(folds), torch.from_numpy(padded)]
        real = np.nonzero(np.arange(longest) < np.array([[len(each)] for each in rows]))
        order = np.argsort(padded[real], kind="stable")
        self._where = real[0][order], real[1][order]
        self.y = y[padded[self._where]]

    def predict(self, mlp: Mlp, scaling: Scaling) -> list[NDArray[np.float64]]:
        return [part[self._where] for part in _predictions(mlp.predict(self.features), scaling)]


class _Folds:
    """The table as each fold sees it, on the device. A worker builds this once."""

    def __init__(self, training: Arrays, facts: Facts, device: torch.device) -> None:
        self.source, y, fold = training, training["y"], training["fold"]
        count = fold.max() + 1
        self.rows = [np.flatnonzero(fold != index) for index in range(count)]
        numbers, flags = expand(training["inputs"], facts["columns"])
        self.scaling = scaling = Scaling.fit(numbers, flags, y, self.rows)
        self.features = torch.from_numpy(scaling.apply(numbers, flags)).to(device)
        if facts["classes"]:
            targets = np.tile(y, (count, 1)).astype(np.int64)
        else:
            targets = ((y - scaling.y_centre[:, None]) / scaling.y_scale[:, None]).astype(
                np.float32
            )
        self.y = torch.from_numpy(targets).to(device)
        held_out = [np.flatnonzero(fold == index) for index in range(count)]
        self.held_out = _Sample(held_out, self.features, y)
        rng = np.random.default_rng(0)
        self.seen = _Sample([rng.permutation(r)[:CURVE_ROWS] for r in self.rows], self.features, y)


_cached: _Folds | None = None


def _folds(training: Arrays, facts: Facts, device: str) -> _Folds:
    global _cached
    if device != "cpu" and not torch.cuda.is_available():
        print("This torch cannot use the GPU, so the CPU trains instead.", file=sys.stderr)
        device = "cpu"
    if _cached is None or _cached.source is not training:
        _cached = _Folds(training, facts, torch.device(device))
    return _cached


def _class_count(facts: Facts) -> int | None:
    return len(facts["classes"]) if facts["classes"] else None


def fit(config: MlpConfig, trial: Trial, training: Arrays, facts: Facts) -> dict[str, float]:
    folds = _folds(training, facts, trial.device)
    count, table_rows, width = folds.features.shape
    seeds = np.random.SeedSequence(trial.seed).generate_state(count).tolist()
    mlp = Mlp(config, width, _class_count(facts), count, folds.features.device)
    mlp.network.initialize(seeds)
    batch_size = min(config.batch_size, len(folds.rows[0]))
    stack = MlpStack(mlp, folds.features.flatten(0, 1), folds.y.reshape(-1, 1), batch_size, seeds)
    members = [
        trainer.Member(rows + index * table_rows, seed)
        for index, (rows, seed) in enumerate(zip(folds.rows, seeds, strict=True))
    ]
    steps = config.total_steps(len(folds.rows[0]))

    def loss_on(sample: _Sample) -> float:
        scores = _prediction(sample.predict(mlp, folds.scaling)).scores(sample.y)
        return next(iter(scores.values()))

    def validate(step: int) -> list[float]:
        loss, training_loss = loss_on(folds.held_out), loss_on(folds.seen)
        if math.isfinite(loss + training_loss):
            trial.report(step, loss, training=training_loss)
        return [loss]

    team = trainer.Team(members, config.optimizer, config.schedule, steps)
    (outcome,) = trainer.train(
        stack, [team], batch_size, math.ceil(steps / config.checks), validate
    )
    if not outcome.best_step:
        raise Diverged("the loss was never finite; the learning rate may be too high")

    saved = {"parameters": mlp.network.parameters.cpu().numpy(), **vars(folds.scaling)}
    (trial.weights / WEIGHTS).write_bytes(safetensors.numpy.save(saved))
    parts, y = folds.held_out.predict(mlp, folds.scaling), folds.held_out.y
    if classes := facts["classes"]:
        trial.save_predictions(np.array(classes)[y], proba=parts[0], classes=classes)
    else:
        trial.save_predictions(y, mean=parts[0], std=parts[1])
    return {**_prediction(parts).scores(y), "best_step": outcome.best_step}


def restore(config: MlpConfig, weights: Path, facts: Facts) -> Callable[[NDArray[Any]], Prediction]:
    """All folds of the individual predict together, on the CPU."""
    saved = safetensors.numpy.load_file(weights / WEIGHTS)
    parameters, scaling = saved.pop("parameters"), Scaling(**saved)
    count, width = len(parameters), scaling.gain.shape[1] + scaling.flag_gain.shape[1]
    mlp = Mlp(config, width, _class_count(facts), count, torch.device("cpu"))
    mlp.network.parameters.copy_(torch.from_numpy(parameters))

    def predict(inputs: NDArray[Any]) -> Prediction:
        features = torch.from_numpy(scaling.apply(*expand(inputs, facts["columns"])))
        parts = _predictions(mlp.predict(features), scaling)
        return mix((_prediction([part[i] for part in parts]) for i in range(count)), [1.0] * count)

    return predict
