"""The tables of a report."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..failures import by_cause
from ..saved_run import SavedRun, Trained
from ..space.genes import ChoiceGene
from .parts import Table, number, rounded, short
from .study import Study

SELECTION, TEST = "selection, optimistic", "test"
# The table of all individuals must leave the page small enough to mail.
MOST_CELLS, MOST_ROWS, MOST_METRICS = 450_000, 20_000, 8
MOST_GENES, MOST_CAUSES, LOG_LINES, MOST_CONFIG_ROWS = 40, 20, 15, 300


def scores(study: Study) -> Iterator[Table]:
    """The baseline, the best and the ensemble, with the run's own metric first."""
    run = study.run
    if not run.has_winner:
        return
    found: dict[tuple[str, str], dict[str, float]] = {}

    def add(source: str, label: str, values: dict[str, float]) -> None:
        for metric, value in values.items():
            found.setdefault((metric, source), {}).setdefault(label, value)

    for label, values in study.tested.scores.items() if study.tested else []:
        add(TEST, label, values)
    for label, one in {"baseline": run.baseline, "best": run.best}.items():
        if one:
            add(SELECTION, label, {study.metric: one.score})
            add(SELECTION, label, run.selection_scores(one.name) if run.ensemble else {})
    add(SELECTION, "ensemble", run.ensemble.selection_scores if run.ensemble else {})
    order = ("baseline", "best", "ensemble")
    labels = [label for label in order if any(label in row for row in found.values())]
    found.pop(("coverage", SELECTION), None)  # the intervals are made to fit those rows
    keys = sorted(found, key=lambda key: key[0] != study.metric)
    rows = [[*key, *(found[key].get(label) for label in labels)] for key in keys]
    yield Table("scores", "Scores", ["metric", "rows", *labels], rows)


def _shown_params(run: SavedRun, one: Trained) -> dict[str, str]:
    """An option that is a mapping gets its label, since its own genes have rows of their own."""
    genes = run.records[one.name].genes
    labels = {
        gene.place.key: gene.labels[int(genes[gene.place.name])]
        for gene in run.space.genes
        if isinstance(gene, ChoiceGene) and gene.place.name in genes
    }

    def shown(key: str, value: Any) -> str:
        if isinstance(value, dict):
            return labels[key]
        return number(value) if isinstance(value, float | str) else json.dumps(value)

    return {key: shown(key, value) for key, value in one.params.items()}


def best_config(study: Study) -> Iterator[Table]:
    run = study.run
    if not run.has_winner:
        return
    named = {"baseline": run.baseline, "best": run.best}
    params = {label: _shown_params(run, one) for label, one in named.items() if one}
    keys = list(dict.fromkeys(key for own in reversed(params.values()) for key in own))
    rows = [
        [key, *(own.get(key, "") for own in params.values())] for key in keys[:MOST_CONFIG_ROWS]
    ]
    caption = f"The first {len(rows)} of {len(keys):,} genes." if len(rows) < len(keys) else ""
    yield Table("best_config", "The best config", ["gene", *params], rows, caption)


def members(study: Study) -> Iterator[Table]:
    if ensemble := study.run.ensemble:
        rows = [[m.name, m.weight, study.run.records[m.name].score] for m in ensemble.members]
        yield Table("members", "Members", ["individual", "weight", study.metric], rows)


def failures(study: Study) -> Iterator[Table]:
    groups = by_cause(study.results)
    rows = [
        [len(group), first.error, first.name, study.run.store.model(first.name).log_end(LOG_LINES)]
        for group in groups[:MOST_CAUSES]
        for first in group[:1]
    ]
    if rows:
        caption = (
            f"The {MOST_CAUSES} commonest of {len(groups):,} causes."
            if groups[MOST_CAUSES:]
            else ""
        )
        yield Table(
            "failures", "Failures", ["count", "cause", "example", "end of its log"], rows, caption
        )


def _cell(value: Any) -> Any:
    if isinstance(value, bool | list | dict):
        return short(json.dumps(value), 30)
    return short(value, 30) if isinstance(value, str) else value


def individuals(study: Study) -> Iterator[Table]:
    """Best first."""
    if not study.results:
        return
    others = np.setdiff1d(np.arange(len(study.results)), study.ranked)
    rows = np.r_[study.ranked, others][:MOST_ROWS]
    results = [study.results[row] for row in rows]
    columns: list[tuple[str, Any]] = [
        ("individual", [result.name for result in results]),
        (study.metric, study.scores[rows]),
        *(
            (name, [getattr(result, name) for result in results])
            for name in ("status", "operator", "seconds")
        ),
    ]
    metrics = dict.fromkeys(name for r in results for name in r.metrics if name != study.metric)
    room = MOST_CELLS // len(rows) - len(columns) - min(len(metrics), MOST_METRICS)
    for view in itertools.islice(study.genes.values(), min(room, MOST_GENES)):
        values = view.values[rows]
        columns.append(
            (view.name, [short(view.text(v), 20) for v in values] if view.options else values)
        )
    for name in itertools.islice(metrics, MOST_METRICS):
        columns.append((name, [_cell(result.metrics.get(name)) for result in results]))
    is_whole = len(rows) == len(study.results) and len(columns) == 5 + len(study.genes) + len(
        metrics
    )
    caption = "Click a heading to sort by it." + ("" if is_whole else " results.csv has more.")
    cells = list(map(list, zip(*(rounded(values) for _, values in columns), strict=True)))
    yield Table("individuals", "All individuals", [name for name, _ in columns], cells, caption)
