"""Individuals of the `gin` model: a network per fold, trained as a stack, saved and restored."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from evolve.ensemble import Prediction, mix
from evolve.ensemble.aggregate import Floats, concatenate
from evolve.plugins import Arrays, Facts
from evolve.trial import Trial

from .. import devices, individuals
from ..held_out import in_table_order, probabilities
from ..individuals import Check
from ..splits import Fold, is_held_out, rows_in_part, whole_folds
from .batch import Batch
from .config import GinConfig
from .graphs import Graphs
from .network import Gin, Statistics
from .stack import GinStack, Member, mean_log_degree

# The training graphs that give the batch statistics and the training curve: so many, or fewer
# if they have more nodes and edges than this, but as many as a usual batch.
SEEN_GRAPHS, SEEN_SIZE, FEWEST_SEEN = 256, 200_000, 32
# Nodes and edges in one forward pass when predicting.
CHUNK_SIZE = 50_000


def _gin(config: GinConfig, facts: Facts) -> Gin:
    return Gin(config.architecture, facts["kinds"] + len(facts["centre"]), len(facts["classes"]))


@torch.no_grad()
def _softmax(
    gin: Gin, views: Sequence[Tensor], batches: Iterable[Batch], scale: float, saved: Statistics
) -> Floats:
    logits = torch.cat([gin.logits(views, batch, scale, saved) for batch in batches])
    return logits.cpu().double().softmax(dim=1).numpy()


class _Fold:
    """The batches that are the same at every check stay on the device."""

    def __init__(self, graphs: Graphs, fold: Fold, kinds: int, device: torch.device) -> None:
        self.rows = fold.trained
        self.mean_log_degree = mean_log_degree(graphs.take(self.rows))
        seen = np.random.default_rng(0).permutation(self.rows)[:SEEN_GRAPHS]
        sizes = np.diff(graphs.node_bounds + graphs.edge_bounds)[seen]
        self.seen_rows = seen[: max(FEWEST_SEEN, (sizes.cumsum() <= SEEN_SIZE).sum())]
        self.seen = Batch(graphs.take(self.seen_rows), kinds, device)
        chunks = graphs.take(fold.held_out).chunks(CHUNK_SIZE)
        self.held_out = [Batch(chunk, kinds, device) for chunk in chunks]


class _Resident:
    """What a worker keeps between jobs."""

    def __init__(self, training: Arrays, facts: Facts, device: torch.device) -> None:
        self.source, self.device, self.graphs = training, device, Graphs.of(training)
        self._rows = whole_folds(training)
        self.folds = [_Fold(self.graphs, fold, facts["kinds"], device) for fold in self._rows]
        self.held_out_y = training["y"][is_held_out(training)]
        self.seen_y = training["y"][np.concatenate([fold.seen_rows for fold in self.folds])]

    def check(self, gin: Gin, views_by_fold: Sequence[Sequence[Tensor]]) -> Check:
        """Batch statistics come from training graphs; running averages would lag the weights."""
        statistics: list[Statistics] = [[] for _ in self.folds]
        seen, held_out = [], []
        for fold, views, own in zip(self.folds, views_by_fold, statistics, strict=True):
            seen.append(_softmax(gin, views, [fold.seen], fold.mean_log_degree, own))
            held_out.append(_softmax(gin, views, fold.held_out, fold.mean_log_degree, own))
        extras = {
            f"statistics_{index}": torch.stack(by_fold).cpu().numpy()
            for index, by_fold in enumerate(zip(*statistics, strict=True))
        }
        extras["mean_log_degree"] = np.array([fold.mean_log_degree for fold in self.folds])
        in_order = in_table_order(held_out, self._rows)
        return Check(probabilities(in_order), probabilities(np.concatenate(seen)), extras)


_resident: _Resident | None = None


def fit(
    configs: Sequence[GinConfig], trials: Sequence[Trial], training: Arrays, facts: Facts
) -> list[individuals.Scores | Exception]:
    global _resident
    if _resident is None or _resident.source is not training:
        devices.keep_freed_memory()
        _resident = _Resident(training, facts, devices.usable(trials[0].device))
    data, gin, count = _resident, _gin(configs[0], facts), len(_resident.folds)
    seeds = iter(individuals.seeds_of(trials, count))
    members = [
        Member(next(seeds), fold.mean_log_degree, config.dropout)
        for config in configs
        for fold in data.folds
    ]
    stack = GinStack(gin, members, data.graphs, training["y"], facts["kinds"], data.device)
    rows = [rows_in_part(fold.rows, training, trials[0].generation) for fold in data.folds]

    def check() -> list[Check]:
        return [data.check(gin, stack.views[i : i + count]) for i in range(0, len(members), count)]

    batch_size = min(configs[0].batch_size, len(rows[0]))
    setup = individuals.Setup(stack, rows, batch_size, data.held_out_y, data.seen_y, check)
    return individuals.train(setup, configs, trials, facts)


def restore(config: GinConfig, weights: Path, facts: Facts) -> Callable[[NDArray[Any]], Prediction]:
    """All folds of the individual predict together, on the CPU."""
    gin = _gin(config, facts)
    saved = {name: torch.from_numpy(a) for name, a in individuals.load_weights(weights).items()}
    views, scales = map(gin.views, saved.pop("parameters")), saved.pop("mean_log_degree").tolist()
    statistics = zip(*(saved[f"statistics_{index}"] for index in range(len(saved))), strict=True)
    folds = list(zip(views, scales, map(list, statistics), strict=True))

    def predict_chunk(graphs: Graphs) -> Prediction:
        batches = [Batch(graphs, facts["kinds"], torch.device("cpu"))]
        by_fold = (_softmax(gin, own, batches, scale, found) for own, scale, found in folds)
        return mix(map(probabilities, by_fold), [1.0] * len(folds))

    return lambda rows: concatenate(
        list(map(predict_chunk, Graphs.joined(list(rows)).chunks(CHUNK_SIZE)))
    )
