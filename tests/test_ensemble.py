import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import cli
from hypothesis import given
from hypothesis import strategies as st

import evolve
from evolve.ensemble import HeldOut, build_ensemble, mix, prediction_of


def candidates(kind, seed, count=12, rows=200):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=rows) if kind == "classes" else rng.normal(1e6, 1, rows)

    def one(error):
        if kind == "classes":
            odds = np.exp(np.eye(3)[y] + rng.normal(0, error, (rows, 3)))
            return HeldOut.of(y, proba=odds / odds.sum(axis=1, keepdims=True))
        std = rng.uniform(0.5, 2, rows) if kind == "normal" else None
        return HeldOut.of(y, y + rng.normal(0, error, rows), std)

    return {f"m{i}": one(error) for i, error in enumerate(np.sort(rng.uniform(0.3, 3, count)))}


def test_weights_count_in_both_parts_of_the_variance():
    mixture = mix([prediction_of([0.0], [1.0]), prediction_of([10.0], [2.0])], [0.9, 0.1])
    assert mixture.mean == pytest.approx([1])
    assert np.sqrt(mixture.spread) == pytest.approx([3])
    assert mixture.noise == pytest.approx([0.9 * 1 + 0.1 * 4])


def test_a_mixture_of_mixtures_is_the_mixture_of_all():
    parts = [held_out.prediction for held_out in candidates("normal", 0, 4).values()]
    nested = mix([mix(parts[:2], [1, 1]), mix(parts[2:], [1, 1])], [0.75, 0.25])
    flat = mix(parts, [3, 3, 1, 1])
    for name in ("mean", "noise", "spread"):
        np.testing.assert_allclose(getattr(nested, name), getattr(flat, name))


def test_disagreeing_classifiers_are_epistemic_and_unsure_ones_aleatoric():
    first, second = (prediction_of(proba=[row, [0.5, 0.5]]) for row in ([1, 0], [0, 1]))
    mixture = mix([first, second], [1, 1])
    assert mixture.spread == pytest.approx([math.log(2), 0])
    assert mixture.noise == pytest.approx([0, math.log(2)])


@given(st.sampled_from(["point", "normal", "classes"]), st.integers(0, 999), st.integers(1, 8))
def test_greedy_is_never_worse_than_the_best_single_model(kind, seed, size):
    held_out = candidates(kind, seed)
    ensemble = build_ensemble(held_out, "greedy", size)
    singles = [each.prediction.scores(each.y)[ensemble.metric] for each in held_out.values()]
    assert ensemble.selection_scores[ensemble.metric] <= min(singles) + 1e-9
    assert 1 <= len(ensemble.members) <= size
    assert sum(member.weight for member in ensemble.members) == pytest.approx(1)


def test_greedy_finds_models_whose_errors_cancel_and_top_k_takes_the_first():
    y = np.arange(20.0)
    held_out = {
        name: HeldOut.of(y, y + bias) for name, bias in {"a": 1, "b": 1.1, "c": -1.2}.items()
    }
    greedy, top = (build_ensemble(held_out, method, 2) for method in ("greedy", "top_k"))
    assert {member.name for member in greedy.members} == {"a", "c"}
    assert [(member.name, member.weight) for member in top.members] == [("a", 0.5), ("b", 0.5)]


@pytest.mark.parametrize("std", [None, 0.1])
def test_intervals_cover_new_rows_even_when_members_are_overconfident(std):
    rng = np.random.default_rng(0)
    y, new_y = rng.standard_t(5, (2, 5000))
    members = {str(bias): HeldOut.of(y, np.full(5000, bias), std) for bias in (-0.1, 0.1)}
    ensemble = build_ensemble(members, "top_k", 2)
    columns = ensemble.columns(ensemble.combine(each.prediction for each in members.values()))
    assert np.mean((columns["lower"] < new_y) & (new_y < columns["upper"])) == pytest.approx(
        0.9, abs=0.02
    )
    assert columns["std"][0] == pytest.approx(new_y.std(), rel=0.1)
    np.testing.assert_allclose(np.hypot(columns["aleatoric"], columns["epistemic"]), columns["std"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mean": [1, 2, 3]}, "shape"),
        ({"mean": [1, math.nan]}, "NaN"),
        ({"mean": [1, 2], "std": [1, 0]}, "positive"),
        ({"proba": [[2, 1], [0, 3]]}, "logits"),
        ({"proba": [[0.5, 0.25, 0.25]] * 2}, "classes="),
        ({}, "Give mean"),
    ],
)
def test_unusable_predictions_are_refused(arguments, message):
    with pytest.raises(evolve.InputError, match=message):
        HeldOut.of([5, 6], **arguments)


def classify(config, weights, data):
    return 1 / (1 + np.exp(-float((weights / "slope").read_text()) * np.asarray(data["x"])))


def fit_classifier(config, trial):
    x = np.linspace(-2, 2, 50)
    (trial.weights / "slope").write_text(str(config["slope"]))
    labels = np.where(x + np.sin(9 * x) > 0, "yes", "no").astype(object)
    trial.save_predictions(labels, proba=classify(config, trial.weights, {"x": x}))
    return abs(config["slope"] - 2)


def search(objective, **settings):
    config = {"slope": evolve.Range(-1, 5)}
    return evolve.search(
        objective, config, direction="minimize", evaluations=8, workers=0, **settings
    )


def test_a_users_classifier_gets_an_ensemble_that_can_be_selected_again():
    search(fit_classifier, predict=classify, out="run")
    Path("new.csv").write_text("x;note\n-1,5;a\n2,5;b\n")
    cli("predict", "run", "new.csv", "--out", "p.csv")
    predicted = pd.read_csv("p.csv")
    assert list(predicted) == ["prediction", "p_no", "p_yes", "aleatoric", "epistemic"]
    assert list(predicted.prediction) == ["no", "yes"]

    assert (
        "top_k of 3" in cli("ensemble", "run", "--ensemble", "top_k", "--ensemble-size", 3).stdout
    )
    run = evolve.load("run")
    best_three = run.results.nsmallest(3, "score")["params.slope"]
    expected = np.mean(1 / (1 + np.exp(-best_three)))
    assert run.predict({"x": [1.0]}).p_yes[0] == pytest.approx(expected)
    assert run.predict({"x": [1.0]}, best=True).epistemic[0] == 0
    assert len(evolve.resume("run", evaluations=9).ensemble.members) == 3


def test_individuals_with_other_rows_are_left_out_with_a_message(capsys):
    def objective(config, trial):
        y = np.arange(5.0) + (config["slope"] > 2)
        trial.save_predictions(y, mean=y + config["slope"])
        return config["slope"]

    run = search(objective)
    assert "same held-out rows" in capsys.readouterr().err
    assert all(run.records[member.name].score <= 2 for member in run.ensemble.members)


def test_a_run_without_predictions_has_no_ensemble():
    run = search(lambda config: 0)
    assert run.ensemble is None
    with pytest.raises(evolve.InputError, match="save_predictions"):
        run.predict([1])


def test_the_bundled_pytorch_example():
    cli("run", "own_model", "--generations", 1, "--out", "run")
    Path("new.csv").write_text("x\n0.75\n-0.75\n")
    cli("predict", "run", "new.csv", "--out", "p.csv")
    assert list(pd.read_csv("p.csv").prediction) == pytest.approx([1, -1], abs=0.2)


def test_labels_that_might_count_from_one_are_not_guessed():
    with pytest.raises(evolve.InputError, match="classes="):
        HeldOut.of([1, 2], proba=[[0.5, 0.25, 0.25]] * 2)


def test_a_predict_function_that_drops_rows_is_refused():
    run = search(fit_classifier, predict=lambda *arguments: classify(*arguments)[:2])
    with pytest.raises(evolve.InputError, match="2 rows, but the data has 3"):
        run.predict(pd.DataFrame({"x": [1, 2, 3]}))
