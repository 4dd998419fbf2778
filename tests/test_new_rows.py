"""Rows to predict are read part by part, and as the training rows were."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import QUIET, cli
from test_tables import encode, read

import evolve
from evolve.cli import main
from evolve_models.tables import data as table_data

GERMAN = "price;rate;y\n" + "".join(f"{80 + i}.718;{i},5;{i},25\n" for i in range(20))
DATED = "day,y\n" + "".join(f"{day:02}/01/2024,{day * 1.5}\n" for day in range(1, 29))


@pytest.fixture
def short_parts(monkeypatch):
    monkeypatch.setattr("evolve.tables.table.PART_ROWS", 2)


def new(text, facts, **reading):
    Path("new.csv").write_text(text)
    return encode("new.csv", facts, **reading)


def test_the_decimal_mark_of_the_training_file_holds_until_a_file_shows_another():
    facts = read(GERMAN).facts
    assert new("price;rate\n45.120;4\n", facts).tolist() == [[45120, 4]]
    assert new("price,rate\n45.120,4.5\n", facts).tolist() == [[45.12, 4.5]]


def test_a_decimal_comma_that_shows_late_counts_in_all_later_parts(short_parts):
    facts = read(GERMAN.replace(".718", "").replace(",", ".")).facts
    found = new("price;rate\n1;1\n2;2\n1.200;2,5\n3;3\n1.300;4\n", facts)
    assert found[:, 0].tolist() == [1, 2, 1200, 3, 1300]


def test_all_parts_read_dates_in_one_order(short_parts):
    facts = read(DATED).facts
    days = new("day\n01/30/2024\n01/31/2024\n02/01/2024\n", facts)[:, 0]
    assert np.diff(days).tolist() == [1, 1]
    late = "day\n01/11/2024\n01/12/2024\n01/13/2024\n"
    with pytest.raises(evolve.InputError, match="--dates dmy or --dates mdy"):
        new(late, facts)
    assert np.diff(new(late, facts, dates="mdy")[:, 0]).tolist() == [1, 1]


def test_places_are_counted_through_all_parts(short_parts, caplog):
    facts = read(GERMAN).facts
    assert len(new("price;rate\n1;1\n\n\n\n2;2\n\n\n\n\n", facts)) == 2
    assert "3 empty row(s), from line 3 on" in caplog.text
    with pytest.raises(evolve.InputError, match="line 6: column 'rate' holds 'x'"):
        new("price;rate\n" + "1;1\n" * 4 + "1;x\n", facts)
    pd.DataFrame({"price": 1, "rate": [*"1111x"]}).to_parquet("new.parquet")
    with pytest.raises(evolve.InputError, match="row 4: column 'rate' holds 'x'"):
        encode("new.parquet", facts)


def test_case_counts_where_it_is_all_that_differs():
    data = read("g,y\n" + "AA,1.5\nAa,2.5\naa,3.5\n" * 5)
    assert len(set(new("g\nAA\nAa\naa\n", data.facts)[:, 0]) - {-1}) == 3


def test_a_long_file_is_predicted_in_bounded_memory(monkeypatch):
    monkeypatch.setattr("evolve.tables.table.PART_ROWS", 1000)
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(40_000, 4)), columns=[*"abcy"])
    rows[:100].to_csv("train.csv", index=False)
    run = evolve.fit("train.csv", "y", evaluations=1, assignments=["steps=50"], out="run", **QUIET)
    peaks = []
    for count in (10, 4000, 40_000):
        rows[:count].to_csv("new.csv", index=False)
        tracemalloc.start()
        assert main(["predict", "run", "new.csv", "--out", "p.csv"]) == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
    whole = run.predict(rows)
    rows.to_parquet("new.parquet")
    for found in (pd.read_csv("p.csv"), run.predict("new.csv"), run.predict("new.parquet")):
        pd.testing.assert_frame_equal(found, whole, rtol=1e-4, atol=1e-6)

    with Path("new.csv").open("a") as file:
        file.write("1,2,three,4\n")
    assert main(["predict", "run", "new.csv", "--out", "p.csv"]) == 2
    assert len(pd.read_csv("p.csv")) == 40_000
    assert "overwrite" in cli("predict", "run", "new.csv", "--out", "train.csv", status=2).stderr


def test_few_rows_and_many_are_read_alike_and_the_frame_is_left_alone():
    frame = pd.DataFrame({"n": range(7, 207), "x": np.linspace(0, 1, 200), "c": ["a", "b"] * 100})
    frame = frame.assign(wait=pd.to_timedelta(frame.n, "s"), y=frame.x).set_axis(range(5, 205))
    frame.loc[6, "x"] = np.nan
    before, facts = frame.copy(), table_data.read({"train": frame, "target": "y"}, [], 0).facts
    np.testing.assert_array_equal(encode(frame[:3], facts), encode(frame, facts)[:3])
    pd.testing.assert_frame_equal(frame, before)
    with pytest.raises(evolve.InputError, match="column 'x' holds 'inf'"):
        encode(frame[:3].assign(x=np.inf), facts)
