"""Reading a run, finished or not. Nothing here unpickles or writes."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from .ensemble import Ensemble, Prediction, build_ensemble
from .errors import EvolveError, InputError, in_file
from .functions import Function, load_function
from .plugins import find_model
from .predictors import FunctionPredictor, ModelPredictor, inputs_of
from .records import Ranking, Result
from .results_table import data_frame, results_table
from .schedules import Stage, schedule
from .settings import Settings
from .space import Space
from .store import RunFolder, Tested
from .store.files import DamagedFile, to_json
from .store.model_folder import has_predictions
from .survivors import Selector, read_held_out, scorer_of, survivors

if TYPE_CHECKING:
    import pandas as pd

_warn = logging.getLogger("evolve").warning


@dataclass(frozen=True)
class Trained:
    """A trained individual. `params` holds only the evolved values, by dotted key."""

    name: str
    score: float
    config: dict[str, Any]
    params: dict[str, Any]
    metrics: dict[str, Any]
    folder: Path


class SavedRun:
    """A run as it was when it was loaded."""

    def __init__(self, folder: RunFolder, predict: Function | str | None = None) -> None:
        self.store = folder
        self.folder = folder.path
        self.manifest = folder.read_manifest()
        self.settings = self.manifest.settings
        self.state = folder.read_state(_warn)
        self._predict = predict
        self.space = Space(self.manifest.config)
        self.records = folder.read_results(_warn)
        self.best_first = Ranking(self.settings.direction).best_first(self.records.values())

    def __fspath__(self) -> str:
        """A run can be given wherever the path of one can."""
        return str(self.folder)

    def __repr__(self) -> str:
        best = f", best score {self.best.score:.5g}" if self.best_first else ""
        return f"<Run {self.store.shown}: {len(self.records)} evaluations{best}>"

    def _trained(self, result: Result) -> Trained:
        assert result.score is not None
        genome = self.space.genome(result.genes)
        config, params = self.space.config(genome), self.space.params(genome)
        folder = self.store.model(result.name).path
        return Trained(result.name, result.score, config, params, result.metrics, folder)

    @property
    def has_winner(self) -> bool:
        return bool(self.best_first)

    @property
    def best(self) -> Trained:
        if not self.best_first:
            raise EvolveError(
                f"No individual of {self.store.shown} has a score yet. "
                f"Go on with: {self.store.command('resume')}"
            )
        return self._trained(self.best_first[0])

    @property
    def baseline(self) -> Trained | None:
        """None if it failed or has not finished."""
        found = (result for result in self.best_first if result.operator == "baseline")
        return next(map(self._trained, found), None)

    @cached_property
    def schedule(self) -> list[Stage]:
        """The trainings that made the best individual's weights, oldest first."""
        return schedule(self.records[self.best.name], self.records, self.space)

    @cached_property
    def results(self) -> "pd.DataFrame":
        """A row per evaluation, as in results.csv."""
        return data_frame(*results_table(self.space, self.records.values()))

    @cached_property
    def ensemble(self) -> Ensemble | None:
        """None if it is off, or no individual saved predictions."""
        try:
            saved = self.store.read_ensemble()
        except DamagedFile as damage:
            _warn(f"{damage} Selecting again.")
            saved = None
        if saved and all(member.name in self.records for member in saved.members):
            return saved
        return self.select(self.settings)

    def select(self, settings: Settings) -> Ensemble | None:
        """The ensemble that these settings give for the present survivors."""
        members = self.store.last_members()
        candidates = survivors(settings, self.best_first, members, self.records)
        return Selector(self.store, settings, _warn).select(candidates)

    def _alone(self, name: str) -> Ensemble:
        """One individual, calibrated on its own held-out predictions."""
        if not has_predictions(self.records[name]):
            raise InputError(
                f"{self.store.shown} cannot predict, because {name} saved no predictions. Call "
                "trial.save_predictions in the objective, or use best_config.json directly."
            )
        held_out = {name: read_held_out(self.store, name)}
        return build_ensemble(held_out, "top_k", 1, scorer_of(self.settings))

    @cached_property
    def _best_alone(self) -> Ensemble:
        return self._alone(self.best.name)

    def _saved(self, name: str) -> tuple[dict[str, Any], Path]:
        model = self.store.model(name)
        if model.is_pruned:
            raise EvolveError(
                f"The weights of {name} were not kept. Train it again in a new run, "
                f"with --initial {model.config}"
            )
        try:
            model.verify(self.records[name])
        except DamagedFile as damage:
            raise EvolveError(
                f"{damage} Train it again with: {self.store.command('resume')}"
            ) from None
        return self._trained(self.records[name]).config, model.weights

    @cached_property
    def _predictor(self) -> ModelPredictor | FunctionPredictor:
        if self.settings.model:
            return ModelPredictor(find_model(self.settings.model), self.manifest.facts, self._saved)
        function = self._predict or self.settings.predict
        if function is None:
            raise InputError(
                f"{self.store.shown} names no function f(config, weights, data) to predict with. "
                "Give --predict file.py:name, or evolve.load(run, predict=f)."
            )
        if isinstance(function, str):
            with in_file(self.store.shown):
                folders = [Path.cwd()] if self._predict else self.manifest.folders
                function = load_function("evolve.predict", function, folders)
        return FunctionPredictor(function, self._saved)

    def predict(self, data: Any, best: bool = False, **reading: Any) -> "pd.DataFrame":
        """A row of predictions per row of `data`, from the ensemble or the `best` individual.

        `reading` gives options such as `encoding` or `header` for a file unlike the training file.
        """
        import pandas as pd

        first, *others = self.predict_in_parts(data, best, **reading)
        frame = pd.concat([first, *others], ignore_index=True) if others else first
        if isinstance(data, pd.DataFrame | pd.Series) and len(data) == len(frame):
            frame.index = data.index
        return frame

    def predict_in_parts(
        self, data: Any, best: bool = False, **reading: Any
    ) -> Iterator["pd.DataFrame"]:
        """The rows of `predict`. A built-in model holds only a part of a long table at a time."""
        import pandas as pd

        ensemble = (None if best else self.ensemble) or self._best_alone
        for inputs, files in self._predictor.prepare(data, reading):
            columns = ensemble.columns(self._predictor.predict(ensemble, inputs))
            yield pd.DataFrame({"file": files, **columns} if files else columns)

    def held_out(self, ensemble: Ensemble) -> tuple[NDArray[Any], Prediction]:
        """The targets of the selection rows, and what `ensemble` predicts for them."""
        members = [read_held_out(self.store, member.name) for member in ensemble.members]
        return members[0].y, ensemble.combine(member.prediction for member in members)

    def selection_scores(self, name: str) -> dict[str, float]:
        """One individual's, like the ensemble's; none if its predictions cannot be read."""
        try:
            return self._alone(name).selection_scores
        except (EvolveError, TypeError):
            return {}

    @cached_property
    def tested(self) -> Tested | None:
        """How it does on the test rows. That takes long, so a finished run has it on disk."""
        if not self.manifest.has_test_rows or not self.best_first:
            return None
        baseline = self.baseline
        has_baseline = baseline and not self.store.model(baseline.name).is_pruned
        named = {
            "baseline": self._alone(baseline.name) if baseline and has_baseline else None,
            "best": self._best_alone,
            "ensemble": self.ensemble,
        }
        ensembles = {label: ensemble for label, ensemble in named.items() if ensemble}
        subject = to_json(ensembles)
        if (saved := self.store.read_tested()) and saved.subject == subject:
            return saved
        test, scores = self.store.read_test_data(), {}
        inputs = inputs_of(find_model(str(self.settings.model)), test)
        for label, ensemble in ensembles.items():
            prediction = self._predictor.predict(ensemble, inputs)
            scores[label] = ensemble.scores(prediction, test["y"])
        return Tested(subject, scores, test["y"], prediction)

    @property
    def test_scores(self) -> dict[str, dict[str, float]]:
        """Scores of the baseline, the best and the ensemble on the test rows, if there are any."""
        return self.tested.scores if self.tested else {}
