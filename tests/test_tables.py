import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evolve import InputError
from evolve_models.splits import assign_folds
from evolve_models.tables import data as table_data
from evolve_models.tables import new_rows
from evolve_models.tables.scaling import Scaling, expand

HEADER = ["size", "count", "colour", "y"]
ROWS = [
    [
        f"{1200.5 + 7.25 * i}",
        "" if i == 3 else str(i * i % 17),
        ["red", "dark blue"][i % 2],
        f"{i / 4}",
    ]
    for i in range(30)
]


def lines(separator=",", cell=lambda value: value, header=HEADER):
    return "".join(
        separator.join(row) + "\n" for row in [header, *(map(cell, row) for row in ROWS)]
    )


def read(content, name="t.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return table_data.read({"train": name, "target": "y", **options}, [Path.cwd()], 0)


def encode(rows, facts, **reading):
    return np.concatenate([part.values for part in new_rows.encode(rows, facts, reading)])


def grouped(value, spec=",.2f"):
    return format(float(value), spec) if "." in value else value


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (lines(";"), {}),
        (lines("\t"), {}),
        (lines(", "), {}),
        (lines().replace("\n", "\r\n"), {}),
        (lines().replace("\n", ",,\n"), {}),
        (lines().replace("\n", "\n\n,,,\n"), {}),
        ("\ufeff" + lines(), {}),
        ("Results, for y\n\n" + lines(), {}),
        ("y,,,\n,,,\n" + lines(), {}),
        ("sep=;\n" + lines(";"), {}),
        (lines() + "Source: the lab\n", {}),
        (lines() + "39168.75,230,Total,108.75\n", {}),
        (lines() + "39168.75,230,Total,108.75\n,,,\nSource: the lab,,,\n", {}),
        (lines().replace("\n1215.0", "\nsize,count,colour,y\n1215.0"), {}),
        (lines(header=["Size", " COUNT", "colour ", "Y"]), {}),
        (lines(cell=str.upper), {}),
        (lines(cell=lambda value: value or "N/A"), {}),
        (lines(cell=lambda value: value or "-200"), {"missing": -200}),
        (lines(cell=lambda value: f'"{grouped(value)}"'), {}),
        (lines(";", lambda value: value.replace(".", ",")), {}),
        (lines(";", lambda value: grouped(value).translate(str.maketrans(".,", ",."))), {}),
        (lines().encode("utf-16"), {"encoding": "utf-16"}),
        (gzip.compress(lines().encode(), mtime=0), {"name": "t.csv.gz"}),
    ],
    ids=range(23),
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(content, options):
    clean, messy = read(lines(), "clean.csv"), read(content, **options)
    assert clean.training["inputs"][3].tolist()[::2] == [1222.25, 0]
    for name, array in clean.training.items():
        np.testing.assert_array_equal(messy.training[name], array)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (lines().replace("1215.0", "12x5"), ["line 4", "'size'", "'12x5'"]),
        (lines().replace("1215.0", "inf"), ["line 4", "'size'", "finite"]),
        (lines().replace("1215.0,", ""), ["line 4", "3 fields"]),
        (lines().replace("1215.0", "1215,0"), ["line 4", "5 fields"]),
        (lines().replace("red,0.5", "red,soon"), ["line 4", "'y'", "'soon'"]),
        (lines(header=["size", "size", "colour", "y"]), ["'size' 2 times"]),
        (lines(header=["size", "count", "colour", "yy"]), ["no column 'y'", "'yy'"]),
        (
            "a;y\n" + "".join(f"1,{200 + i};{i * 3}\n" for i in range(12)),
            ["1.2 or 1200", "--decimal"],
        ),
        (lines().replace("red", "r\xe9d").encode("cp1252"), ["--encoding"]),
        (lines(cell=lambda value: value + " kg" * value.isdigit()), ["'count'", "unit 'kg'"]),
        (lines(header=["1200", "3", "red", "0"]), ["header line"]),
        (
            lines().replace("red,0.5", '"red,0.5').replace("red,2.5", 'r"ed,2.5'),
            ["line 4", "quote"],
        ),
        ("", ["empty"]),
        ("a,y\n1,2\n", ["at least 10"]),
        ("a,y\n" + "1,2\n2,2\n" * 6, ["same in every row"]),
    ],
    ids=range(15),
)
def test_a_bad_file_gets_its_cause(content, expected):
    with pytest.raises(InputError) as raised:
        read(content)
    for part in ["t.csv", *expected]:
        assert part in str(raised.value)


def test_columns_that_cannot_help_are_left_out_and_named():
    frame = pd.DataFrame(ROWS, columns=HEADER).assign(
        same=1, name=[f"n{i}" for i in range(30)], day=["01/02/2024", "02/02/2024"] * 15
    )
    frame.loc[5, "y"] = ""
    data = read(frame.to_csv(), drop="count")
    assert [column["name"] for column in data.facts["columns"]] == ["size", "colour"]
    for note in [
        "Unnamed: 0 (a row label)",
        "same (constant)",
        "name (labels",
        "day (dates",
        "line 7",
    ]:
        assert note in "\n".join(data.summary)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["b", "A", "a "], ["A", "b"]),
        (["0", "1", "2"], [0, 1, 2]),
        (["-1", "1", "1.0"], [-1, 1]),
        (["007", "010", "007"], ["007", "010"]),
        (["None", "mild", "-"], ["-", "None", "mild"]),
        (["1.1", "1.10", "2.a"], ["1.1", "1.10", "2.a"]),
        (["EU", "NA", "AS"], ["AS", "EU", "NA"]),
        (["3", "4", "5"], None),
    ],
)
def test_the_task_follows_the_target_and_labels_stay_as_written(labels, classes):
    content = "x,y\n" + "".join(f"{i * i},{labels[i % 3]}\n" for i in range(30))
    assert read(content).facts["classes"] == classes


def test_new_rows_may_differ_in_order_type_and_categories():
    facts = read(lines(), categorical="count").facts
    Path("new.csv").write_text("extra,COLOUR,count,size\nx,Red,4,1\n\nx,green,,2\n")
    from_file = encode("new.csv", facts)
    frame = pd.DataFrame({"size": [1, 2], "count": [4.0, None], "colour": ["red", "green"]})
    np.testing.assert_array_equal(encode(frame, facts), from_file)
    assert from_file[:, 2].tolist() == [1, -1]
    assert (from_file[:, 1] >= 0).all()
    Path("new.csv").write_bytes("size;count;colour\n1,234;;r\xe9d\n".encode("cp1252"))
    assert encode("new.csv", facts, encoding="cp1252", decimal=",")[0, 0] == 1.234
    with pytest.raises(InputError, match="no column 'size'"):
        encode(frame.drop(columns="size"), facts)


def test_folds_are_even_and_stratified():
    y = np.repeat([0, 1], [90, 10])
    fold = assign_folds(y, 5, seed=0)
    assert np.bincount(fold).tolist() == [20] * 5
    assert np.bincount(fold[y == 1]).tolist() == [2] * 5
    assert (assign_folds(y, 1, seed=0) == 0).sum() == 10


def test_scaling_is_fitted_on_training_rows_only():
    inputs = np.array([[1, 0], [3, 0], [np.nan, 1], [1e9, 2]])
    columns = [{"has_gaps": False}, {"categories": ["a", "b", "c"]}]
    numbers, flags = expand(inputs, columns)
    scaling = Scaling.fit(numbers, flags, np.array([1.0, 2, 3, 1e9]), [np.arange(3)])
    features = scaling.apply(numbers, flags)[0]
    assert features[:3].tolist() == [[-1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0]]
    assert 4 < features[3, 0] < 30
    assert not features[3, 1:].any()
    assert scaling.y_centre == [2]


def test_a_target_with_a_missing_value_in_any_spelling_is_left_out():
    content = lines().replace("red,0.5", "red,-200.0").replace("red,2.5", "red,?")
    assert read(content, missing=-200).facts["rows"] == 28


def test_skipped_rows_and_unseen_values_are_reported_when_predicting(caplog):
    facts = read("flag,y\n" + "True,1.5\nfalse,2\nTRUE,3\n" * 4).facts
    Path("new.csv").write_text('flag\n1\n\nno\n""\nmaybe\n')
    assert encode("new.csv", facts)[:, 0].tolist() == [0, 1, -1, -1]
    assert "1 empty row(s), from line 3" in caplog.text
    assert "2 of 4 rows" in caplog.text


def test_a_column_does_not_stand_in_for_one_that_differs_in_case():
    facts = read(lines(header=["x", "X", "colour", "y"])).facts
    with pytest.raises(InputError, match="no column 'X'"):
        encode({"x": 1, "colour": "red"}, facts)


@pytest.mark.parametrize("mark", ".,")
def test_a_long_target_is_read_exactly(mark):
    y = np.random.default_rng(0).normal(size=1500)
    data = read(pd.DataFrame({"x": y**2, "y": y}).to_csv(index=False, sep=";", decimal=mark))
    np.testing.assert_array_equal(data.training["y"], y)


def test_a_common_class_that_looks_like_a_missing_number_is_a_class():
    content = "x,y\n" + "".join(f"{i * i},{'none' if i % 10 else 'mild'}\n" for i in range(30))
    assert read(content).facts["classes"] == ["mild", "none"]


def test_test_rows_whose_target_is_all_missing_are_refused():
    Path("test.csv").write_text("size,count,colour,y\n1,2,red,?\n3,4,red,?\n")
    with pytest.raises(InputError, match="no row with a value of 'y'"):
        read(lines(), test="test.csv")


def assert_reads_like_the_clean_file(source, **options):
    clean = read(lines(), "clean.csv")
    other = table_data.read({"train": source, "target": "y", **options}, [Path.cwd()], 0)
    for name, array in clean.training.items():
        np.testing.assert_array_equal(other.training[name], array)
    return other


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t"])
@pytest.mark.parametrize("above", ["", "Results\n\n", "Results,,,\n"])
@pytest.mark.parametrize("target", ["last", "column_4", 4, "-1"])
def test_a_file_without_a_header_keeps_its_first_row(separator, above, target):
    rows = lines(separator).partition("\n")[2]
    Path("t.data").write_text(above + (rows.replace(".", ",") if separator == ";" else rows))
    facts = assert_reads_like_the_clean_file("t.data", target=target).facts
    for new in ["1,2,red\n", "1,2,red,7\n", "column_3,column_2,column_1\nred,2,1\n"]:
        Path("new.data").write_text(new)
        assert encode("new.data", facts).tolist() == [[1, 2, 1]]
    Path("new.data").write_text("1,red\n")
    with pytest.raises(InputError, match="2 columns where 3 or 4"):
        encode("new.data", facts)


def test_what_could_be_a_header_or_a_row_is_asked_about():
    words = "".join(f"a{i},b{i}\n" for i in range(12))
    with pytest.raises(InputError, match="--header yes or --header no"):
        read(words, target="last")
    with pytest.raises(InputError, match="'column_3' counted from 1, and 'column_4'"):
        read(lines().partition("\n")[2], target=3)
    with pytest.raises(InputError, match="no header line"):
        read(lines().partition("\n")[2], target="red")
    for header, target in [("0123", 3), (["2020", "2021", "colour", "2022"], 2022)]:
        Path("t.csv").write_text(lines(header=header))
        assert_reads_like_the_clean_file("t.csv", target=target)


def test_new_rows_without_a_header_are_taken_only_when_told():
    facts = read(lines()).facts
    Path("new.csv").write_text("1,2,red\n")
    with pytest.raises(InputError, match="--header no"):
        encode("new.csv", facts)
    assert encode("new.csv", facts, header="no").tolist() == [[1, 2, 1]]


def test_workbooks_parquet_and_frames_read_like_the_clean_file():
    frame = pd.read_csv(io.StringIO(lines()))
    frame.astype({"colour": "category", "count": "Int64"}).to_parquet("t.parquet")
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame({"About": ["The rows are on the next sheet"]}).to_excel(
            book, sheet_name="Notes"
        )
        frame.to_excel(book, sheet_name="Rows", index=False, startrow=3, startcol=1, na_rep="n/a")
        book.sheets["Rows"]["B1"] = "Results for y"
    for source in [
        "t.parquet",
        "t.xlsx",
        frame,
        frame.convert_dtypes(dtype_backend="pyarrow"),
        frame.set_index("size"),
        frame.to_dict("list"),
    ]:
        assert_reads_like_the_clean_file(source)
    assert_reads_like_the_clean_file("t.xlsx", decimal=",")

    with pd.ExcelWriter("two.xlsx") as book:
        frame[:12].to_excel(book, sheet_name="2023", index=False)
        frame.to_excel(book, sheet_name="2024", index=False)
    with pytest.raises(InputError, match=r"'2023', '2024'.*--sheet"):
        assert_reads_like_the_clean_file("two.xlsx")
    assert_reads_like_the_clean_file("two.xlsx", sheet=2024)
    for name in ["bad.xlsx", "bad.parquet"]:
        with pytest.raises(InputError, match="cannot be read"):
            read(lines(), name)


@pytest.mark.parametrize("labels", [[False, True], [0.0, 1.0], [3, 7], ["no", "yes"]])
def test_the_labels_of_a_frame_keep_their_type(labels):
    frame = pd.DataFrame({"x": np.arange(20) ** 2, "y": labels * 10})
    classes = table_data.read({"train": frame, "target": "y"}, [], 0).facts["classes"]
    assert list(map(repr, classes)) == list(map(repr, labels))


MOMENTS = pd.date_range("2023-01-05 06:30", periods=30, freq="391h")


def dated(spelling):
    cells = MOMENTS.strftime(spelling)
    return "when;y\n" + "".join(f"{cell};{i / 4}\n" for i, cell in enumerate(cells))


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%Y-%m-%d %H:%M:%S UTC",
        "%a %b %d %H:%M:%S %Y",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%y %H:%M",
        "%d %b %Y %H:%M",
        "%A, %B %d, %Y %H:%M",
    ],
)
def test_dates_in_any_spelling_give_the_same_inputs(spelling):
    data = read(dated(spelling))
    assert [column["part"] for column in data.facts["columns"]] == [
        "day",
        "season",
        "weekday",
        "hour",
    ]
    inputs = data.training["inputs"]
    assert inputs[:, 2].tolist() == list(MOMENTS.day_of_week)
    assert inputs[:, 3].tolist() == list(MOMENTS.hour + 0.5)
    np.testing.assert_allclose(encode({"when": MOMENTS}, data.facts), inputs)


def test_dates_that_could_be_either_way_are_never_guessed():
    def weekday(facts, **reading):
        return encode({"when": "01/02/2024"}, facts, **reading)[0, 2]

    assert weekday(read(dated("%d/%m/%Y")).facts) == 3
    assert weekday(read(dated("%m/%d/%Y")).facts) == 1
    with pytest.raises(InputError, match="--dates dmy or --dates ymd"):
        read(dated("%y-%m-%d"))
    assert read(dated("%y-%m-%d"), dates="ymd").training["inputs"][:, 2].tolist() == list(
        MOMENTS.day_of_week
    )
    facts = read(dated("%Y-%m-%d")).facts
    with pytest.raises(InputError, match="--dates dmy or --dates mdy"):
        weekday(facts)
    assert weekday(facts, dates="dmy") == 3
    with pytest.raises(InputError, match=r"line 2.*'31/02/2023' where a date"):
        read(dated("%d/%m/%Y").replace("05/01", "31/02"))


@pytest.mark.parametrize("spelling", ["%H:%M", "%H.%M.%S", "%I:%M %p"])
def test_times_of_day_are_hours(spelling):
    assert read(dated(spelling)).training["inputs"][:, 0].tolist() == list(MOMENTS.hour + 0.5)


def test_free_text_gives_its_common_words():
    names = [f"{['Mr.', 'MRS'][i % 2]} A{'bc' * i}" for i in range(30)]
    data = read(pd.DataFrame({"name": names, "y": np.arange(30) / 4}).to_csv(index=False))
    assert [column["word"] for column in data.facts["columns"]] == ["mr", "mrs"]
    assert encode({"name": ["Smith, Mrs", None]}, data.facts).tolist() == [[0, 1], [0, 0]]


def test_numbers_with_a_common_word_among_them_are_not_taken_as_categories():
    content = "x,y\n" + "".join(f"{i * i if i % 2 else 'unknown'},{i / 4}\n" for i in range(40))
    with pytest.raises(InputError, match=r"'unknown'.*--missing"):
        read(content)
    assert read(content, missing="unknown").facts["columns"] == [{"name": "x", "has_gaps": True}]


def test_codes_that_read_as_one_number_stay_apart():
    codes = ["3.1", "3.10", "01", "001", "7", "1234567890123456701", "1234567890123456702"]
    content = "code,y\n" + "".join(f"{codes[i % 7]},{i / 4}\n" for i in range(28))
    facts = read(content, categorical="code").facts
    assert len(set(encode({"code": codes}, facts)[:, 0])) == 7
    assert len(set(encode({"code": ["7", "07", "7.0"]}, facts)[:, 0])) == 1


def test_numbered_columns_of_a_frame_go_by_name_and_those_of_an_array_by_place():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4)))
    frame[3] = pd.to_timedelta(frame[3], "h")
    data = table_data.read({"train": frame, "target": 1, "drop": [2]}, [], 0)
    inputs = np.column_stack([frame[0], frame[3].dt.total_seconds()])
    for rows in [frame, frame[[3, 2, 1, 0]], frame.drop(columns=1), inputs, inputs[:, [0, 0, 1]]]:
        np.testing.assert_array_equal(encode(rows, data.facts), inputs)
