"""Training one individual. This is the handler that the pool runs in its workers."""

import copy
import os
import random
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from .commands.arguments import located
from .commands.runner import Command
from .errors import in_file, is_disk_full
from .functions import Function, describe, load_function, takes_trial, unpickle
from .plugins import Facts, find_model
from .pool.capture import capture
from .pool.slots import Slot
from .records import Curve, Individual, Ranking
from .scoring import BadScore, mean_metrics, metrics_of, score_of
from .settings import Settings
from .stopping import MedianRule, Watch
from .store import ModelFolder, RunFolder
from .store.files import Arrays
from .tailoring import saves_beside_weights, tailored
from .trial import Trial


@dataclass(frozen=True)
class Task:
    run: RunFolder
    individual: Individual
    config: dict[str, Any]
    seeds: list[int]  # one for each repeat
    rule: MedianRule | None
    weights_from: str | None


@dataclass(frozen=True)
class Evaluation:
    """`disk_fault` is no fault of the individual, so it stops the run and is not recorded."""

    score: float | None = None
    error: str | None = None
    metrics: dict[str, Any] = field(default_factory=dict)
    files: dict[str, int] = field(default_factory=dict)
    curve: Curve = field(default_factory=list)
    total_steps: int | None = None
    projected_score: float | None = None
    scores: list[float] = field(default_factory=list)
    disk_fault: OSError | None = None

    @property
    def status(self) -> str:
        return "failed" if self.error else "ok" if self.projected_score is None else "stopped"


def _seed_global_generators(seed: int) -> None:
    """Otherwise a result would depend on which jobs its worker had run before."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


class Evaluator:
    """`given` is a function from Python, live or pickled, that the settings cannot name."""

    def __init__(
        self,
        source: str,
        settings: Settings,
        folders: list[Path],
        facts: Facts,
        given: Function | bytes | None,
        checks_predict: bool,
    ) -> None:
        self._source, self._settings, self._folders = source, settings, folders
        self._facts, self._given, self._checks_predict = facts, given, checks_predict
        self._training: Arrays | None = None

    def start(self, slot: Slot, own_process: bool) -> None:
        self._device = "cpu" if slot.gpu is None else "cuda"
        self._own_process = own_process
        if self._settings.predict and self._checks_predict:  # found now, a mistake costs nothing
            with in_file(self._source):
                load_function("evolve.predict", self._settings.predict, self._folders)
        if self._settings.command:
            self._objective = self._command(slot)
        else:
            self._objective = self._model() if self._settings.model else self._function()

    def _command(self, slot: Slot) -> Callable[[Task, Trial], Any]:
        with in_file(self._source):
            words = located(self._settings.command or [], self._folders)
        command = Command(words, slot.environment(), self._own_process)
        return lambda task, trial: command(task.config, trial)

    def _model(self) -> Callable[[Task, Trial], Any]:
        model = find_model(self._settings.model or "")
        model.warm_up()

        def train(task: Task, trial: Trial) -> Any:
            self._training = self._training or task.run.read_data()
            return model.train(task.config, trial, self._training, self._facts)

        return train

    def _function(self) -> Callable[[Task, Trial], Any]:
        if isinstance(self._given, bytes):
            advice = (
                "Workers need it in a module that can be imported. "
                "Put it in one, or pass it to evolve.search with workers=0."
            )
            function = unpickle("objective", self._given, self._folders, advice)
        else:
            with in_file(self._source):
                spec = self._settings.function or ""
                function = self._given or load_function("evolve.function", spec, self._folders)
        if takes_trial(function):
            return lambda task, trial: function(task.config, trial)
        return lambda task, trial: function(task.config)

    def __call__(self, task: Task) -> Evaluation:
        folder = task.run.model(task.individual.name)
        try:
            placed = self._begin(task, folder)
            with capture(folder.out, folder.err, self._own_process):
                return self._evaluate(task, placed, folder)
        except OSError as error:
            if not is_disk_full(error):
                raise
            return Evaluation(disk_fault=OSError(error.errno, error.strerror, str(folder.path)))

    def _begin(self, task: Task, folder: ModelFolder) -> Task:
        """Make the folder, and return the task with the config that belongs there."""
        parent = task.run.model(task.weights_from).path if task.weights_from else None
        generation = task.individual.population
        config = tailored(task.config, self._settings, generation, folder.path, parent)
        folder.start(config)
        return replace(task, config=copy.deepcopy(config))

    def _evaluate(self, task: Task, placed: Task, folder: ModelFolder) -> Evaluation:
        """The first repeat is the model that is kept, and the only one that may stop early."""
        first = self._train(placed, folder, task.seeds[0], task.rule)
        beside_weights = saves_beside_weights(task.config)
        first = replace(first, files=folder.seal(beside_weights))
        if first.status != "ok" or len(task.seeds) == 1:
            return first
        repeats = [first]
        for number, seed in enumerate(task.seeds[1:], start=1):
            further = folder.repeat(number)
            repeats.append(self._train(self._begin(task, further), further, seed, None))
            further.drop_model(further.seal(beside_weights))
            if error := repeats[-1].error:
                return replace(first, score=None, error=error)
        scores = [repeat.score for repeat in repeats if repeat.score is not None]
        metrics = mean_metrics([repeat.metrics for repeat in repeats])
        return replace(first, score=fmean(scores), scores=scores, metrics=metrics)

    def _train(
        self, task: Task, folder: ModelFolder, seed: int, rule: MedianRule | None
    ) -> Evaluation:
        settings = self._settings
        generation, watch = task.individual.population, Watch(Ranking(settings.direction), rule)
        parent = task.run.model(task.weights_from).weights if task.weights_from else None
        given = (self._device, settings.metric, watch, parent, settings.keep_weights)
        trial = Trial(folder.path, seed, generation, *given)
        _seed_global_generators(seed)
        score, error, metrics = None, None, {}
        launch_folder = Path.cwd()
        try:
            returned = self._objective(task, trial)
            metrics = metrics_of(returned)
            score = score_of(returned, settings.metric)
        except BadScore as bad:
            if watch.projected_score is not None and watch.curve:
                score = watch.curve[-1][1]
            else:
                error = str(bad)
        except (Exception, SystemExit) as raised:
            if is_disk_full(raised):
                raise
            traceback.print_exc()
            error = describe(raised)
        finally:
            os.chdir(launch_folder)
        if trial.curves:
            folder.write_curves(trial.curves)
        projected = None if error else watch.projected_score
        return Evaluation(score, error, metrics, {}, watch.curve, watch.total_steps, projected)
