"""The `text` model."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import QUIET
from scipy import sparse

import evolve
from evolve_models.synthetic import requests
from evolve_models.text import linear
from evolve_models.text.config import Features
from evolve_models.text.features import count, counts_of, only


def test_fit_picks_it_for_a_text_column_and_new_texts_may_be_anything():
    frame, stream = pd.DataFrame(requests()).rename_axis("id"), io.StringIO()
    run = evolve.fit(frame, "intent", evaluations=3, **QUIET | {"progress": stream})
    assert run.settings.model == "text"
    assert "id (a row label)" in stream.getvalue()
    new = ["WAKE  me up at six", "is it going to rain?", "", None, "雨", "play jazz " * 1000]
    predicted = run.predict({"text": new})
    assert list(predicted.prediction[[0, 1, 5]]) == ["alarm", "weather", "music"]
    assert predicted.aleatoric[2] > 3 * predicted.aleatoric[0]
    assert run.predict(frame[:0]).shape == (0, 7)

    texts = ["hi, play some jazz", "hello, will it rain; or not"]
    expected = run.predict(pd.Series(texts, [4, 9], name="text")).reset_index(drop=True)
    labelled = pd.DataFrame({"id": 1, "text": texts, "intent": "music"}).to_csv(
        index=False, header=False
    )
    for content, header in [
        ("\n".join(texts), "no"),
        (labelled, "no"),
        ("\n".join(["text", *texts]), None),
    ]:
        Path("new.txt").write_text(content)
        pd.testing.assert_frame_equal(run.predict("new.txt", header=header), expected)


def test_texts_without_spaces_are_learnt_from_their_characters():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=100)
    texts = ["".join(rng.choice(list("今明天早上的请问"), 6)) + ["下雨吗", "放音乐"][i] for i in y]
    run = evolve.fit({"text": texts, "y": y}, "y", evaluations=1, **QUIET)
    assert run.ensemble.selection_scores["accuracy"] > 0.95


def test_held_out_scores_find_nothing_in_shuffled_labels():
    rows = requests()
    rows["intent"] = np.random.default_rng(0).permutation(rows["intent"])
    scores = evolve.fit(rows, "intent", evaluations=2, **QUIET).ensemble.selection_scores
    assert scores["log_loss"] > 0.97 * np.log(4)


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("softmax", lambda margins, own: -(margins.log_softmax(1) * own).sum()),
        ("hinge", lambda m, own: (torch.where(own > 0, 2 - m, m).relu() ** 2).sum() / 2),
    ],
)
def test_the_gradients_are_those_of_the_losses(name, loss):
    margins = torch.linspace(0.1, 1.9, 12).reshape(4, 3).requires_grad_()
    own = torch.eye(3)[[0, 2, 1, 1]]
    loss(margins, own).backward()
    torch.testing.assert_close(linear._GRADIENTS[name](margins.detach(), own), margins.grad)


def test_picking_columns_equals_indexing():
    texts = np.array([text.encode() for text in requests(20)["text"]])
    counts = counts_of(Features(pairs=2), lambda kind: count(texts, kind))
    columns = np.unique(counts.indices)[::3]
    assert not sparse.csr_matrix(only(counts, columns) != counts[:, columns]).nnz


def test_real_intents(real_data):
    parts = {part: real_data / f"snips/{part}.csv" for part in ("valid", "test")}
    run = evolve.fit(real_data / "snips/train.csv", "intent", evaluations=1, **parts, **QUIET)
    assert run.test_scores["ensemble"]["accuracy"] > 0.96
