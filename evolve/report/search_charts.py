"""How the score and the genes went over the run."""

from collections.abc import Iterator

import numpy as np

from ..schedules import lineage
from ..space.genes import Values
from .parts import (
    BLUE,
    GREY,
    INK,
    SKY,
    Chart,
    Spec,
    band,
    bars,
    counting,
    evenly,
    line,
    points,
    time_unit,
    titled,
)
from .study import GeneView, Study

MOST_GENES, MOST_BARS, MOST_GENERATIONS = 12, 12, 300


def _best_so_far(study: Study, x: Values) -> Spec:
    rows = study.ranked[np.argsort(x[study.ranked], kind="stable")]
    best = (np.maximum if study.maximizes else np.minimum).accumulate(study.scores[rows])
    steps = np.flatnonzero(np.r_[True, np.diff(best) != 0])
    along, heights = np.r_[x[rows][steps], x.max()], study.axis.placed(np.r_[best[steps], best[-1]])
    return line("best so far", along, heights, INK, shape="hv") | {"hoverinfo": "skip"}


def progress_charts(study: Study) -> Iterator[Chart]:
    if not len(study.ranked):
        return
    finished = np.array([result.finished for result in study.results])
    unit, seconds = time_unit(finished.max())
    axes = {
        "evaluations": (np.arange(1.0, len(finished) + 1), counting("evaluation", len(finished))),
        "time": (finished / seconds, titled(f"running time, {unit}")),
    }
    for name, (x, axis) in axes.items():
        caption = (
            "Each point is an individual. Where the line has gone flat, more search gains little."
        )
        if name == "time":
            caption = "The same, by the time at which each finished."
        traces = [_best_so_far(study, x), *study.individuals(study.shown, x)]
        yield Chart(
            f"score_by_{name}",
            f"Score against {name}",
            caption + study.thinning,
            traces,
            axis,
            study.axis.spec,
        )
    yield from _spread(study)
    yield from _importance(study)


def _spread(study: Study) -> Iterator[Chart]:
    scored = np.flatnonzero(~np.isnan(study.scores))
    generations, starts = np.unique(study.generations[scored], return_index=True)
    if len(generations) < 2:
        return
    groups = np.split(study.axis.placed(study.scores)[scored], starts[1:])
    kept = evenly(len(groups), MOST_GENERATIONS)
    low, lower, median, upper, high = np.array(
        [np.quantile(groups[i], [0, 0.25, 0.5, 0.75, 1]) for i in kept]
    ).T
    x = generations[kept].tolist()
    yield Chart(
        "spread",
        "Spread in each generation",
        "The scores of the individuals trained in each generation. A narrowing band means that "
        "the search is closing in.",
        [
            band("all", x, low, high, SKY),
            band("middle half", x, lower, upper, BLUE),
            line("median", x, median, INK),
        ],
        counting("generation", len(generations)),
        study.axis.spec,
    )


def _importance(study: Study) -> Iterator[Chart]:
    if study.importance is None or len(study.genes) < 2:
        return
    columns = list(study.genes)[:MOST_BARS]
    traces, axis = bars([study.genes[column].name for column in columns], study.importance[columns])
    yield Chart(
        "importance",
        "Gene importance",
        "How much the score changes with each gene over its whole range, alone or with others. "
        "It is an estimate, from a model fitted to the results."
        + (f" These are the first {MOST_BARS}." if len(study.genes) > MOST_BARS else ""),
        traces,
        titled("share of all effects", tickformat=".0%"),
        axis,
    )


def _spread_out(view: GeneView) -> Values:
    """Points on one option would hide each other."""
    jitter = np.random.default_rng(0).uniform(-0.15, 0.15, len(view.values))
    return view.position(view.values) + (jitter if view.options else 0)


def gene_charts(study: Study) -> Iterator[Chart]:
    for view in list(study.genes.values())[:MOST_GENES]:
        values, generations = _spread_out(view), study.generations.astype(float)
        if len(study.ranked):
            traces = study.individuals(study.shown, values)
            yield Chart(
                f"{view.name} against the score",
                f"Score against {view.name}",
                "",
                traces,
                view.axis,
                study.axis.spec,
                height=270,
            )
        traces = study.individuals(study.shown, generations, values)
        axis = counting("generation", np.ptp(generations))
        yield Chart(
            f"{view.name} by generation",
            f"{view.name} over the generations",
            "",
            traces,
            axis,
            view.axis,
            height=270,
        )


def schedule_charts(study: Study) -> Iterator[Chart]:
    if study.run.settings.strategy not in ("pbt", "replay") or not len(study.ranked):
        return
    winner = [study.row_of[r.name] for r in lineage(study.run.best_first[0], study.run.records)]
    steps = np.array([result.steps_done or np.nan for result in study.results], float)
    perturbed = [view for view in study.genes.values() if view.gene.place.perturbs]
    for view in perturbed[:MOST_GENES]:
        values = view.position(view.values)
        others = points("all members", steps[study.shown], values[study.shown], GREY, opacity=0.5)
        path = line(
            "the winner's line",
            [0, *steps[winner]],
            values[winner[:1] + winner],
            BLUE,
            shape="vh",
            width=3,
        )
        traces = [
            others | {"individuals": study.shown.tolist()},
            path | {"individuals": winner[:1] + winner},
        ]
        yield Chart(
            f"schedule of {view.name}",
            f"Schedule of {view.name}",
            "",
            traces,
            titled("training steps"),
            view.axis,
            height=270,
        )
