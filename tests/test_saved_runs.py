"""Run folders as released versions wrote them. Never regenerate these: add one per new format."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import QUIET, ROOT, search

import evolve


def test_format_1_opens_predicts_and_resumes():
    shutil.copytree(ROOT / "tests/saved_runs/format_1", "run")
    run = evolve.load("run")
    assert (run.best.name, run.best.score) == ("population_1/model_1", 0.2833270259276565)
    predicted = run.predict({"x": [0.5, None], "group": ["a", "b"]})
    expected = [[1.55215, 0.31873], [0.88493, 0.46737]]
    np.testing.assert_allclose(predicted[["prediction", "std"]], expected, atol=1e-4)
    resumed = evolve.resume("run", generations=3, progress=False)
    assert list(resumed.results.status) == ["ok"] * 4
    assert list(resumed.results.score[:3]) == list(run.results.score)


def test_the_same_command_takes_a_format_1_run_to_the_result_that_its_release_would():
    shutil.copytree(ROOT / "tests/saved_runs/format_1_defaults", "run")
    Path("f.py").write_text('def f(config): return (config["x"] - 1) ** 2 + config["n"]\n')
    config = {"x": {"evolve_range": [-5, 5]}, "n": {"evolve_range": [0, 9], "discrete": True}}
    for evaluations in (30, 100):
        run = search("f.py:f", config, evaluations=evaluations, out="run")
    assert (run.best.name, round(run.best.score, 7)) == ("population_7/model_9", 0.0984936)
    with pytest.raises(evolve.InputError, match="population was 16 and is now 8"):
        search("f.py:f", config, population=8, out="run")


def test_format_2_opens_and_resumes_with_reused_repeated_and_stopped_results():
    shutil.copytree(ROOT / "tests/saved_runs/format_2", "run")
    Path("f.py").write_text("def f(config): return 9.0\n")
    run = evolve.load("run")
    assert (run.best.name, run.best.score) == ("population_1/model_0", 0.17240493422197833)
    assert list(run.results.status) == ["ok"] * 5 + ["stopped"]
    assert run.results.reused_from.count() == 2
    resumed = evolve.resume("run", evaluations=7, accept_edits=True, progress=False)
    assert list(resumed.results.score) == [*run.results.score, 9, 9, 9]


@pytest.mark.parametrize(
    ("name", "rows", "expected"),
    [
        (
            "table",
            {"x": [0.5], "day": ["03/02/2024"], "note": ["new"]},
            {"prediction": 1.77577, "aleatoric": 0.85653, "epistemic": 0.19791},
        ),
        ("text", ["will it rain"], {"p_weather": 0.79666}),
        ("pbt", np.full((1, 8, 8), 90, np.uint8), {"p_disc": 0.38564}),
        ("graphs", None, {"log_loss": 0.68916}),
    ],
)
def test_format_3_opens_predicts_and_resumes(name, rows, expected):
    shutil.copytree(ROOT / f"tests/saved_runs/format_3_{name}", "run")
    Path("run/tested.npz").unlink(missing_ok=True)  # so that the weights are asked
    run = evolve.load("run")
    found = run.test_scores["ensemble"] if rows is None else run.predict(rows).iloc[0]
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-4)
    resumed = evolve.resume("run", generations=3, evaluations=len(run.results) + 1, **QUIET)
    assert list(resumed.results.score[:-1]) == list(run.results.score)
    assert not resumed.results.score.isna().any()
