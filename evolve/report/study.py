"""A run's results as the arrays that the findings and the charts share."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..errors import EvolveError
from ..records import Ranking
from ..saved_run import SavedRun
from ..space.genes import ChoiceGene, Gene, Values
from ..store import Tested
from ..watching.overview import overview
from .parts import (
    BLUE,
    INK,
    ORANGE,
    RED,
    Spec,
    evenly,
    listed_axis,
    literal,
    number,
    points,
    titled,
)

# A browser draws this many points of a chart with ease. The best are always among them.
MOST_POINTS, BEST_POINTS = 1200, 100
GENES_IN_A_LABEL = 12
# For ranking the genes by importance.
FEWEST_RESULTS, MOST_GENES_TO_RANK = 20, 100
STATUSES = {
    "ok": ("trained", BLUE),
    "stopped": ("stopped early", ORANGE),
    "failed": ("failed", RED),
}
Rows = NDArray[np.intp]


@dataclass(frozen=True)
class GeneView:
    """`values` has one for each result, and NaN where the gene was not active."""

    name: str
    gene: Gene
    values: Values
    options: list[str]

    def text(self, value: float) -> str:
        if np.isnan(value):
            return ""
        if self.options:
            return self.options[int(value)]
        return number(int(value) if value.is_integer() and abs(value) < 1e15 else value)

    def position(self, values: Values) -> Values:
        is_near_one = not isinstance(self.gene, ChoiceGene) and self.gene.scale == "reverse_log"
        return -np.log10(1 - values) if is_near_one else values

    @property
    def axis(self) -> Spec:
        """It spans all that the gene could have been."""
        gene = self.gene
        if isinstance(gene, ChoiceGene):
            return titled(self.name, range=[-0.5, gene.count - 0.5], **listed_axis(self.options))
        bounds = np.array([gene.low, gene.high])
        ends = np.log10(bounds) if gene.scale == "log" else self.position(bounds)
        axis = titled(self.name, range=(ends + np.diff(ends) * [-0.04, 0.04]).tolist())
        if gene.scale == "linear":
            return axis | ({"tickvals": list(gene.levels())} if gene.count < 7 else {})
        steps = [1] if np.ptp(ends) > 2.5 else [1, 2, 5]
        ticks = np.array([step * 10.0**power for power in range(-15, 16) for step in steps])
        ticks = ticks if gene.scale == "log" else 1 - ticks[ticks < 1]
        ticks = ticks[(gene.low <= ticks * (1 + 1e-12)) & (ticks * (1 - 1e-12) <= gene.high)]
        ticks = ticks[evenly(len(ticks), 8)] if len(ticks) > 1 else bounds
        labels = {
            "tickvals": self.position(ticks).tolist(),
            "ticktext": [f"{t:.10g}" for t in ticks],
        }
        return axis | labels | {"type": "log" if gene.scale == "log" else "linear"}


class ScoreAxis:
    """A few terrible scores would squeeze all others into a line, so they are drawn at the edge."""

    def __init__(self, title: str, scores: Values, maximizes: bool) -> None:
        scores = scores[np.isfinite(scores)] if np.isfinite(scores).any() else np.zeros(1)
        sign = -1 if maximizes else 1
        self._is_log = (
            scores.min() > 0 and np.quantile(scores, 0.9) > 15 * scores.min() and sign > 0
        )
        losses = sign * (np.log10(scores) if self._is_log else np.clip(scores, -1e300, 1e300))
        best, most = losses.min(), np.quantile(losses, 0.8)
        worst = min(losses.max(), most + 1.5 * (most - best)) if most > best else losses.max()
        margin = 0.05 * ((worst - best) or abs(best) or 1)
        self._sign, self._worst = sign, self._score(sign * worst)
        self.failed_at = self._score(sign * (worst + margin))
        ends = sorted([float(sign * (best - margin)), float(sign * (worst + 2 * margin))])
        self.spec = titled(title, range=ends, type="log" if self._is_log else "linear")
        if self._is_log:
            decades = ends[1] - ends[0]
            self.spec |= {
                "dtick": "D2" if decades < 3 else math.ceil(decades / 6),
                "tickformat": "~g",
            }

    def _score(self, position: float) -> float:
        return float(10**position if self._is_log else position)

    def is_beyond(self, scores: Values) -> NDArray[np.bool_]:
        return self._sign * (scores - self._worst) > 1e-9 * abs(self._worst)

    def placed(self, scores: Values) -> Values:
        return np.where(
            np.isnan(scores), self.failed_at, np.where(self.is_beyond(scores), self._worst, scores)
        )


def _name(gene: Gene, namesakes: int) -> str:
    """Markers in different options of a choice may have one key."""
    if namesakes == 1:
        return gene.place.key
    return re.sub(r"#(\d+)", lambda m: f" (option {int(m[1]) + 1})", gene.place.name)


class Study:
    """Rows are positions in `results`, which are in the order of their generations."""

    def __init__(self, run: SavedRun) -> None:
        self.run, self.overview = run, overview(run)
        self.results = results = list(run.records.values())
        self.row_of = {result.name: row for row, result in enumerate(results)}
        self.metric, self.maximizes = self.overview["metric"], run.settings.direction == "maximize"
        self.scores = np.array([np.nan if r.score is None else r.score for r in results], float)
        self.status = np.array(["failed" if r.has_failed else r.status for r in results], str)
        self.generations = np.array([result.population for result in results], int)
        self.ranked = np.array([self.row_of[result.name] for result in run.best_first], int)
        genomes = [run.space.genome(result.genes) for result in results]
        self.genomes = np.array(genomes).reshape(len(results), len(run.space.genes))
        self.shown = np.union1d(
            evenly(len(results), MOST_POINTS), self.ranked[:BEST_POINTS]
        ).astype(int)

    @cached_property
    def importance(self) -> Values | None:
        space = self.run.space
        scored = [r for r in self.results if not r.has_failed and not r.weights_from]
        count = sum(not gene.is_fixed for gene in space.genes)
        is_enough = (
            len(scored) >= max(FEWEST_RESULTS, 2 * count) and 1 < count <= MOST_GENES_TO_RANK
        )
        if not is_enough or len({result.score for result in scored}) < 2:
            return None
        from .importance import importance  # SciPy is slow to load, and short runs need none of it

        return importance(space, Ranking(self.run.settings.direction), scored)

    @cached_property
    def tested(self) -> Tested | None:
        """Looking at the test rows of a run that goes on would let them steer it."""
        try:
            return self.run.tested if self.run.state.has_finished else None
        except EvolveError:  # a damaged file, which the ensemble's section names
            return None

    @cached_property
    def genes(self) -> dict[int, GeneView]:
        """By column, the most important first. Genes that cannot vary are left out."""
        genes = self.run.space.genes
        keys = Counter(gene.place.key for gene in genes)
        shares = np.zeros(len(genes)) if self.importance is None else self.importance
        return {
            column: GeneView(
                _name(gene, keys[gene.place.key]),
                gene,
                self.genomes[:, column],
                list(gene.labels) if isinstance(gene, ChoiceGene) else [],
            )
            for column in np.argsort(-shares, kind="stable").tolist()
            if not (gene := genes[column]).is_fixed and not np.isnan(self.genomes[:, column]).all()
        }

    def score_axis(self, scores: Values) -> ScoreAxis:
        title = f"{self.metric[-34:]} ({'higher' if self.maximizes else 'lower'} is better)"
        return ScoreAxis(title, scores, self.maximizes)

    @cached_property
    def axis(self) -> ScoreAxis:
        return self.score_axis(self.scores)

    @property
    def thinning(self) -> str:
        """A remark for the caption of a chart of the `shown` rows."""
        if len(self.shown) == len(self.results):
            return ""
        return (
            f" It shows {len(self.shown):,} of {len(self.results):,}: the best, and an even sample."
        )

    def label(self, row: int) -> str:
        result = self.results[row]
        outcome = result.status if result.score is None else f"{self.metric} {number(result.score)}"
        outcome += " (stopped early)" if result.status == "stopped" else ""
        views = (view for view in self.genes.values() if not np.isnan(view.values[row]))
        genes = [
            f"{literal(v.name, 40)} = {literal(v.text(v.values[row]), 40)}"
            for v, _ in zip(views, range(GENES_IN_A_LABEL + 1), strict=False)
        ]
        genes[GENES_IN_A_LABEL:] = ["…"] * (len(genes) > GENES_IN_A_LABEL)
        return "<br>".join([f"<b>{result.name}</b>", literal(outcome, 80), *genes])

    def individuals(self, rows: Iterable[int], x: Values, y: Values | None = None) -> list[Spec]:
        """Points for those of `rows` that have an `x`, by status. Without `y`, at their scores."""
        kept = np.array(
            [row for row in rows if not np.isnan(x[row] + (0 if y is None else y[row]))], int
        )
        heights = self.axis.placed(self.scores) if y is None else y
        beyond = self.axis.is_beyond(self.scores[kept]) & (y is None)
        arrow = "triangle-down" if self.maximizes else "triangle-up"
        groups: list[tuple[str, Rows, str, Spec]] = [
            (
                name,
                kept[(self.status[kept] == status) & ~beyond],
                colour,
                {"symbol": "x" if status == "failed" else "circle"},
            )
            for status, (name, colour) in STATUSES.items()
        ]
        groups.append(("off the scale", kept[beyond], "#6b7683", {"symbol": arrow, "size": 8}))
        star = {"symbol": "star", "size": 14, "opacity": 1}
        groups.append(("best", np.intersect1d(kept, self.ranked[:1]), INK, star))
        return [
            points(name, x[some], heights[some], colour, **marker) | {"individuals": some.tolist()}
            for name, some, colour, marker in groups
        ]
