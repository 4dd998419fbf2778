import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolve import Bool, Choice, List, Range
from evolve.config import plain
from evolve.space import Space
from evolve.strategies.operators import crossover, mutate, select_pairs

NESTED = {
    "rate": Range(1e-5, 1e-1, scale="log", default=1e-3),
    "beta": Range(0.9, 0.9999, scale="reverse_log"),
    "flag": Bool(default=True),
    "optimizer": Choice(
        [{"name": "adam"}, {"name": "sgd", "momentum": Range(0, 1, step=0.1)}],
        default={"name": "sgd", "momentum": 0.3},
    ),
    "layers": List({"units": Range(1, 4, discrete=True)}, length=(0, 3), default=[{"units": 4}]),
    "fixed": ["a", {"b": Choice([None, [1, 2]])}],
}
seeds = st.integers(0, 2**32)
powers = st.floats(0.001, 1)


def space_of(config):
    return Space(plain(config))


@st.composite
def ranges(draw):
    kind = draw(st.sampled_from(["linear", "log", "reverse_log", "whole", "whole_log", "step"]))
    if kind == "reverse_log":
        return Range(draw(st.floats(0, 0.8)), draw(st.floats(0.9, 0.99999)), scale=kind)
    low = draw(st.integers(1 if "log" in kind else -5, 5))
    high = low + draw(st.integers(1, 300))
    step = draw(st.sampled_from([0.1, 0.25, 0.3, 1])) if kind == "step" else None
    return Range(
        low, high, scale="log" if "log" in kind else "linear", discrete="whole" in kind, step=step
    )


def assert_valid(config):
    assert 1e-5 <= config["rate"] <= 1e-1
    assert 0.9 <= config["beta"] <= 0.9999
    assert type(config["flag"]) is bool
    assert config["optimizer"].get("momentum", 0) in [tenths / 10 for tenths in range(11)]
    assert ("momentum" in config["optimizer"]) == (config["optimizer"]["name"] == "sgd")
    assert len(config["layers"]) <= 3
    assert all(
        type(layer["units"]) is int and 1 <= layer["units"] <= 4 for layer in config["layers"]
    )


def test_the_baseline_takes_defaults_or_else_the_middle():
    space = space_of(NESTED)
    assert space.config(space.baseline()) == {
        "rate": 1e-3,
        "beta": pytest.approx(1 - (0.1 * 1e-4) ** 0.5),
        "flag": True,
        "optimizer": {"name": "sgd", "momentum": 0.3},
        "layers": [{"units": 4}],
        "fixed": ["a", {"b": None}],
    }


@given(seeds, powers)
def test_all_operators_give_valid_configs_with_only_their_active_genes(seed, power):
    space, rng = space_of(NESTED), np.random.default_rng(seed)
    first, second = space.sample(6, rng), space.sample(6, rng)
    children = crossover(space, first, second, power, rng)
    for genome in [*first, *children, *mutate(space, children, 0.5, power, rng)]:
        assert_valid(space.config(genome))
        assert len(space.named(genome)) == len(space.params(genome))
        np.testing.assert_array_equal(space.genome(space.named(genome)), genome)


@given(ranges(), seeds, powers)
def test_mutation_always_moves_and_stays_in_range(marker, seed, power):
    space, rng = space_of({"x": marker}), np.random.default_rng(seed)
    (gene,) = space.genes
    parents = np.vstack([space.sample(20, rng), [[gene.low]] * 5, [[gene.high]] * 5])
    mutants = mutate(space, parents, 1, power, rng)
    low, high = marker["evolve_range"]
    assert (mutants != parents).all()
    assert ((low <= mutants) & (mutants <= high)).all()
    if gene.step:
        steps = (mutants - low) / gene.step
        np.testing.assert_allclose(steps, steps.round(), atol=1e-6)


@pytest.mark.parametrize(
    ("marker", "start", "own_scale"),
    [
        (Range(0, 6), 3, lambda x: x),
        (Range(1e-7, 1e-1, scale="log"), 1e-5, np.log10),
        (Range(0.9, 1 - 1e-7, scale="reverse_log"), 0.999, lambda x: np.log10(1 - x)),
    ],
)
def test_mutation_power_is_a_share_of_the_range_on_its_own_scale(marker, start, own_scale):
    parents = np.full((2000, 1), float(start))
    mutants = mutate(space_of({"x": marker}), parents, 1, 0.1, np.random.default_rng(0))
    steps = own_scale(mutants) - own_scale(parents)
    assert steps.min() == pytest.approx(-0.6, abs=0.01)
    assert steps.max() == pytest.approx(0.6, abs=0.01)


def test_mutation_probability_is_per_gene():
    space, rng = space_of({str(i): Range(0, 1) for i in range(10)}), np.random.default_rng(0)
    parents = space.sample(1000, rng)
    assert (mutate(space, parents, 0.2, 0.5, rng) != parents).mean() == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(("power", "exchanged"), [(0, 1), (0.01, 1), (0.3, 3), (1, 9)])
def test_crossover_exchanges_its_share_and_at_least_one_gene(power, exchanged):
    space = space_of({str(i): Range(0, 1) for i in range(10)})
    children = crossover(
        space, np.zeros((50, 10)), np.ones((50, 10)), power, np.random.default_rng(0)
    )
    assert (children.sum(axis=1) == exchanged).all()
    assert children.any(axis=0).all()


def test_an_exchanged_option_brings_its_genes():
    space = space_of({"x": Choice([0, Range(1, 2)])})
    first, second = np.array([[0, np.nan]]), np.array([[1, 1.25]])
    (child,) = crossover(space, first, second, 0.5, np.random.default_rng(0))
    assert space.config(child) == {"x": 1.25}


def test_selection_prefers_the_better_and_never_pairs_one_with_itself():
    pairs = select_pairs(6, 5000, np.random.default_rng(0))
    assert (pairs[:, 0] != pairs[:, 1]).all()
    assert (np.diff(np.bincount(pairs[:, 0])) < 0).all()


def test_whole_numbers_are_drawn_evenly_up_to_their_bounds():
    genomes = space_of({"x": Range(1, 4, discrete=True)}).sample(400, np.random.default_rng(0))
    assert np.unique(genomes, return_counts=True)[1].tolist() == [100] * 4


def test_large_whole_numbers_are_exact():
    genomes = space_of({"x": Range(0, 2**40, discrete=True)}).sample(500, np.random.default_rng(0))
    assert not (genomes % 1).any()


def test_a_walk_visits_each_config_of_a_conditional_space_once():
    space = space_of(
        {"a": List(Bool(), length=(0, 2)), "b": Choice([0, Range(1, 2, discrete=True)])}
    )
    identities = [space.identity(genome) for genome in space.walk()]
    assert len(identities) == len(set(identities)) == (1 + 2 + 4) * 3
