"""The ensemble: its members, and how good and how honest its predictions are."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..ensemble import Ensemble, Estimate, Probabilities
from ..ensemble.ensemble import COVERAGE
from ..plugins import Tabular, find_model
from .parts import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    SKY,
    Chart,
    Spec,
    band,
    bars,
    evenly,
    line,
    listed_axis,
    points,
    titled,
)
from .study import Study

MOST_ROWS, MOST_CLASSES, MOST_MEMBERS, CURVE_POINTS, BINS = 2000, 30, 24, 300, 10
# The fitted curve reaches this share of the data's range beyond each end.
BEYOND = 0.35
_PERCENT = {"tickformat": ".0%", "range": [-0.02, 1.02]}


def ensemble_charts(study: Study) -> Iterator[Chart]:
    run = study.run
    if not (ensemble := run.ensemble):
        return
    if len(ensemble.members) > 1:
        members = ensemble.members[:MOST_MEMBERS]
        (trace,), axis = bars([member.name for member in members], (m.weight for m in members))
        trace |= {"individuals": [study.row_of[member.name] for member in members]}
        caption = "The share of each member in every prediction."
        x, height = titled("weight", tickformat=".0%"), max(320, 20 * len(members) + 60)
        yield Chart("weights", "Members and weights", caption, [trace], x, axis, height=height)
    if tested := study.tested:
        y, prediction, source = tested.y, tested.prediction, "On the test rows."
    else:
        y, prediction = run.held_out(ensemble)
        source = "On the rows that selected the ensemble, which flatter it."
    if isinstance(prediction, Probabilities):
        yield _confusion(ensemble, y, prediction, source)
        yield _reliability(y, prediction, source)
    else:
        yield _against_observed(y, prediction, source)
        yield _coverage(ensemble, y, prediction, source)
        yield from _fitted_curve(study)


def _diagonal(low: float, high: float) -> Spec:
    return line("perfect", [low, high], [low, high], GREY, dash="dash", width=1) | {
        "hoverinfo": "skip"
    }


def _against_observed(y: NDArray[Any], prediction: Estimate, source: str) -> Chart:
    rows = evenly(len(y), MOST_ROWS)
    traces = [
        points("rows", y[rows], prediction.mean[rows], BLUE, size=5, opacity=0.5),
        _diagonal(y.min(), y.max()),
    ]
    caption = f"The closer to the diagonal, the better. {source}"
    return Chart(
        "predicted",
        "Predicted against observed",
        caption,
        traces,
        titled("observed"),
        titled("predicted"),
    )


def _coverage(ensemble: Ensemble, y: NDArray[Any], prediction: Estimate, source: str) -> Chart:
    levels = np.linspace(0.05, 0.95, 19)
    errors = np.abs(prediction.mean - y) / np.sqrt(prediction.variance)
    covered = [float(np.mean(errors <= NormalDist().inv_cdf((1 + level) / 2))) for level in levels]
    own = ensemble.scores(prediction, y)["coverage"]
    return Chart(
        "coverage",
        "Interval coverage",
        f"Below the diagonal, intervals are too narrow. The {COVERAGE:.0%} interval from lower to "
        f"upper holds {own:.1%} of the rows. {source}",
        [
            _diagonal(0, 1),
            line("normal intervals from std", levels, covered, BLUE),
            points("lower to upper", [COVERAGE], [own], ORANGE, size=11, opacity=1),
        ],
        titled("rows that an interval should hold", **_PERCENT),
        titled("rows that it holds", **_PERCENT),
    )


def _fitted_curve(study: Study) -> Iterator[Chart]:
    run = study.run
    model = find_model(run.settings.model) if run.settings.model else None
    if not isinstance(model, Tabular) or not (names := model.lone_input(run.manifest.facts)):
        return
    data = run.store.read_data()
    x, y = data["inputs"][:, 0], data["y"]
    low, high = np.nanmin(x), np.nanmax(x)
    grid = np.linspace(low - BEYOND * (high - low), high + BEYOND * (high - low), CURVE_POINTS)
    predicted, rows = run.predict({names[0]: grid}), evenly(len(y), MOST_ROWS)
    mean = predicted["prediction"].to_numpy()
    bands = [
        band(name, grid, mean - 2 * predicted[column], mean + 2 * predicted[column], colour)
        for name, column, colour in [
            ("aleatoric: noise in the data", "aleatoric", SKY),
            ("epistemic: members disagree", "epistemic", ORANGE),
        ]
    ]
    reach = 0.6 * np.ptp(y)
    yield Chart(
        "fitted_curve",
        "Fitted curve",
        "Each band reaches two standard deviations to each side. Away from the data, the "
        "epistemic band should widen.",
        [
            *bands,
            points("data", x[rows], y[rows], "#55606c", size=3.5, opacity=0.5),
            line("prediction", grid, mean, INK),
        ],
        titled(names[0], range=[grid[0], grid[-1]]),
        titled(names[1], range=[float(y.min() - reach), float(y.max() + reach)]),
        is_wide=True,
        height=400,
    )


def _confusion(
    ensemble: Ensemble, y: NDArray[Any], prediction: Probabilities, source: str
) -> Chart:
    labels = list(map(str, ensemble.classes or []))
    counts = np.zeros((len(labels), len(labels)), int)
    np.add.at(counts, (y, prediction.proba.argmax(axis=1)), 1)
    mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    kept = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES])
    shares = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))[np.ix_(kept, kept)]
    places, axis = list(range(len(kept))), listed_axis([labels[index] for index in kept], 16)
    trace = {
        "type": "heatmap",
        "x": places,
        "y": places,
        "z": np.sqrt(shares).round(3).tolist(),  # so that a few mistakes still show
        "text": [
            [str(count or "") for count in row] for row in counts[np.ix_(kept, kept)].tolist()
        ],
        "texttemplate": "%{text}",
        "hoverinfo": "text",
        "colorscale": [[0, "white"], [1, BLUE]],
        "zmin": 0,
        "zmax": 1,
        "showscale": False,
    }
    caption = f"Counts of rows; those off the diagonal are mistakes. {source}"
    caption += (
        f" It shows the {len(kept)} most confused classes." if len(kept) < len(labels) else ""
    )
    x_axis = titled("predicted class", showgrid=False, **axis)
    y_axis = titled("true class", showgrid=False, autorange="reversed", **axis)
    return Chart(
        "confusion",
        "Confusion matrix",
        caption,
        [trace],
        x_axis,
        y_axis,
        len(kept) > 12,
        max(320, 22 * len(kept) + 90),
    )


def _reliability(y: NDArray[Any], prediction: Probabilities, source: str) -> Chart:
    confidence, is_right = prediction.proba.max(axis=1), prediction.proba.argmax(axis=1) == y
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    counts = np.bincount(bins)
    x, right = (
        np.bincount(bins, values)[counts > 0] / counts[counts > 0]
        for values in (confidence, is_right)
    )
    counts = counts[counts > 0]
    dots = points(
        "ensemble", x, right, BLUE, size=(6 + 16 * np.sqrt(counts / counts.max())).round(1).tolist()
    )
    texts = [
        f"{count:,} rows: {share:.0%} right" for count, share in zip(counts, right, strict=True)
    ]
    return Chart(
        "reliability",
        "Reliability",
        f"Below the diagonal it is too sure of itself. Larger dots hold more rows. {source}",
        [_diagonal(0, 1), dots | {"hovertext": texts, "hoverinfo": "text", "cliponaxis": False}],
        titled("probability of the predicted class", **_PERCENT),
        titled("share that is right", **_PERCENT),
    )
