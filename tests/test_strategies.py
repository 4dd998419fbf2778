"""Strategies and surrogates by themselves, with made-up results and no run folder."""

import numpy as np
import pytest
from scipy import optimize

from evolve import Bool, Choice, List, Range
from evolve.records import History, Ranking, Result
from evolve.settings import Settings
from evolve.space import Space
from evolve.strategies import Breeder, screening
from evolve.strategies.evidence import evidence
from evolve.surrogates import gaussian_process
from evolve.surrogates.features import Encoder
from evolve.surrogates.surrogate import Examples, targets

STRATEGIES = {
    "gp": {},
    "trees": {"screening": "trees"},
    "off": {"screening": "off"},
    "random": {"strategy": "random"},
    "grid": {"strategy": "grid"},
}
MIXED = {
    "rate": Range(1, 1000, scale="log", discrete=True),
    "fixed": Range(2, 2),
    "kind": Choice(["plain", {"depth": Range(0, 3, step=0.5), "wide": Bool()}]),
    "layers": List(Choice(range(40)), length=[0, 2]),
}
SCORES = {
    "tied": lambda config: 1.0,
    "mostly failed": lambda config: 1.0 if config["kind"] == "plain" and config["layers"] else None,
    "huge": lambda config: (-1) ** config["rate"] * 1.7e308,
    "tiny": lambda config: config["rate"] * 5e-324,
    "varied": lambda config: config["rate"] - len(config["layers"]),
}


def new_breeder(space, allows=lambda config: True, **settings):
    return Breeder(space, Settings(direction="minimize", **settings), [], allows)


def evolved(config, score, generations, seed=0, **settings):
    """The history of a run; `score` gives None for a failure."""
    space = Space(config)
    history, breeder, results = (
        History(space, Ranking("minimize")),
        new_breeder(space, **settings),
        {},
    )
    for generation in range(generations):
        members = breeder.breed(history, np.random.default_rng([seed, generation]))
        for member in (member for member in members if not member.is_elite):
            value = score(space.config(space.genome(member.genes)))
            status = "failed" if value is None else "ok"
            rest = {"error": None, "metrics": {}, "seed": 0, "device": "cpu", "slot": 0}
            rest |= {"seconds": 0, "finished": 0, "files": {}}
            results[member.name] = Result(**vars(member), status=status, score=value, **rest)
        history.add(members, results)
    return history, breeder


def best_of_seeds(config, score, generations, **settings):
    runs = (evolved(config, score, generations, seed, **settings)[0] for seed in range(5))
    return np.median([history.best_first[0].score for history in runs])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scores", SCORES)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_populations_are_full_valid_new_and_need_no_memory(strategy, scores):
    history, breeder = evolved(MIXED, SCORES[scores], 12, **STRATEGIES[strategy])
    space = history.space
    elites = Settings(**STRATEGIES[strategy]).elite_count
    assert (history.generation_count, len(history.last_generation)) == (12, 8)
    assert len(history.trained) >= 8 + 11 * (8 - elites)
    assert len(history.tried) == len(history.trained)
    for result in history.trained:
        genome = space.genome(result.genes)
        np.testing.assert_array_equal(space.closest(space.config(genome)), genome)
    failed = {result.name for result in history.trained if result.has_failed}
    assert not failed & {parent for result in history.trained for parent in result.parents}
    resumed = new_breeder(space, **STRATEGIES[strategy])
    assert breeder.breed(history, np.random.default_rng(1)) == resumed.breed(
        history, np.random.default_rng(1)
    )


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_all_that_a_constraint_allows_is_trained_once(strategy):
    config = {"a": Range(0, 9, discrete=True), "b": Choice([None, Range(0, 4, discrete=True)])}
    history, _ = evolved(
        config, lambda c: c["a"], 9, allows=lambda c: c["a"] % 3 == 0, **STRATEGIES[strategy]
    )
    assert sorted(result.score for result in history.trained) == sorted([0, 3, 6, 9] * 6)


def test_a_kernel_is_found_again_after_the_history_outgrows_the_surrogate(monkeypatch):
    monkeypatch.setitem(screening.MOST_RESULTS, "gp", 24)
    monkeypatch.setattr(screening, "MOST_FOR_KERNEL", 16)
    for generations in range(14, 18):
        history, breeder = evolved(MIXED, SCORES["varied"], generations)
        populations = [
            each.breed(history, np.random.default_rng(1))
            for each in (breeder, new_breeder(history.space))
        ]
        assert populations[0] == populations[1]
    known = evidence(history, len(history.trained), 24).results
    assert len(known) == 24
    assert all(r in known for r in [history.best_first[0], history.trained[0], history.trained[-1]])


def test_a_large_population_is_screened_whole():
    history, _ = evolved({"x": [Range(0, 1)] * 3}, lambda c: sum(c["x"]), 2, population=200)
    children = [result for result in history.trained if result.population == 1]
    assert len(children) == 150
    assert np.median([child.score for child in children]) < 0.5


def test_the_process_beats_the_plain_algorithm_and_every_search_beats_chance():
    config = {"x": [Range(-3, 5)] * 5, "kind": Choice(["a", "b", "c"])}

    def loss(c):
        return float(np.sum((np.array(c["x"]) + 0.7) ** 2)) + 2 * (c["kind"] != "c")

    gp, trees, off, chance = (
        best_of_seeds(config, loss, 16, **STRATEGIES[name])
        for name in ("gp", "trees", "off", "random")
    )
    assert gp < off / 5
    assert max(trees, off) < chance / 2


def test_failures_steer_the_search_away():
    def loss(config):
        return None if config["x"] > 0.5 else (config["y"] - 0.2) ** 2

    history, _ = evolved({"x": Range(0, 1), "y": Range(0, 1)}, loss, 12)
    assert np.mean([result.has_failed for result in history.trained[20:]]) < 0.25


@pytest.fixture
def sample():
    """Two of the space's genes matter, and the values are noisy."""
    space, rng = Space(MIXED | {"x": Range(0, 1)}), np.random.default_rng(0)
    genomes = space.sample(80, rng)
    true = np.sin(5 * genomes[:, -1]) + genomes[:, 2]
    return space, genomes, true, true + 0.3 * rng.normal(size=80)


def test_the_kernel_fit_follows_the_true_gradient(sample, monkeypatch):
    space, genomes, _, noisy = sample
    errors = []

    def checking(function, start, **options):
        point = np.random.default_rng(0).normal(0, 0.5, len(start))
        errors.append(
            optimize.check_grad(lambda x: function(x)[0], lambda x: function(x)[1], point)
        )
        return optimize.minimize(function, start, **options)

    monkeypatch.setattr(gaussian_process, "minimize", checking)
    gaussian_process.fit_kernel(Encoder(space), Examples(genomes, noisy, np.linspace(0, 0.2, 80)))
    assert errors == [pytest.approx(0, abs=1e-3)]


def test_the_process_removes_noise_and_takes_in_pending_genomes(sample):
    space, genomes, true, noisy = sample
    encoder, examples = Encoder(space), Examples(genomes, noisy, np.zeros(80))
    kernel = gaussian_process.fit_kernel(encoder, examples)
    process = gaussian_process.GaussianProcess(encoder, kernel, examples)
    assert np.std(process.fitted - true) < 0.7 * np.std(noisy - true)
    asked = space.sample(20, np.random.default_rng(1))
    forecast = process.forecast(asked)
    before = forecast.variance
    forecast.expect(3)
    assert forecast.variance[3] < before[3] / 2
    assert (forecast.variance <= before).all()


def test_targets_keep_the_order_and_tame_outliers():
    losses = np.array([0.3, 0.1, 1e30, np.inf, 0.1, 0.2, 0.5, 0.4])
    values = targets(losses)
    np.testing.assert_array_equal(np.sign(values - values[:, None])[3, :3], -1)
    np.testing.assert_array_equal(np.argsort(values, stable=True), np.argsort(losses, stable=True))
    assert values[6] - values[1] > 0.2 * (values[2] - values[1])
    np.testing.assert_allclose(targets(1000 * losses), values)
