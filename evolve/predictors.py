"""Predicting new data with saved individuals."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .ensemble import Ensemble, Prediction, Probabilities, prediction_of
from .ensemble.aggregate import concatenate
from .errors import EvolveError, InputError
from .functions import Function, describe
from .plugins import Facts, Inputs, Model, Ragged
from .schema import parse
from .store.files import Arrays

# The config and the weights folder of an individual, by its name.
Saved = Callable[[str], tuple[dict[str, Any], Path]]
CHUNK_ROWS = 8192


def inputs_of(model: Model, test: Arrays) -> NDArray[Any]:
    return model.unpack(test) if isinstance(model, Ragged) else test["inputs"]


class ModelPredictor:
    def __init__(self, model: Model, facts: Facts, saved: Saved) -> None:
        self._model, self._facts, self._saved = model, facts, saved
        self._restored: dict[str, Callable[[NDArray[Any]], Prediction]] = {}

    def prepare(self, data: Any, reading: Mapping[str, Any]) -> Iterable[Inputs]:
        encoded = self._model.encode(data, self._facts, reading)
        return [encoded] if isinstance(encoded, Inputs) else encoded

    def predict(self, ensemble: Ensemble, inputs: NDArray[Any]) -> Prediction:
        for member in ensemble.members:
            if member.name not in self._restored:
                self._restored[member.name] = self._model.restore(
                    *self._saved(member.name), self._facts
                )
        members = [self._restored[member.name] for member in ensemble.members]
        chunks = np.array_split(inputs, len(inputs) // CHUNK_ROWS + 1)
        return concatenate([ensemble.combine(each(chunk) for each in members) for chunk in chunks])


class FunctionPredictor:
    """Calls a user's `predict(config, weights, data)` once per member."""

    def __init__(self, function: Function, saved: Saved) -> None:
        self._function, self._saved = function, saved

    def prepare(self, data: Any, reading: Mapping[str, Any]) -> Iterable[Inputs]:
        from . import tables  # pandas is slow to import, and a run does not need it

        if isinstance(data, str | os.PathLike) and tables.is_table(Path(data)):
            data = tables.read_typed(Path(data), parse(tables.Reading, "data", reading))
        return [Inputs(data)]

    def predict(self, ensemble: Ensemble, data: Any) -> Prediction:
        return ensemble.combine(self._one(ensemble, m.name, data) for m in ensemble.members)

    def _one(self, ensemble: Ensemble, name: str, data: Any) -> Prediction:
        config, weights = self._saved(name)
        try:
            returned = self._function(config, weights, data)
        except Exception as error:
            raise EvolveError(
                f"The predict function failed for {name} with {describe(error)}. "
                "Check that the data has what it needs."
            ) from error
        wanted = {"point": ["mean"], "normal": ["mean", "std"], "classes": ["proba"]}[ensemble.kind]
        if not isinstance(returned, Mapping):
            parts = returned if isinstance(returned, tuple) else (returned,)
            returned = dict(zip(wanted, parts, strict=False))
        try:
            if not returned.keys() >= set(wanted):
                raise InputError(f"Return {' and '.join(wanted)}, as given to save_predictions.")
            prediction = prediction_of(**{part: returned[part] for part in wanted})
            rows, expected = len(prediction.noise), list(getattr(data, "shape", ()))
            if len(expected) == 2 and rows != expected[0]:
                raise InputError(f"It has {rows:,} rows, but the data has {expected[0]:,}.")
            classes = ensemble.classes or []
            if isinstance(prediction, Probabilities) and prediction.proba.shape[1] != len(classes):
                raise InputError(f"proba needs a column for each of {classes}.")
        except InputError as error:
            raise InputError(f"What predict returned for {name} cannot be used. {error}") from None
        return prediction
