"""Selectors and aggregators on NumPy arrays."""

from .aggregate import Estimate, Prediction, Probabilities, mix
from .ensemble import Ensemble, Member, build_ensemble
from .held_out import HeldOut, prediction_of

__all__ = [
    "Ensemble",
    "Estimate",
    "HeldOut",
    "Member",
    "Prediction",
    "Probabilities",
    "build_ensemble",
    "mix",
    "prediction_of",
]
