import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import QUIET, cli, outcome

import evolve
from evolve_models import mlp
from evolve_models.mlp.config import parse_config
from evolve_models.synthetic import growing_noise_truth, two_bands, two_bands_truth

QUICK = {"population": 4, "assignments": ["steps=200"], "model": "mlp", **QUIET}


def mixed_table(path, rows, seed):
    rng = np.random.default_rng(seed)
    x, group = rng.normal(size=rows), rng.choice(["a", "b", "c"], rows)
    y = 1000 + 10 * x + 20 * (group == "a") + rng.normal(size=rows)
    frame = pd.DataFrame({"x": x, "gappy": np.where(x > 1, np.nan, x**2), "group": group, "y": y})
    frame.to_csv(path, index=False)
    return frame


def test_two_bands_draws_in_the_defined_order():
    state, (x, y) = np.random.RandomState(42), two_bands()
    draws = [state.uniform(-30, -15, 250), state.normal(0, 0.5, 250)]
    draws += [state.uniform(15, 30, 250), state.normal(0, 1, 250)]
    np.testing.assert_array_equal(x, np.concatenate(draws[::2]))
    noise = y - np.cos(x / 2) - 2 * np.sin(x / 10) - x / 100
    np.testing.assert_allclose(noise, np.concatenate(draws[1::2]), atol=1e-12)


def test_epistemic_uncertainty_grows_outside_the_two_bands():
    run = evolve.run_config("two_bands", generations=3, **QUIET)
    x = np.r_[np.linspace(-29, -16, 50), np.linspace(16, 29, 50)]
    inside, (mean, std) = run.predict({"x": x}), two_bands_truth(x)
    assert np.sqrt(np.mean((inside.prediction - mean) ** 2)) < 0.2
    assert (inside.aleatoric / std).between(0.7, 1.4).all()
    for low, high in [(-50, -38), (-8, 8), (38, 50)]:
        outside = run.predict({"x": np.linspace(low, high, 50)})
        assert outside.epistemic.mean() > 2 * inside.epistemic.mean()


def test_the_predicted_deviation_follows_growing_noise():
    run = evolve.run_config("growing_noise", generations=2, **QUIET)
    x = np.linspace(-4.5, 4.5, 50)
    np.testing.assert_allclose(run.predict({"x": x}).aleatoric, growing_noise_truth(x)[1], rtol=0.3)


def test_fit_predict_and_resume_from_the_command_line_after_a_move():
    mixed_table("train.csv", 300, 0)
    new = mixed_table("new.csv", 200, 1)
    options = ["--target", "y", "--population", 4, "--set", "steps=300", "--evaluations", 4]
    options += ["--model", "mlp"]
    assert "\x1b" not in cli("fit", "train.csv", *options, "--out", "run").stdout
    whole = evolve.fit("train.csv", "y", **QUICK | {"assignments": ["steps=300"]}, evaluations=9)
    shutil.move("run", "moved")
    Path("train.csv").unlink()
    cli("resume", "moved", "--evaluations", 9)
    assert outcome(evolve.load("moved")) == outcome(whole)

    predicted = pd.read_csv(io.StringIO(cli("predict", "moved", "new.csv").stdout))
    assert list(predicted) == ["prediction", "std", "aleatoric", "epistemic", "lower", "upper"]
    assert np.sqrt(np.mean((predicted.prediction - new.y) ** 2)) < 2
    assert new.y.between(predicted.lower, predicted.upper).mean() > 0.8
    pd.testing.assert_frame_equal(whole.predict(new[7:8]), predicted[7:8], rtol=1e-4)
    assert whole.predict(new[:0]).shape == (0, 6)


def test_classes_come_back_as_written_and_stay_text_in_a_spreadsheet():
    frame = mixed_table("t.csv", 300, 0)
    frame.assign(y=np.where(frame.y > 1005, "=High", "low")).to_csv("t.csv", index=False)
    run = evolve.fit("t.csv", "y", evaluations=4, metric="accuracy", out="run", **QUICK)
    predicted = run.predict(frame)
    assert list(predicted) == ["prediction", "p_=High", "p_low", "aleatoric", "epistemic"]
    assert ((predicted.prediction == "=High") == (frame.y > 1005)).mean() > 0.93
    assert run.best.score == run.results["metrics.accuracy"].max()
    assert "\n'=High," in cli("predict", "run", "t.csv").stdout


def test_the_score_is_that_of_the_saved_weights_and_test_rows_change_nothing():
    mixed_table("train.csv", 20, 0)
    valid = mixed_table("valid.csv", 60, 1)
    mixed_table("test.csv", 50, 2)
    options = {"valid": "valid.csv", "evaluations": 6, **QUICK}
    run = evolve.fit("train.csv", "y", test="test.csv", **options)
    assert outcome(run) == outcome(evolve.fit("train.csv", "y", **options))
    assert set(json.loads((run.folder / "test_scores.json").read_text())) == {
        "baseline",
        "best",
        "ensemble",
    }

    (run.folder / "test.npz").unlink()
    assert "test.npz" in cli("resume", run.folder, status=2).stderr

    facts = json.loads((run.folder / "run.json").read_text())["facts"]
    restored = mlp.restore(run.best.config, run.best.folder / "weights", facts)
    assert restored(next(mlp.encode(valid, facts, {})).values).scores(valid.y)[
        "nll"
    ] == pytest.approx(run.best.score, rel=1e-4)
    curve = json.loads((run.best.folder / "curves.json").read_text())
    assert min(point["score"] for point in curve) == run.best.score < curve[-1]["score"]


def test_held_out_scores_find_nothing_in_pure_noise():
    rng = np.random.default_rng(0)
    pd.DataFrame(rng.normal(size=(300, 11)), columns=[*"abcdefghij", "y"]).to_csv(
        "t.csv", index=False
    )
    run = evolve.fit("t.csv", "y", evaluations=4, **QUICK)
    assert run.ensemble.selection_scores["rmse"] > 0.95 * pd.read_csv("t.csv").y.std()


def test_changed_data_is_never_mixed_in():
    mixed_table("t.csv", 50, 0)
    evolve.fit("t.csv", "y", evaluations=1, out="run", **QUICK)
    with pytest.raises(evolve.InputError, match="read or split the same files"):
        evolve.fit("t.csv", "y", data_options={"drop": "gappy"}, out="run", **QUICK)
    mixed_table("t.csv", 50, 1)
    with pytest.raises(evolve.InputError, match=r"data has changed .*t\.csv"):
        evolve.fit("t.csv", "y", evaluations=2, out="run", **QUICK)
    assert "t.csv has changed" in cli("resume", "run").stdout


@pytest.mark.parametrize(
    ("config", "steps"),
    [
        ({}, 2000),
        ({"epochs": 3}, 30),
        ({"epochs": 3, "steps": 50}, 50),
        ({"epochs": 30, "max_steps": 70}, 70),
    ],
)
def test_the_length_of_training(config, steps):
    assert parse_config({"batch_size": 10, **config}).total_steps(rows=100) == steps
