"""What the results show, in plain words. Each finding is made only when the data bears it out."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..space.genes import NumberGene, Values
from ..units import span
from ..watching.overview import idleness_of
from .parts import number, short
from .study import GeneView, Study

FEWEST_RESULTS = 12
# A share of a gene's range, and two shares of all genes' effects.
EDGE, MINOR, NEGLIGIBLE = 0.05, 0.04, 0.01
RESULTS_TO_CLEAR_A_GENE = 40
# How far a correlation of a gene with the ranks must be from 0, in standard errors.
LEAST_DEVIATIONS = 2.8
# The likelihood-ratio statistic that a split of one gene must reach, which chance seldom gives.
LEAST_EVIDENCE = 13
# The last quarter's gain, as a share of the way from a typical first score, is notable or trifling.
NOTABLE_GAIN, TRIFLING_GAIN = 0.1, 0.04


class Finding(NamedTuple):
    kind: str
    headline: str
    detail: str


def findings(study: Study) -> list[Finding]:
    checks = (_sameness, _trend, _edges, _failure_region, _idle_genes, _idle_slots)
    return [finding for check in checks for finding in check(study)]


def _is_flat(study: Study) -> bool:
    return len(study.ranked) > 2 and study.scores[study.ranked[0]] == study.scores[study.ranked[-1]]


def _sameness(study: Study) -> Iterator[Finding]:
    if _is_flat(study):
        advice = "Check that the objective uses the evolved values, and returns its score."
        yield Finding("same", "Every individual has the same score.", advice)


def _trend(study: Study) -> Iterator[Finding]:
    count, ranked = len(study.results), study.ranked
    earlier = ranked[ranked < count * 3 // 4]
    is_open = study.run.state.ended_by != "exhausted" and study.run.settings.strategy != "replay"
    if count < FEWEST_RESULTS or not len(earlier) or not is_open or _is_flat(study):
        return
    best, before = study.scores[ranked[0]], study.scores[earlier[0]]
    typical = np.median(study.scores[np.sort(ranked)[: study.run.settings.population]])
    # Halving a loss is notable, however far it has already come.
    scale = min(abs(typical - best), abs(best) or math.inf)
    if abs(before - best) > NOTABLE_GAIN * scale:
        yield Finding(
            "rising",
            "The score was still improving.",
            f"The last quarter of the run took it from {number(before)} to {number(best)}, "
            "so going on is likely to pay.",
        )
    elif count >= 4 * FEWEST_RESULTS and abs(before - best) <= TRIFLING_GAIN * scale:
        gain = "nothing" if before == best else f"only {abs(before - best):.2g}"
        yield Finding(
            "level",
            "The score has levelled off.",
            f"The last {count - count * 3 // 4:,} evaluations gained {gain}. More of the same is "
            "unlikely to help; wider ranges or other genes may.",
        )


def _matters(study: Study, column: int) -> bool:
    """The best may share the value of a gene by descent, and not because it is good."""
    if study.importance is not None:
        return bool(study.importance[column] >= min(MINOR, 1 / len(study.genes)))
    values = study.genomes[study.ranked, column]
    values = values[~np.isnan(values)]
    if len(np.unique(values)) < 2:
        return False
    correlation = np.corrcoef(values, np.arange(len(values)))[0, 1]
    return bool(abs(correlation) * math.sqrt(len(values)) > LEAST_DEVIATIONS)


def _edges(study: Study) -> Iterator[Finding]:
    # Copies of one member are no independent witnesses.
    if (
        len(study.ranked) < FEWEST_RESULTS
        or study.run.settings.strategy == "pbt"
        or _is_flat(study)
    ):
        return
    top, found = study.ranked[: min(10, max(3, len(study.ranked) // 10))], []
    for column, view in study.genes.items():
        gene = view.gene
        if not isinstance(gene, NumberGene) or gene.count < 4 or not _matters(study, column):
            continue
        units = gene.to_unit(view.values[top])
        for side, bound, gaps in [("lower", gene.low, units), ("upper", gene.high, 1 - units)]:
            if gaps[0] <= EDGE and np.mean(gaps <= 2 * EDGE) > 0.65:
                found.append(f"{short(view.name)} at its {side} bound of {view.text(bound)}")
    if found:
        yield Finding(
            "edge",
            "The best values sit on the edge of a range.",
            f"The best individuals have {_listed(found)}. "
            "Where the value can go further, widen the range.",
        )


def _listed(items: list[str], most: int = 5) -> str:
    items = items if len(items) <= most else [*items[: most - 1], f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _idle_genes(study: Study) -> Iterator[Finding]:
    """A small share says little where there are so many genes that all shares are small."""
    if study.importance is None or len(study.ranked) < RESULTS_TO_CLEAR_A_GENE:
        return
    names = [
        short(view.name)
        for column, view in study.genes.items()
        if study.importance[column] < min(NEGLIGIBLE, 0.1 / len(study.genes))
        and not np.isnan(view.values).any()
        and len(np.unique(view.values)) >= min(view.gene.count, 5)
    ]
    if names:
        yield Finding(
            "no difference",
            f"{_listed(names)} made no difference that shows.",
            "Over these ranges the other genes decide the score. Fixing "
            f"{'it' if len(names) == 1 else 'them'} would leave more of the search for those.",
        )


def _log_likelihood(hits: Values, counts: Values) -> Values:
    shares = np.clip(hits / np.maximum(counts, 1), 1e-12, 1 - 1e-12)
    return hits * np.log(shares) + (counts - hits) * np.log1p(-shares)


def _worst_region(view: GeneView, failed: Values) -> tuple[float, str, int, int]:
    """The option or the end of the range that best explains the failures."""
    active = ~np.isnan(view.values)
    levels, inverse = np.unique(view.values[active], return_inverse=True)
    hits, counts = (np.bincount(inverse, w).astype(float) for w in (failed[active], None))
    forms = ["is {}"]
    if not view.options:
        hits, counts = (np.r_[a.cumsum(), a[::-1].cumsum()[::-1]] for a in (hits, counts))
        forms = ["is {} or less", "is {} or more"]
    total, size = failed.sum(keepdims=True), np.array([float(len(failed))])
    split = _log_likelihood(hits, counts) + _log_likelihood(total - hits, size - counts)
    gains = 2 * (split - _log_likelihood(total, size)) * (hits / counts > total / size)
    best = int(gains.argmax())
    region = forms[best // len(levels)].format(short(view.text(levels[best % len(levels)])))
    return gains[best], f"{short(view.name)} {region}", int(hits[best]), int(counts[best])


def _failure_region(study: Study) -> Iterator[Finding]:
    failed = (study.status == "failed").astype(float)
    if not 3 <= failed.sum() < len(failed) or not study.genes:
        return
    gain, region, hits, count = max(_worst_region(view, failed) for view in study.genes.values())
    if gain > LEAST_EVIDENCE + 2 * math.log(len(study.genes)) and hits >= failed.sum() / 2:
        yield Finding(
            "failures",
            f"Failures gather where {region}.",
            f"There {hits:,} of {count:,} individuals failed, and elsewhere "
            f"{int(failed.sum()) - hits:,} of {len(failed) - count:,}. Mend the cause, or leave "
            "that region out.",
        )


def _idle_slots(study: Study) -> Iterator[Finding]:
    if idle := idleness_of(study.run, study.overview):
        yield Finding("idle", idle.headline, f"That is {span(idle.seconds)} in all. {idle.advice}")
