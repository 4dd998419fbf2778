import json
import math
from pathlib import Path

import numpy as np
import pytest
import yaml

import evolve
from evolve.config import bundled_configs, read_config
from evolve.schema import duration
from evolve.starting.checking import check_config, settings_of

HEAD = "evolve: {function: 'math:sqrt', direction: minimize}\n"
MLP = "evolve: {model: mlp}\ndata: {synthetic: two_bands}\n"
GENE = "x: {evolve_range: [0, 1]}\n"


def written(text, name="config.yaml"):
    Path(name).write_text(text)
    return name


def test_yaml_scalars_follow_version_1_2():
    body = read_config(
        written("a: [1e-5, no, on, 010, 1:30, -.5, TRUE, ~, 2024-01-02, 10_000]")
    ).body
    assert body == {"a": [1e-5, "no", "on", 10, "1:30", -0.5, True, None, "2024-01-02", 10_000]}


def test_merged_keys_may_be_overridden():
    body = read_config(written("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")).body
    assert body["b"] == {"x": 1, "y": 3}


def test_json_with_tabs_and_a_byte_order_mark():
    content = {"rate": {"evolve_range": [1e-5, 1]}}
    assert (
        read_config(written("\ufeff" + json.dumps(content, indent="\t"), "c.JSON")).body == content
    )


def test_python_values_become_json_types():
    body = read_config(
        {"a": (np.int64(1), np.float32(0.5)), "b": np.arange(2), "c": Path("p")}
    ).body
    assert json.dumps(body) == '{"a": [1, 0.5], "b": [0, 1], "c": "p"}'


def test_assignments_reach_into_lists_and_settings():
    config = read_config({"a": [{"b": 1}]}, ["a.0.b=1e-3", "c.d=[1, x]", "evolve.population=4"])
    assert config.body == {"a": [{"b": 0.001}], "c": {"d": [1, "x"]}}
    assert config.settings == {"population": 4}


@pytest.mark.parametrize(
    ("spelled", "seconds"),
    [(90, 90), ("90s", 90), ("1.5 min", 90), ("1h30m", 5400), ("2D", 172_800)],
)
def test_durations(spelled, seconds):
    assert duration("time", spelled) == seconds


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (HEAD + "x: {evolve_rnage: [0, 1]}", ["x.evolve_rnage", "[0, 1]", "'evolve_range'"]),
        (HEAD + "x: {evolv_choice: [0, 1]}", ["x.evolv_choice", "'evolve_choice'"]),
        (HEAD + "x: {evolve_range: [1, 2], scal: log}", ["x.scal", "'log'", "'scale'"]),
        (HEAD + "x: {evolve_range: [1, 2], scale: logg}", ["x.scale", "'logg'", "'log'"]),
        (HEAD + "a: [{x: {evolve_range: [0, 1], scale: log}}]", ["a.0.x", "[0, 1]", "1e-6"]),
        (HEAD + "x: {evolve_range: [0.9, 1], scale: reverse_log}", ["[0.9, 1]", "below 1"]),
        (HEAD + "x: {evolve_range: [5, 1]}", ["[5, 1]", "Write [1, 5]"]),
        (HEAD + "x: {evolve_range: [1, two]}", ["x.evolve_range.1", "'two'", "number"]),
        (HEAD + "x: {evolve_range: 3}", ["[low, high]"]),
        (HEAD + "x: {evolve_range: [0.5, 3], discrete: true}", ["whole bounds"]),
        (HEAD + "x: {evolve_range: [0, 1], step: 2}", ["x.step", "smaller"]),
        (HEAD + "x: {evolve_range: [0, 1], default: 2}", ["x.default is 2", "widen"]),
        (HEAD + "x: {evolve_choice: [a, b], default: c}", ["x.default is 'c'"]),
        (HEAD + "x: {evolve_choice: []}", ["x.evolve_choice", "list the options"]),
        (HEAD + "x: {evolve_bool: yes}", ["'yes'", "must be true"]),
        (HEAD + "x: {evolve_list: 1}", ["x.length", "[low, high]"]),
        (HEAD + "x: {evolve_bool: true, evolve_choice: [1]}", ["Keep one marker"]),
        (HEAD + "x: 1", ["no marker"]),
        (HEAD + GENE + GENE, ["line 3", "'x'"]),
        (HEAD + "x: [1,\ny: 2", ["line 3", "not valid YAML"]),
        (HEAD + GENE + "weights: {0: 1}", ["weights", "Quote it"]),
        (HEAD + "x: &x [*x]", ["64 levels"]),
        ("- 1", ["mapping"]),
        (GENE, ["no objective"]),
        ("evolve: {function: 'a:b'}\n" + GENE, ["evolve.direction", "minimize"]),
        ("evolve: {populaton: 4}\n" + GENE, ["evolve.populaton", "'population'"]),
        ("evolve: {time: soon}\n" + GENE, ["evolve.time", "'soon'", "90s"]),
        ("evolve: {mutation_power: 2}\n" + GENE, ["evolve.mutation_power is 2", "at most 1"]),
        ("evolve: {model: mlp, elites: 16}\n" + GENE, ["evolve.elites is 16", "below"]),
        ("evolve: {model: mpl}\n" + GENE, ["evolve.model", "'mlp'"]),
        ("evolve: {function: 'no.py:f', direction: minimize}\n" + GENE, ["no.py", "no file"]),
        ("evolve: {function: 'math:sqr', direction: minimize}\n" + GENE, ["'sqrt'"]),
        (HEAD.replace("}", ", predict: 'math:sqr'}") + GENE, ["evolve.predict", "'sqrt'"]),
        (MLP + "batch_sise: {evolve_choice: [8]}", ["batch_sise", "'batch_size'"]),
        (MLP + "batch_size: {evolve_range: [8, 64]}", ["batch_size", "discrete: true"]),
        (MLP + "layers: [{dropout: {evolve_range: [0, 1]}}]", ["layers.0.dropout is 1", "below 1"]),
        (
            MLP
            + "layers: {evolve_list: {activation: {evolve_choice: [relu, rellu]}}, length: [0, 1]}",
            ["layers.0.activation is 'rellu'", "'relu'"],
        ),
        (
            "evolve: {model: mlp}\ndata: {folds: {evolve_choice: [2]}}",
            ["data.folds", "cannot evolve"],
        ),
    ],
)
def test_a_bad_config_names_file_key_value_and_fix(text, expected):
    with pytest.raises(evolve.InputError) as raised:
        evolve.run_config(written(text), progress=False, workers=0)
    for part in ["config.yaml", *expected]:
        assert part in str(raised.value)
    assert not Path("runs").exists()


@pytest.mark.parametrize("name", bundled_configs())
def test_bundled_configs_are_valid(name):
    config = read_config(name)
    settings = settings_of(config, {})
    check_config(config, settings)
    assert 0 < settings.limits.get("generations", settings.limits.get("time", 0)) < math.inf


def bomb(line, depth=30):
    return "a0: &a0 {k: 1}\n" + "".join(line.format(i=i + 1, j=i) for i in range(depth))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (bomb("a{i}: &a{i} [*a{j}, *a{j}]\n"), "500,000 values"),
        (bomb("a{i}: &a{i} {{<<: [*a{j}, *a{j}]}}\n"), "500,000 values"),
        ("a: " + "[" * 100_000, "64 levels"),
        ("#" * 16_000_001, "16 MB"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 1000}]", "16 MB"),
        ("a: {evolve_list: {evolve_list: 1, length: [0, 9000]}, length: [0, 9000]}", "500,000"),
        ("a: {evolve_list: {evolve_bool: true}, length: [0, 10000]}", "10,000 genes"),
        ("a: {evolve_list: {evolve_bool: true}, length: [0, 200]}", "Lower the population"),
        ("a: {evolve_range: [0, 1e12], discrete: true}", "limit of 1,000,000"),
    ],
    ids=lambda value: value[:30],
)
def test_a_config_past_a_limit_is_refused(text, expected):
    options = {"population": 100_000, "strategy": "grid", "progress": False}
    with pytest.raises(evolve.InputError, match=expected):
        evolve.run_config(written(HEAD + text), **options)


def test_deep_json_is_refused():
    with pytest.raises(evolve.InputError, match="64 levels"):
        read_config(written("[" * 100_000, "config.json"))


def test_written_configs_read_back_the_same_in_json_and_in_yaml():
    text = HEAD + "rate: {evolve_choice: [1e-5]}\nanswer: no\nword: '1e-5'"
    run = evolve.run_config(written(text), function=lambda c: 0, workers=0, progress=False)
    saved = run.best.folder / "config.json"
    expected = {"rate": 1e-5, "answer": "no", "word": "1e-5"}
    assert json.loads(saved.read_text()) == yaml.safe_load(saved.read_text()) == expected
