"""Training individuals on a stack: what they inherit, report and hand on, whatever the network."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
import torch
from numpy.typing import NDArray

from evolve.ensemble import Prediction
from evolve.ensemble.scorers import scores_of
from evolve.plugins import Facts
from evolve.trial import Trial

from . import devices, trainer
from .checkpoints import Checkpoint
from .held_out import hand_in
from .recipe import Recipe

WEIGHTS = "model.safetensors"
Scores = dict[str, float]


class Diverged(ArithmeticError):
    pass


class Check(NamedTuple):
    """One individual now: its predictions for held-out rows, and for a sample of training rows.

    `extras` are what it needs besides its parameters to predict.
    """

    held_out: Prediction
    seen: Prediction
    extras: dict[str, NDArray[Any]]


class Setup(NamedTuple):
    """Each individual has a network for each entry of `rows`.

    `y` is that of the held-out rows, and `seen_y` that of the sample.
    """

    stack: trainer.Stack
    rows: Sequence[trainer.Rows]
    batch_size: int
    y: NDArray[Any]
    seen_y: NDArray[Any]
    check: Callable[[], list[Check]]


def seeds_of(trials: Sequence[Trial], networks: int) -> list[int]:
    sequences = (np.random.SeedSequence(trial.seed) for trial in trials)
    return [seed for sequence in sequences for seed in sequence.generate_state(networks).tolist()]


def load_weights(folder: Path) -> dict[str, NDArray[Any]]:
    return safetensors.numpy.load_file(folder / WEIGHTS)


def _inherited(trial: Trial) -> Checkpoint | None:
    if not trial.parent:
        return None
    return Checkpoint.load(trial.parent) or Checkpoint.fresh(
        torch.from_numpy(load_weights(trial.parent)["parameters"])
    )


def train(
    setup: Setup, recipes: Sequence[Recipe], trials: Sequence[Trial], facts: Facts
) -> list[Scores | Exception]:
    """The recipes may differ only in their optimizer and schedule."""
    networks, loss_name = len(setup.rows), "log_loss" if facts["classes"] else "nll"
    steps = recipes[0].total_steps(len(setup.rows[0]))
    teams = [
        trainer.Team(
            list(map(trainer.Member, setup.rows, seeds_of([trial], networks))),
            recipe.optimizer,
            recipe.schedule,
            steps,
            _inherited(trial),
        )
        for recipe, trial in zip(recipes, trials, strict=True)
    ]
    best: list[tuple[float, Check | None]] = [(math.inf, None)] * len(trials)

    def validate(step: int, due: Sequence[int]) -> list[float]:
        losses, checks = [], setup.check()
        for index in due:
            trial, check = trials[index], checks[index]
            metric = trial.metric or loss_name
            scores = scores_of(check.held_out, setup.y, metric)
            seen = scores_of(check.seen, setup.seen_y, metric)
            losses.append(loss := scores[loss_name])
            if math.isfinite(loss + seen[loss_name]):
                trial.report(trial.steps_done + step, scores[metric], training=seen[metric])
            if loss < best[index][0]:
                best[index] = loss, check
        return losses

    every = math.ceil(steps / recipes[0].checks)
    outcomes = trainer.train(
        setup.stack, teams, setup.batch_size, every, validate, lambda: trials[0].should_stop(steps)
    )
    parameters = np.split(setup.stack.parameters.cpu().numpy(), len(trials))

    def finish(index: int) -> Scores | Exception:
        trial, outcome, (_, check) = trials[index], outcomes[index], best[index]
        if not check:
            return Diverged("the loss was never finite; the learning rate may be too high")
        if trial.keeps_weights and not outcome.last:
            trial.report(trial.steps_done + steps, math.nan)  # so that nobody goes on from it
        saved = {"parameters": parameters[index], **check.extras}
        (trial.weights / WEIGHTS).write_bytes(safetensors.numpy.save(saved))
        if trial.keeps_weights and outcome.last:
            outcome.last.save(trial.weights)
        return {**hand_in(trial, check.held_out, setup.y, facts), "best_step": outcome.best_step}

    with ThreadPoolExecutor(len(trials)) as disk:
        returned = list(disk.map(finish, range(len(trials))))
    for trial, outcome in zip(trials, outcomes, strict=True):
        if trial.keeps_weights and outcome.last and devices.is_gpu(outcome.last.values.device):
            outcome.last.keep_resident(trial.weights)
    return returned
