"""The part of the history that a surrogate learns from: bounded, so that long runs stay quick."""

import itertools
from dataclasses import dataclass

import numpy as np

from ..records import History, Result
from ..space.genes import Values
from ..surrogates.surrogate import Examples, targets

# The variance of a projected score as a target, which has a variance of 1 in all.
PROJECTION_DOUBT = 0.2


@dataclass(frozen=True)
class Evidence:
    results: list[Result]
    examples: Examples


def evidence(history: History, count: int, most: int) -> Evidence:
    """Up to `most` of the first `count` results: the best, the latest, and a spread of all.

    `count` must be the end of a generation.
    """
    trained = history.trained
    if count <= most:
        results = trained[:count]
    else:
        last = trained[count - 1].population
        best = (result for result in history.best_trained() if result.population <= last)
        spread = (trained[i] for i in np.linspace(0, count - 1, most // 4, dtype=int))
        chosen = {result.name: result for result in (*itertools.islice(best, most // 2), *spread)}
        for index in itertools.takewhile(lambda _: len(chosen) < most, reversed(range(count))):
            chosen[trained[index].name] = trained[index]
        results = list(chosen.values())
    scores = (r.projected_score if r.status == "stopped" else r.score for r in results)
    losses = np.array([np.inf if s is None else history.ranking.loss(s) for s in scores])
    genomes = np.array([history.genomes[result.name] for result in results])
    doubts = PROJECTION_DOUBT * np.array([result.status == "stopped" for result in results])
    return Evidence(results, Examples(genomes, targets(losses), doubts))


def pending_genomes(history: History, most: int) -> list[Values]:
    """Those of the individuals that are still out, or an even spread of them."""
    names = [m.name for members in history.pending for m in members if not m.is_elite]
    rows = np.linspace(0, len(names) - 1, min(most, len(names)), dtype=int)
    return [history.genomes[names[row]] for row in rows]
