"""A selected and calibrated ensemble."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .aggregate import MIN_VARIANCE, MINIMIZED, Estimate, Prediction, Probabilities, mix, of_rows
from .held_out import HeldOut
from .scorers import scores_of
from .selectors import MAX_ROWS, SELECTORS, Candidates

COVERAGE = 0.9
# Resamplings of the rows, to tell a real loss on the user's metric from chance.
RESAMPLES = 20


@dataclass(frozen=True)
class Member:
    name: str
    weight: float


@dataclass(frozen=True)
class Ensemble:
    """The calibration comes from held-out rows.

    `noise` is the aleatoric variance for members that predict none, `variance_scale` multiplies
    both variances, and the interval reaches `interval_width` deviations to each side.
    `selection_scores` come from the rows that chose the members, and so are optimistic.
    `scorer` is one of scikit-learn's, which is reported beside the usual scores.
    """

    members: list[Member]
    method: str
    kind: str
    classes: list[Any] | None
    noise: float = 0.0
    variance_scale: float = 1.0
    interval_width: float = 0.0
    selection_scores: dict[str, float] = field(default_factory=dict)
    scorer: str | None = None

    @property
    def metric(self) -> str:
        """The score that selection minimizes."""
        return {"point": "rmse", "normal": "nll", "classes": "log_loss"}[self.kind]

    def combine(self, predictions: Iterable[Prediction]) -> Prediction:
        """The calibrated mixture of one prediction per member."""
        mixture = mix(predictions, (member.weight for member in self.members))
        if isinstance(mixture, Probabilities):
            return mixture
        noise = (mixture.noise + self.noise) * self.variance_scale
        return Estimate(mixture.mean, noise, mixture.spread * self.variance_scale)

    def columns(self, prediction: Prediction) -> dict[str, NDArray[Any]]:
        if isinstance(prediction, Probabilities):
            labels = self.classes or []
            return {
                "prediction": np.array(labels)[prediction.proba.argmax(axis=1)],
                **{f"p_{label}": prediction.proba[:, i] for i, label in enumerate(labels)},
                "aleatoric": prediction.noise,
                "epistemic": prediction.spread,
            }
        std = np.sqrt(prediction.variance)
        return {
            "prediction": prediction.mean,
            "std": std,
            "aleatoric": np.sqrt(prediction.noise),
            "epistemic": np.sqrt(prediction.spread),
            "lower": prediction.mean - self.interval_width * std,
            "upper": prediction.mean + self.interval_width * std,
        }

    def scores(self, prediction: Prediction, y: NDArray[Any]) -> dict[str, float]:
        scores = scores_of(prediction, y, self.scorer)
        scores = {name: score for name, score in scores.items() if not math.isnan(score)}
        if isinstance(prediction, Estimate):
            reach = self.interval_width * np.sqrt(prediction.variance)
            scores["coverage"] = float(np.mean(np.abs(prediction.mean - y) <= reach))
        return scores


def _calibrated(ensemble: Ensemble, mixture: Estimate, y: NDArray[Any]) -> Ensemble:
    squared = (mixture.mean - y) ** 2
    noise = 0.0
    if ensemble.kind == "point":
        # What disagreement leaves unexplained; some always stays, or agreeing members seem certain.
        noise = float(max(squared.mean() - mixture.spread.mean(), squared.mean() / 4))
    ratios = np.sort(squared / (mixture.variance + noise))
    scale = max(float(ratios.mean()), MIN_VARIANCE)
    # The split-conformal quantile: it assumes nothing about the shape of the errors.
    rank = min(len(y), math.ceil((len(y) + 1) * COVERAGE))
    width = math.sqrt(ratios[rank - 1] / scale)
    return replace(ensemble, noise=noise, variance_scale=scale, interval_width=width)


def _is_clearly_worse(mixture: Prediction, best: HeldOut, metric: str) -> bool:
    """By more than two standard errors, which allows for the luck in being the best."""

    def shortfall(rows: NDArray[np.intp]) -> float:
        own, other = (
            scores_of(of_rows(each, rows), best.y[rows], metric)[metric]
            for each in (mixture, best.prediction)
        )
        return own - other if metric in MINIMIZED else other - own

    rng = np.random.default_rng(0)
    rows = rng.permutation(len(best.y))[:MAX_ROWS]
    if not (observed := shortfall(rows)) > 0:
        return False
    resampled = [shortfall(rng.choice(rows, len(rows))) for _ in range(RESAMPLES)]
    return bool(observed > 2 * np.nanstd([observed, *resampled]))


def build_ensemble(
    held_out: Mapping[str, HeldOut], method: str, size: int, scorer: str | None = None
) -> Ensemble:
    """Select from candidates that are given best first and predict the same rows.

    `greedy` goes by the likelihood. Where that costs the `scorer`, it gets fewer candidates.
    """
    ensemble, names = _select(held_out, method, size, scorer), list(held_out)
    if method != "greedy" or not scorer or scorer == ensemble.metric or len(names) == 1:
        return ensemble
    mixture = ensemble.combine(held_out[member.name].prediction for member in ensemble.members)
    if not _is_clearly_worse(mixture, held_out[names[0]], scorer):
        return ensemble
    return build_ensemble({n: held_out[n] for n in names[: len(names) // 2]}, method, size, scorer)


def _select(
    held_out: Mapping[str, HeldOut], method: str, size: int, scorer: str | None
) -> Ensemble:
    names, first = list(held_out), next(iter(held_out.values()))
    weights = SELECTORS[method](Candidates(list(held_out.values())), size)
    members = [
        Member(names[index], float(weights[index] / weights.sum()))
        for index in np.argsort(-weights, kind="stable")
        if weights[index] > 0
    ]
    predictions = [held_out[member.name].prediction for member in members]
    ensemble = Ensemble(members, method, first.kind, first.classes, scorer=scorer)
    if isinstance(mixture := ensemble.combine(predictions), Estimate):
        ensemble = _calibrated(ensemble, mixture, first.y)
    scores = ensemble.scores(ensemble.combine(predictions), first.y)
    return replace(ensemble, selection_scores=scores)
