"""Individuals of the `mlp` model: a network per fold, trained as a stack, saved and restored."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from evolve.ensemble import Estimate, Prediction, Probabilities
from evolve.ensemble.aggregate import Floats, entropy
from evolve.plugins import Arrays, Facts
from evolve.trial import Trial

from .. import individuals
from ..held_out import mix_folds
from ..individuals import Check
from ..splits import rows_in_part
from ..tables.scaling import Scaling, expand
from .config import MlpConfig
from .folds import Sample, folds_of
from .stack import Mlp, MlpStack


def _in_units(outputs: list[Floats], scaling: Scaling) -> list[Floats]:
    """Each fold's [proba], or its [mean, std] in the units of the target."""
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


def fit(
    configs: Sequence[MlpConfig], trials: Sequence[Trial], training: Arrays, facts: Facts
) -> list[individuals.Scores | Exception]:
    folds = folds_of(training, facts, trials[0].device)
    count, table_rows, width = folds.features.shape
    seeds = individuals.seeds_of(trials, count)
    mlp = Mlp(configs[0], width, _class_count(facts), len(seeds), folds.features.device)
    mlp.network.initialize(seeds)
    rows = [
        rows_in_part(own, training, trials[0].generation) + index * table_rows
        for index, own in enumerate(folds.rows)
    ]
    batch_size = min(configs[0].batch_size, len(rows[0]))
    stack = MlpStack(mlp, folds.features.flatten(0, 1), folds.y.reshape(-1, 1), batch_size, seeds)

    def outputs_on(sample: Sample) -> list[list[Floats]]:
        """For each individual"""
        outputs = mlp.predict(sample.features.repeat(len(trials), 1, 1))
        apart = zip(*(np.split(output, len(trials)) for output in outputs), strict=True)
        return [
            list(map(sample.in_table_order, _in_units(list(own), folds.scaling))) for own in apart
        ]

    def judge(held_out: list[Floats], seen: list[Floats]) -> Check:
        stretch = _best_stretch(held_out, folds.held_out.y)
        extras = {"stretch": np.array([stretch]), **vars(folds.scaling)}
        return Check(_prediction(held_out, stretch), _prediction(seen, stretch), extras)

    def check() -> list[Check]:
        return list(map(judge, outputs_on(folds.held_out), outputs_on(folds.seen)))

    setup = individuals.Setup(stack, rows, batch_size, folds.held_out.y, folds.seen.y, check)
    return individuals.train(setup, configs, trials, facts)


def restore(config: MlpConfig, weights: Path, facts: Facts) -> Callable[[NDArray[Any]], Prediction]:
    """All folds of the individual predict together, on the CPU."""
    saved = individuals.load_weights(weights)
    parameters, stretch = saved.pop("parameters"), saved.pop("stretch").item()
    scaling = Scaling(**saved)
    count, width = len(parameters), scaling.gain.shape[1] + scaling.flag_gain.shape[1]
    mlp = Mlp(config, width, _class_count(facts), count, torch.device("cpu"))
    mlp.network.parameters.copy_(torch.from_numpy(parameters))

    def predict(inputs: NDArray[Any]) -> Prediction:
        features = torch.from_numpy(scaling.apply(*expand(inputs, facts["columns"])))
        return mix_folds(_prediction(_in_units(mlp.predict(features), scaling), stretch))

    return predict
