"""Which rows of a table are set aside, and that nothing leaks across."""

import numpy as np
import pandas as pd
import pytest
from test_fit import patients, read

import evolve


def sides(frame, data):
    """Each row's fold, or -1 for a test row. It is known by its x."""
    x = [column["name"] for column in data.facts["columns"]].index("x")
    folds = dict(zip(data.training["inputs"][:, x], data.training["fold"], strict=True))
    return frame.x.map(folds).fillna(-1)


def noise(rows=400, **columns):
    rng = np.random.default_rng(0)
    return pd.DataFrame({"x": rng.normal(size=rows), "y": rng.normal(size=rows), **columns})


def test_a_share_of_the_rows_never_reaches_the_search():
    frame = patients().assign(colour=lambda frame: [f"c{i % 3}" for i in frame.index])
    data = read(frame, test=0.2, group="none")
    is_test = frame.y.isin(data.test["y"])
    assert (is_test.sum(), len(data.training["y"])) == (40, 160)
    frame.loc[is_test, ["x", "colour"]] = np.nan, "new"
    changed = read(frame, test="20%", group="none")
    assert changed.facts == data.facts
    np.testing.assert_array_equal(changed.training["inputs"], data.training["inputs"])


def test_a_group_stays_on_one_side_of_every_split():
    frame = patients()
    data = read(frame, group="patient_id", test=0.2)
    assert "patient_id" not in {column["name"] for column in data.facts["columns"]}
    sides = dict(zip(data.training["y"], data.training["fold"], strict=True))
    side = frame.y.map(sides).fillna(-1)
    assert side.nunique() == 6
    assert (side.groupby(frame.patient_id).nunique() == 1).all()


def test_an_order_holds_out_the_latest_rows():
    frame = patients()
    data = read(frame, order="day", test=0.2)
    y, fold = data.training["y"], data.training["fold"]
    days = [frame.day[frame.y.isin(part)] for part in (y[fold < 0], y[fold == 0], data.test["y"])]
    assert days[0].max() < days[1].min() <= days[1].max() < days[2].min()
    assert read(frame, order="rows").training["fold"].tolist() == [-1] * 160 + [0] * 40
    with pytest.raises(evolve.InputError, match="future"):
        read(frame, order="day", folds=5)


def test_rows_that_are_not_apart_are_pointed_out():
    frame = patients()
    assert "values of 'patient_id' are in training" in str(
        read(frame, valid=patients(50, 1), group="patient_id").summary
    )
    assert "earlier by 'day'" in str(read(frame, test=patients(50, 1), order="day").summary)


def test_a_lone_row_of_a_class_is_trained_on():
    frame = patients().assign(y=[1] + [0] * 199)
    assert read(frame, test=0.9).training["y"].sum() == 1


@pytest.mark.parametrize("has_classes", [False, True])
def test_copies_stay_on_one_side_even_under_ids_of_their_own(has_classes):
    frame = noise().assign(z=lambda frame: frame.x**2)
    frame = frame.assign(y=(frame.y > 1).astype(int)) if has_classes else frame
    thrice = pd.concat([frame] * 3).assign(id=range(1200))
    data = read(thrice, test=0.2)
    x, fold = data.training["inputs"][:, 0], data.training["fold"]
    assert not np.isin(data.test["inputs"][:, 0], x).any()
    assert (pd.Series(fold).groupby(x).nunique() == 1).all()
    mixed = read(thrice, test=0.2, group="none")
    assert np.isin(mixed.test["inputs"][:, 0], mixed.training["inputs"][:, 0]).mean() > 0.9


@pytest.mark.parametrize("share", [0.02, 0.5])
@pytest.mark.parametrize("rows", [300, 5000])
def test_rows_that_are_alike_by_chance_are_split_at_random(rows, share):
    rng = np.random.default_rng(0)
    columns = {"age": rng.integers(18, 90, rows), "sex": rng.choice(["f", "m"], rows)}
    frame = pd.DataFrame({**columns, "y": (rng.random(rows) < share).astype(int)})
    data = read(frame[50:], test=frame[:50])
    assert "at random" in data.summary[-1]
    assert len(data.training["y"]) == rows - 50


def test_copies_of_test_rows_are_neither_trained_nor_selected_on():
    frame = noise()
    data = read(frame[:300], valid=frame[280:350], test=frame[340:])
    y, fold = data.training["y"], data.training["fold"]
    assert [y[fold < 0].tolist(), y[fold == 0].tolist()] == [[*frame.y[:280]], [*frame.y[280:340]]]
    assert data.test["y"].tolist() == frame.y[340:].tolist()
    assert len(read(frame, test=frame[:30], group="none").training["y"]) == 400
    with pytest.raises(evolve.InputError, match="400 of the 400 training rows are also test"):
        read(frame, test=frame.copy())


@pytest.mark.parametrize(
    ("name", "count", "options", "is_apart"),
    [
        ("patient_id", 20, {}, True),
        ("orderId", 150, {}, True),
        ("shop_id", 20, {}, False),
        ("patient_id", 20, {"categorical": ["patient_id"]}, False),
        ("patient_id", 20, {"group": "none"}, False),
    ],
)
def test_the_rows_of_one_subject_stay_on_one_side(name, count, options, is_apart):
    frame = noise(**{name: np.arange(400) % count})
    side = sides(frame, read(frame, test=0.2, **options))
    assert (side.groupby(frame[name]).nunique() == 1).all() == is_apart


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1)])
def test_a_series_is_tested_on_its_end_and_folded_in_stretches(rows):
    days = pd.date_range("2024-01-01", periods=200)
    frame = noise(day=[*days, *days], shop=["a"] * 200 + ["b"] * 200)[rows]
    side = sides(frame, read(frame, test=0.2)).groupby(frame.day)
    assert (side.nunique() == 1).all()
    assert (side.first() == -1).tolist() == [False] * 160 + [True] * 40
    assert (side.first().diff() != 0).sum() <= 17
    assert side.first().nunique() == 6


def test_a_class_that_lies_in_one_stretch_is_not_held_out_whole():
    frame = noise(day=pd.date_range("2024-01-01", periods=400), y=[0] * 380 + [1] * 20)
    data = read(frame)
    assert set(data.training["fold"][380:]) == set(range(5))
    assert "--order day" in str(data.summary)
