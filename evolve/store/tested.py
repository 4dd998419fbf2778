"""The outcome on the test rows, as `tested.npz` keeps it."""

import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..ensemble import Estimate, Prediction, Probabilities
from .files import Arrays


@dataclass(frozen=True)
class Tested:
    """`subject` spells out the ensembles that were scored. `prediction` is that of the last."""

    subject: str
    scores: dict[str, dict[str, float]]
    y: NDArray[Any]
    prediction: Prediction

    def arrays(self) -> Arrays:
        about = np.array(json.dumps([self.subject, self.scores]))
        return {"about": about, "y": self.y, **vars(self.prediction)}

    @classmethod
    def of(cls, about: NDArray[Any], y: NDArray[Any], **parts: NDArray[Any]) -> Self:
        subject, scores = json.loads(about.item())
        return cls(subject, scores, y, (Probabilities if "proba" in parts else Estimate)(**parts))
