"""One individual: a network per fold, trained as a stack, saved and restored."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from numpy.typing import NDArray

from evolve.ensemble import Estimate, Prediction, Probabilities, mix
from evolve.ensemble.aggregate import Floats, entropy
from evolve.plugins import Facts
from evolve.store.files import Arrays
from evolve.trial import Trial

from .. import trainer
from ..folds import Sample, folds_of
from ..moments import Moments
from ..scaling import Scaling, expand
from .config import MlpConfig
from .stack import Mlp, MlpStack

WEIGHTS = "model.safetensors"


class Diverged(ArithmeticError):
    pass


def _outputs(mlp: Mlp, features: torch.Tensor, scaling: Scaling) -> list[Floats]:
    """Each fold's [proba], or its [mean, std] in the units of the target."""
    outputs = mlp.predict(features)
    if len(outputs) == 1:
        return [outputs[0] / outputs[0].sum(axis=-1, keepdims=True)]
    scale = scaling.y_scale[:, None]
    return [outputs[0] * scale + scaling.y_centre[:, None], outputs[1] * scale]


def _best_stretch(outputs: list[Floats], y: NDArray[Any]) -> float:
    """The one factor on the variance that suits held-out rows.

    A network learns the size of its training errors: too small once it fits them well, too large
    under dropout. Left uncorrected, that would rank a timid network above an accurate one.
    """
    return float(np.mean(((outputs[0] - y) / outputs[1]) ** 2)) if len(outputs) == 2 else 1.0


def _prediction(outputs: list[Floats], stretch: float) -> Prediction:
    if len(outputs) == 1:
        return Probabilities(outputs[0], entropy(outputs[0]))
    return Estimate(outputs[0], stretch * outputs[1] ** 2, np.zeros_like(outputs[0]))


def _class_count(facts: Facts) -> int | None:
    return len(facts["classes"]) if facts["classes"] else None


def _inherited(parent: Path, mlp: Mlp) -> Moments | None:
    saved = safetensors.numpy.load_file(parent / WEIGHTS)["parameters"]
    mlp.network.parameters.copy_(torch.from_numpy(saved))
    return Moments.load(parent)


def fit(config: MlpConfig, trial: Trial, training: Arrays, facts: Facts) -> dict[str, float]:
    folds = folds_of(training, facts, trial.device)
    count, table_rows, width = folds.features.shape
    seeds = np.random.SeedSequence(trial.seed).generate_state(count).tolist()
    mlp = Mlp(config, width, _class_count(facts), count, folds.features.device)
    mlp.network.initialize(seeds)
    fold_rows = folds.rows_in(trial.generation)
    batch_size = min(config.batch_size, len(fold_rows[0]))
    stack = MlpStack(mlp, folds.features.flatten(0, 1), folds.y.reshape(-1, 1), batch_size, seeds)
    members = [
        trainer.Member(rows + index * table_rows, seed)
        for index, (rows, seed) in enumerate(zip(fold_rows, seeds, strict=True))
    ]
    y, loss_name = folds.held_out.y, "log_loss" if facts["classes"] else "nll"

    def outputs_on(sample: Sample) -> list[Floats]:
        return list(map(sample.in_table_order, _outputs(mlp, sample.features, folds.scaling)))

    def held_out() -> tuple[Prediction, float]:
        outputs = outputs_on(folds.held_out)
        stretch = _best_stretch(outputs, y)
        return _prediction(outputs, stretch), stretch

    def validate(step: int) -> list[float]:
        prediction, stretch = held_out()
        scores, metric = prediction.scores(y), trial.metric or loss_name
        seen = _prediction(outputs_on(folds.seen), stretch).scores(folds.seen.y)
        if math.isfinite(scores[loss_name] + seen[loss_name]):
            trial.report(step, scores[metric], training=seen[metric])
        return [scores[loss_name]]

    steps = config.total_steps(len(fold_rows[0]))
    start = _inherited(trial.parent, mlp) if trial.parent else None
    team = trainer.Team(members, config.optimizer, config.schedule, steps, start)
    check_every, gives_up = math.ceil(steps / config.checks), partial(trial.should_stop, steps)
    (outcome,) = trainer.train(stack, [team], batch_size, check_every, validate, gives_up)
    if not outcome.best_step:
        raise Diverged("the loss was never finite; the learning rate may be too high")

    prediction, stretch = held_out()
    saved = {"parameters": mlp.network.parameters.cpu().numpy(), "stretch": np.array([stretch])}
    (trial.weights / WEIGHTS).write_bytes(safetensors.numpy.save(saved | vars(folds.scaling)))
    if trial.keeps_weights:
        outcome.moments.save(trial.weights)
    if isinstance(prediction, Probabilities):
        classes = facts["classes"]
        trial.save_predictions(np.array(classes)[y], proba=prediction.proba, classes=classes)
    else:
        trial.save_predictions(y, mean=prediction.mean, std=np.sqrt(prediction.variance))
    return {**prediction.scores(y), "best_step": outcome.best_step}


def restore(config: MlpConfig, weights: Path, facts: Facts) -> Callable[[NDArray[Any]], Prediction]:
    """All folds of the individual predict together, on the CPU."""
    saved = safetensors.numpy.load_file(weights / WEIGHTS)
    parameters, stretch = saved.pop("parameters"), saved.pop("stretch").item()
    scaling = Scaling(**saved)
    count, width = len(parameters), scaling.gain.shape[1] + scaling.flag_gain.shape[1]
    mlp = Mlp(config, width, _class_count(facts), count, torch.device("cpu"))
    mlp.network.parameters.copy_(torch.from_numpy(parameters))

    def predict(inputs: NDArray[Any]) -> Prediction:
        features = torch.from_numpy(scaling.apply(*expand(inputs, facts["columns"])))
        by_fold = zip(*_outputs(mlp, features, scaling), strict=True)
        return mix((_prediction(list(outputs), stretch) for outputs in by_fold), [1.0] * count)

    return predict
