"""Run folders as released versions wrote them. Never regenerate these: add one per new format."""

import shutil

import numpy as np
from conftest import ROOT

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
