"""The screened genetic algorithm: breed hundreds of children, and train the few that promise most.

Parents come from the whole run, ranked by a surrogate so that one lucky score does not rule.
"""

import bisect
import itertools
import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.random import Generator
from threadpoolctl import ThreadpoolController

from ..records import History
from ..settings import Settings
from ..space import Genomes, Space
from ..surrogates.features import Encoder
from ..surrogates.gaussian_process import GaussianProcess, Kernel, fit_kernel
from ..surrogates.surrogate import Examples, Surrogate
from .candidates import Candidate, Gate
from .evidence import evidence, pending_genomes
from .offspring import Brood, mate

MOST_RESULTS = {"gp": 200, "trees": 1024}
MOST_PENDING = 100
# The kernel is fitted again each time the run has grown by this factor, on so many results.
REFIT_GROWTH, MOST_FOR_KERNEL = 1.2, 128
PARENTS, CHILDREN, STRANGERS = 12, 300, 50
# The most promising children stay in the running, and the first of those get mutants of their own.
SHORTLIST, FAVOURITES, GRANDCHILDREN = 80, 30, 250
# A child's mutation power is drawn from the setting down to this share of it.
FINEST_POWER = 0.05
# A larger population gets a brood for each so many members, which keeps its cost linear.
PICKS_PER_BROOD = 32


class Screening:
    def __init__(self, space: Space, settings: Settings) -> None:
        self._space, self._settings = space, settings
        self._most = MOST_RESULTS[settings.screening]
        self._kernels: dict[int, Kernel] = {}
        # More threads would change the last digits from one machine to the next, and gain nothing.
        self._threads = ThreadpoolController().select(user_api="blas")

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self._space)

    def propose(
        self, history: History, gate: Gate, count: int, rng: Generator
    ) -> Iterator[Candidate]:
        if not any(history.best_trained()) or self._space.size <= len(history.tried):
            return iter([])
        with self._threads.limit(limits=1):
            return iter(self._screen(history, gate, count, rng))

    def _screen(self, history: History, gate: Gate, count: int, rng: Generator) -> list[Candidate]:
        known = evidence(history, len(history.trained), self._most)
        surrogate = self._surrogate(history, known.examples, rng)
        boldness = surrogate.boldness(len(history.trained))
        ranked = np.argsort(surrogate.fitted, kind="stable")
        best = [row for row in ranked if not known.results[row].has_failed][:PARENTS]
        parents, genomes = [known.results[row] for row in best], known.examples.genomes[best]
        seen = {genome.tobytes() for genome in known.examples.genomes}
        picked: list[Candidate] = []
        while wanted := min(count - len(picked), PICKS_PER_BROOD):
            brood = self._brood(genomes, surrogate, gate, seen, rng)
            rows = list(_pick(brood.genomes, surrogate, gate, wanted, boldness))
            picked += [brood.candidate(row, parents) for row in rows]
            if not rows:
                break
        return picked

    def _surrogate(self, history: History, examples: Examples, rng: Generator) -> Surrogate:
        if self._settings.screening == "trees":
            from ..surrogates.trees import Trees  # scikit-learn takes most of a second to load

            return Trees(self._encoder, examples, rng)
        count = _last_refit(history)
        if count not in self._kernels:
            then = evidence(history, count, MOST_FOR_KERNEL).examples
            self._kernels = {count: fit_kernel(self._encoder, then)}
        pending = pending_genomes(history, MOST_PENDING)
        return GaussianProcess(self._encoder, self._kernels[count], examples, pending)

    def _brood(
        self, parents: Genomes, surrogate: Surrogate, gate: Gate, seen: set[bytes], rng: Generator
    ) -> Brood:
        children = self._mutants(mate(self._space, parents, CHILDREN, self._settings, rng), rng)
        strangers = Brood.of_strangers(self._space.sample(STRANGERS, rng))
        brood = _unseen(Brood.joined(children, strangers), seen)
        allowed = (
            row for row in _by_promise(brood.genomes, surrogate) if gate.allows(brood.genomes[row])
        )
        if not (shortlist := list(itertools.islice(allowed, SHORTLIST))):
            return brood.only([])
        favourites = brood.only(rng.choice(shortlist[:FAVOURITES], GRANDCHILDREN))
        return _unseen(Brood.joined(brood.only(shortlist), self._mutants(favourites, rng)), seen)

    def _mutants(self, brood: Brood, rng: Generator) -> Brood:
        settings = self._settings
        power = settings.mutation_power * FINEST_POWER ** rng.random(len(brood.genomes)) ** 2
        return brood.mutants(self._space, settings.mutation_probability, power, rng)


def _last_refit(history: History) -> int:
    """How many results there were at the last refit. A resumed run must find the same moment."""
    trained = history.trained
    mark = REFIT_GROWTH ** math.floor(math.log(len(trained), REFIT_GROWTH))
    generation = trained[min(math.ceil(mark), len(trained)) - 1].population
    return bisect.bisect_right(trained, generation, key=lambda result: result.population)


def _unseen(brood: Brood, seen: set[bytes]) -> Brood:
    """The gate has the last word on what is new; this spares it and the surrogate most repeats."""
    first_rows: dict[bytes, int] = {}
    for row, genome in enumerate(brood.genomes):
        first_rows.setdefault(genome.tobytes(), row)
    return brood.only([row for key, row in first_rows.items() if key not in seen])


def _by_promise(genomes: Genomes, surrogate: Surrogate) -> list[int]:
    """Rows by the better of their ranks for a safe pick and for a bold one."""
    if not len(genomes):
        return []
    forecast = surrogate.forecast(genomes)
    bounds = forecast.mean - np.outer([0.5, 2.5], np.sqrt(forecast.variance))
    return list(dict.fromkeys(np.argsort(bounds, kind="stable").T.ravel().tolist()))


def _pick(
    genomes: Genomes, surrogate: Surrogate, gate: Gate, count: int, boldness: float
) -> Iterator[int]:
    """Rows by their lower confidence bound, from the safest pick to the boldest."""
    if not len(genomes):
        return
    forecast, is_open = surrogate.forecast(genomes), np.ones(len(genomes), dtype=bool)
    # Evenly spaced quantiles of an exponential distribution.
    for weight in -boldness * np.log1p(-(np.arange(count) + 0.5) / count):
        order = np.argsort(forecast.mean - weight * np.sqrt(forecast.variance), kind="stable")
        for row in order[is_open[order]]:
            is_open[row] = False
            if gate.admit(genomes[row]):
                forecast.expect(row)
                yield row
                break
