"""Predicting new data with saved individuals."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from .ensemble import Ensemble, Prediction, Probabilities, prediction_of
from .errors import InputError
from .functions import Function
from .plugins import Facts, Model

# The config and the weights folder of an individual, by its name.
Saved = Callable[[str], tuple[dict[str, Any], Path]]
CHUNK_ROWS = 65_536


class ModelPredictor:
    def __init__(self, model: Model, facts: Facts, saved: Saved) -> None:
        self._model, self._facts, self._saved = model, facts, saved
        self._restored: dict[str, Callable[[NDArray[Any]], Prediction]] = {}

    def chunks(self, data: Any) -> Iterator[NDArray[Any]]:
        inputs = self._model.encode(data, self._facts)
        return (
            inputs[start : start + CHUNK_ROWS] for start in range(0, len(inputs) or 1, CHUNK_ROWS)
        )

    def predict(self, ensemble: Ensemble, inputs: NDArray[Any]) -> Prediction:
        for member in ensemble.members:
            if member.name not in self._restored:
                self._restored[member.name] = self._model.restore(
                    *self._saved(member.name), self._facts
                )
        return ensemble.combine(self._restored[member.name](inputs) for member in ensemble.members)


class FunctionPredictor:
    """Calls a user's `predict(config, weights, data)` once per member."""

    def __init__(self, function: Function, saved: Saved) -> None:
        self._function, self._saved = function, saved

    def chunks(self, data: Any) -> Iterator[Any]:
        if isinstance(data, str | os.PathLike):
            from .tables import is_table, read_typed

            if is_table(Path(data)):
                data = read_typed(Path(data))
        yield data

    def predict(self, ensemble: Ensemble, data: Any) -> Prediction:
        return ensemble.combine(self._one(ensemble, m.name, data) for m in ensemble.members)

    def _one(self, ensemble: Ensemble, name: str, data: Any) -> Prediction:
        returned = self._function(*self._saved(name), data)
        wanted = {"point": ["mean"], "normal": ["mean", "std"], "classes": ["proba"]}[ensemble.kind]
        if not isinstance(returned, Mapping):
            parts = returned if isinstance(returned, tuple) else (returned,)
            returned = dict(zip(wanted, parts, strict=False))
        try:
            if not returned.keys() >= set(wanted):
                raise InputError(f"Return {' and '.join(wanted)}, as given to save_predictions.")
            prediction = prediction_of(**{part: returned[part] for part in wanted})
            classes = ensemble.classes or []
            if isinstance(prediction, Probabilities) and prediction.proba.shape[1] != len(classes):
                raise InputError(f"proba needs a column for each of {classes}.")
        except InputError as error:
            raise InputError(f"What predict returned for {name} cannot be used. {error}") from None
        return prediction
