"""Training the individuals of one job. This is the handler that the pool runs in its workers."""

import copy
import math
import os
import random
import shutil
import sys
import traceback
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from .errors import is_disk_full
from .functions import describe
from .objectives import Loader
from .pool.capture import capture
from .pool.slots import Slot
from .records import Curve, Ranking
from .scoring import BadScore, mean_metrics, metrics_of, score_of
from .stopping import Watch
from .store import ModelFolder, RunFolder
from .tailoring import saves_beside_weights, tailored
from .tasks import Job, Task
from .trial import Trial


@dataclass(frozen=True)
class Evaluation:
    """The part of a `Result` that the worker knows."""

    score: float | None = None
    error: str | None = None
    metrics: dict[str, Any] = field(default_factory=dict)
    files: dict[str, int] = field(default_factory=dict)
    curve: Curve = field(default_factory=list)
    total_steps: int | None = None
    projected_score: float | None = None
    scores: list[float] = field(default_factory=list)
    steps_done: int | None = None
    recent: list[float | None] = field(default_factory=list)

    @property
    def status(self) -> str:
        return "failed" if self.error else "ok" if self.projected_score is None else "stopped"


@dataclass(frozen=True)
class Answer:
    """An evaluation for each wanted task. A full disk or an `edit` of the code stops the run."""

    evaluations: list[Evaluation]
    disk_fault: OSError | None = None
    edit: str | None = None

    @property
    def error(self) -> str | None:
        """The job has failed if all its individuals have."""
        errors = [evaluation.error for evaluation in self.evaluations]
        return errors[0] if errors and all(errors) else None


@dataclass(frozen=True)
class _Training:
    task: Task
    folder: ModelFolder
    config: dict[str, Any]
    trial: Trial
    watch: Watch


def _seed_global_generators(seed: int) -> None:
    """Otherwise a result would depend on which jobs its worker had run before."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


class Evaluator:
    def __init__(self, loader: Loader) -> None:
        self._loader, self._settings = loader, loader.settings

    def start(self, slot: Slot, own_process: bool) -> None:
        self._device = "cpu" if slot.gpu is None else "cuda"
        self._own_process = own_process
        if own_process:  # so that a split drawn on import is the same in every worker
            _seed_global_generators(self._settings.seed % 2**32)
        self._edit = self._loader.edit()
        self._objective = self._loader.load(slot, own_process)

    def __call__(self, job: Job) -> Answer:
        """A stack writes to the logs of its first individual."""
        # A command reads its scripts for each job, and a function only when it is loaded.
        if edit := self._loader.edit() if self._settings.command else self._edit:
            return Answer([], edit=edit)
        first = job.run.model(job.wanted[0].individual.name)
        try:
            own = {t.individual.name: self._begin(job.run, t, None, 0) for t in job.wanted}
            trainings = [
                own.get(task.individual.name) or self._begin(job.run, task, first.shadow(index), 0)
                for index, task in enumerate(job.tasks)
            ]
            with capture(first.out, first.err, self._own_process):
                return Answer(self._evaluate(job.run, trainings))
        except OSError as error:
            if not is_disk_full(error):
                raise
            return Answer([], OSError(error.errno, error.strerror, str(first.path)))

    def _begin(
        self, run: RunFolder, task: Task, folder: ModelFolder | None, repeat: int
    ) -> _Training:
        """The first repeat is the model that is kept, and the only one that may stop early."""
        settings, generation = self._settings, task.individual.population
        folder = folder or run.model(task.individual.name)
        parent = run.model(task.parent.name) if task.parent else None
        config = tailored(
            task.config, settings, generation, folder.path, parent.path if parent else None
        )
        folder.start(config)
        watch = Watch(Ranking(settings.direction), None if repeat else task.rule)
        trial = Trial(
            folder.path,
            task.seeds[repeat],
            generation,
            self._device,
            settings.metric,
            watch,
            parent=parent.weights if parent else None,
            steps_done=(task.parent.steps_done or 0) if task.parent else 0,
            keeps_weights=settings.inherits_weights,
            fold=repeat % settings.folds if settings.folds else None,
            folds=settings.folds,
        )
        return _Training(task, folder, copy.deepcopy(config), trial, watch)

    def _evaluate(self, run: RunFolder, trainings: Sequence[_Training]) -> list[Evaluation]:
        def sealed(training: _Training, evaluation: Evaluation) -> Evaluation:
            files = training.folder.seal(saves_beside_weights(training.task.config))
            return replace(evaluation, files=files)

        pairs = list(zip(trainings, self._train(run, trainings), strict=True))
        if len(pairs) == 1:
            return [self._repeated(run, trainings[0], sealed(*pairs[0]))]
        for shadow in (training for training in trainings if training.task.is_shadow):
            shutil.rmtree(shadow.folder.path)
        with ThreadPoolExecutor(len(pairs)) as disk:  # the waits for it then overlap
            return list(
                disk.map(lambda p: sealed(*p), (p for p in pairs if not p[0].task.is_shadow))
            )

    def _repeated(self, run: RunFolder, training: _Training, first: Evaluation) -> Evaluation:
        task = training.task
        if first.status != "ok" or len(task.seeds) == 1:
            return first
        repeats = [first]
        for number in range(1, len(task.seeds)):
            folder = training.folder.repeat(number)
            repeats += self._train(run, [self._begin(run, task, folder, number)])
            folder.drop_model(folder.seal(saves_beside_weights(task.config)))
            if error := repeats[-1].error:
                return replace(first, score=None, error=error)
        scores = [repeat.score for repeat in repeats if repeat.score is not None]
        metrics = mean_metrics([repeat.metrics for repeat in repeats])
        return replace(first, score=fmean(scores), scores=scores, metrics=metrics)

    def _train(self, run: RunFolder, trainings: Sequence[_Training]) -> list[Evaluation]:
        configs, trials = [t.config for t in trainings], [t.trial for t in trainings]
        _seed_global_generators(trials[0].seed)
        launch_folder = Path.cwd()
        try:
            returned = self._objective(configs, trials, run)
        except (Exception, SystemExit) as raised:
            if is_disk_full(raised):
                raise
            if not isinstance(raised, BadScore):
                traceback.print_exc()
            returned = [raised] * len(trainings)
        finally:
            os.chdir(launch_folder)
        return list(map(self._scored, trainings, returned))

    def _scored(self, training: _Training, returned: Any) -> Evaluation:
        watch, score, error, metrics = training.watch, None, None, {}
        try:
            if isinstance(returned, BaseException):
                raise returned
            metrics = metrics_of(returned)
            score = score_of(returned, self._settings.metric)
        except BadScore as bad:
            if watch.projected_score is not None and watch.curve:
                score = watch.curve[-1][1]
            else:
                error = str(bad)
        except (Exception, SystemExit) as raised:
            error = describe(raised)
        if training.trial.curves:
            training.folder.write_curves(training.trial.curves)
        projected = None if error else watch.projected_score
        evaluation = Evaluation(
            score, error, metrics, {}, watch.curve, watch.total_steps, projected
        )
        return (
            self._in_line(training, evaluation) if self._settings.inherits_weights else evaluation
        )

    def _in_line(self, training: _Training, evaluation: Evaluation) -> Evaluation:
        """Add what it has done to what its ancestors did. With no reports, it was one step."""
        trial, parent, score = training.trial, training.task.parent, evaluation.score
        points = trial.curves or [{"step": 1, "score": math.nan if score is None else score}]
        steps = [int(point["step"]) for point in points]
        # An objective may count its steps from the start of its line, or from its own.
        counts_on = steps[0] >= trial.steps_done < steps[-1]
        scores = (point["score"] for point in points[-self._settings.window :])
        recent = [s if math.isfinite(s) else None for s in scores]
        return replace(
            evaluation,
            steps_done=max(steps) + (0 if counts_on else trial.steps_done),
            recent=[*(parent.recent if parent else []), *recent][-self._settings.window :],
        )
