"""The short form of benchmarks/soak.py."""

import pytest
import soak
from conftest import outcome

import evolve


@pytest.mark.parametrize(
    ("kind", "kills", "workers"),
    [("function", 5, (1, 2, 8)), ("command", 5, (1, 2, 8)), ("model", 3, (1, 2))],
)
def test_kills_at_random_instants_change_nothing(tmp_path, kind, kills, workers):
    assert soak.survive_kills(tmp_path, kind, kills, 0, workers)["ok"] > 8


@pytest.mark.parametrize("kind", soak.CONFIGS)
def test_one_two_and_eight_workers_agree(tmp_path, kind):
    soak.write_project(tmp_path, kind)
    one, two, eight = (
        outcome(evolve.run_config("config.json", workers=count, generations=3, progress=False))
        for count in (1, 2, 8)
    )
    assert one == two == eight


def test_a_leaky_run_stays_flat(tmp_path):
    first, second = soak.watch_long_run(tmp_path, 1000, parts=2)
    growth = [after - before for before, after in zip(first[1:], second[1:], strict=True)]
    assert all(amount < most for amount, most in zip(growth, [10, 80, 10, 100], strict=True))
