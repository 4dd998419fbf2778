"""A stand-in treats configs as DeepPavlov does. With DEEPPAVLOV_PYTHON, the real one runs too."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, cli

import evolve

STAND_IN = """
import json, os, pathlib, sys

assert sys.argv[1] == "train"
config, variables = json.load(open(sys.argv[2])), {}
for name, value in config["metadata"]["variables"].items():
    variables[name] = os.environ.get("DP_" + name, value).format(**variables)
loaded = {}
for part in config["chainer"]["pipe"]:
    load = pathlib.Path(part["load_path"].format(**variables)).expanduser()
    loaded[part["id"]] = int(load.read_text()) if load.exists() else 0
    if "save_path" in part:
        save = pathlib.Path(part["save_path"].format(**variables)).expanduser()
        save.parent.mkdir(parents=True, exist_ok=True)
        save.write_text(str(loaded[part["id"]] + 1))
score = config["chainer"]["pipe"][-1]["C"] + loaded["model"]
about = {"loaded": loaded, "file": config["dataset_reader"]["train"]}
for target in config["train"]["evaluation_targets"]:
    value = score if target == "valid" else -score
    print(json.dumps({target: {"metrics": {"f1": value, "accuracy": 2 * value}, **about}}))
print(12345)
"""


def component(name, path, **more):
    return {"id": name, "save_path": path, "load_path": path, "fit_on": ["x"], **more}


@pytest.fixture
def config(monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("deeppavlov.py").write_text(STAND_IN)
    Path("dp/models").mkdir(parents=True)
    Path("dp/models/embeddings").write_text("7")
    variables = {
        "ROOT": "~/dp",
        "MODELS_PATH": "{ROOT}/models",
        "MODEL_PATH": "{MODELS_PATH}/snips",
    }
    pipe = [
        {"id": "embedder", "load_path": "{MODELS_PATH}/embeddings"},
        component("vocabulary", "{ROOT}/vocabulary"),
        component("model", "{MODEL_PATH}/model", main=True, C={"evolve_range": [0, 1]}),
    ]
    return {
        "dataset_reader": {"data_path": "{ROOT}", "train": "train_0.csv"},
        "chainer": {"pipe": pipe},
        "train": {"metrics": ["f1", "accuracy"], "evaluation_targets": ["valid", "test"]},
        "metadata": {"variables": variables},
    }


def evolved(config, *flags, status=0):
    Path("intents.json").write_text(json.dumps(config))
    done = cli("run", "intents.json", "--p_size", 4, "--iterations", 2, *flags, status=status)
    return done.stderr if status else evolve.load("dp/models/intents")


def test_an_unchanged_config_runs_with_the_old_flags(config):
    flags = {"p_cross": 0.2, "pow_cross": 0.1, "p_mut": 1.0, "pow_mut": 0.15, "gpus": -1}
    flags |= {"train_partition": 1, "start_from_population": 0, "path_to_population": ""}
    run = evolved(config, *(word for name, value in flags.items() for word in (f"--{name}", value)))
    settings, results = run.settings, run.results
    assert (settings.crossover_probability, settings.crossover_power) == (0.2, 0.1)
    assert (settings.mutation_probability, settings.mutation_power) == (1.0, 0.15)
    assert list(results.population) == [0] * 4 + [1] * 3
    assert list(results.score) == list(results["params.chainer.pipe.2.C"])
    assert run.best.score == results.score.max()
    assert list(results["metrics.test.metrics.f1"]) == list(-results.score)
    loaded = results.filter(like="valid.loaded").drop_duplicates()
    assert loaded.to_numpy().tolist() == [[7, 0, 0]]  # nobody loaded another's model
    saved = json.loads((run.best.folder / "config.json").read_text())
    assert saved["metadata"]["variables"]["MODELS_PATH"] == str(run.best.folder)
    assert "snips/model" in run.records[run.best.name].files


def test_the_direction_and_the_metric_come_from_the_train_section(config):
    config["train"] = {
        "metrics": [{"name": "accuracy", "inputs": ["y"]}, "f1"],
        "metric_optimization": "minimize",
        "evaluation_targets": ["test"],
    }
    run = evolved(config)
    assert run.best.score == 2 * run.results["params.chainer.pipe.2.C"].min()


def test_model_path_alone_or_from_the_environment_names_the_folder(config, monkeypatch):
    config["metadata"]["variables"] = {"ROOT": "~/dp", "MODEL_PATH": "elsewhere"}
    del config["chainer"]["pipe"][0]
    monkeypatch.setenv("DP_MODEL_PATH", "dp/models")
    run = evolved(config)
    assert (run.best.folder / "model").read_text() == "1"


def test_elites_go_on_from_the_weights_of_the_marked_component_on_the_next_part(config):
    config["chainer"]["pipe"][2]["evolved"] = config["chainer"]["pipe"][2].pop("main")
    flags = ["--elitism_with_weights", "--key_main_model", "evolved", "--train_partition", 2]
    results = evolved(config, *flags, "--iterations", 3).results
    assert list(results["metrics.valid.loaded.model"]) == [0] * 4 + [1, 0, 0, 0, 2, 0, 0, 0]
    serving = json.loads(Path("dp/models/intents/best_model.json").read_text())
    assert serving["chainer"]["pipe"][2]["load_path"] == "{MODEL_PATH}/model"
    assert serving["metadata"]["variables"]["MODELS_PATH"].endswith("population_2/model_0")
    assert set(results["metrics.valid.loaded.vocabulary"]) == {0}
    assert list(results["metrics.valid.file"]) == [f"train_{g % 2}.csv" for g in results.population]


def test_a_restart_goes_beside_the_run_and_takes_the_models_along(config):
    old = evolved(config, "--elitism_with_weights")
    evolved(
        config, "--start_from_population", 1, "--path_to_population", old.folder / "population_1"
    )
    new = evolve.load("dp/models/intents-from-1")
    assert new.results.reused_from.count() == 4
    assert new.records["population_2/model_0"].metrics["valid.loaded.model"] == 2


def test_models_outside_the_weights_folder_are_pruned_too(config, monkeypatch):
    monkeypatch.setattr("evolve.survivors.BEST_KEPT", 1)
    options = {"population": 4, "generations": 2, "keep_disk": "1B", "ensemble_size": 1}
    run = evolve.run_config(config, **options, progress=False)
    assert len(list(run.folder.glob("*/*/snips/model"))) == 4
    assert len(list(run.folder.glob("*/*/config.json"))) == 8


@pytest.mark.parametrize(
    ("train", "flags", "expected"),
    [
        ({"metrics": [{"evolve_choice": ["f1", "accuracy"]}]}, [], "train.metrics has a marker"),
        ({"metrics": []}, [], "train.metrics"),
        ({"metric_optimization": "max"}, [], "minimize or maximize"),
        ({}, ["--metric", "test.metrics.f1"], "test rows"),
        ({}, ["--elitism_with_weights", "--key_main_model", "chief"], "'chief: true'"),
        ({}, ["--train_partition", 2], "train_1.csv"),
        ({}, ["--train_partition", 2, "--set", "dataset_reader.train=a.csv"], "name_0.ext"),
        ({}, ["--set", "metadata.variables.ROOT='{NOWHERE}'"], "{NOWHERE}"),
    ],
)
def test_mistakes_are_refused_at_the_start(config, train, flags, expected):
    Path("dp/train_0.csv").touch()
    config["train"] |= train
    assert expected in evolved(config, *flags, status=2)
    assert not Path("dp/models/intents").exists()


@pytest.mark.skipif("DEEPPAVLOV_PYTHON" not in os.environ, reason="needs DeepPavlov's environment")
def test_the_documented_pipeline_under_the_real_deeppavlov():
    Path("data").mkdir()
    for name in ("train", "valid", "test"):
        rows = [f"{word} thing {i},{word}" for i in range(20) for word in ("play", "book", "rate")]
        Path(f"data/{name}.csv").write_text("\n".join(["text,intent", *rows]))
    command = [os.environ["DEEPPAVLOV_PYTHON"], "-m", "deeppavlov", "train", "{config}"]
    cli("run", ROOT / "docs/intents.json", "--p_size", 3, "--iterations", 2, "--", *command)
    run = evolve.load("models/intents")
    assert (set(run.results.status), run.best.score) == ({"ok"}, 1)
    assert len({path.read_bytes() for path in run.folder.glob("*/*/classifier.pkl")}) == 5
    asked = [command[0], "-m", "deeppavlov", "predict", run.folder / "best_model.json"]
    assert b'"book"' in subprocess.check_output(asked, input=b"book it")

    config = json.loads((ROOT / "docs/intents.json").read_text())
    config["chainer"]["pipe"][0]["model_class"] = "sklearn.feature_extraction.text:CountVectorizer"
    config["chainer"]["pipe"][1]["alpha"] = {"search_choice": [1e9, 1]}
    Path("grid.json").write_text(json.dumps(config))
    for name, intents in [("train", "ababab"), ("valid", "aa")]:
        Path(f"data/{name}.csv").write_text(
            "text,intent\n" + "".join(f"{i}{i} x,{i}\n" for i in intents)
        )
    cli("paramsearch", "grid.json", "--folds", "loo", "--", *command)
    assert [len(result.scores) for result in evolve.load("models/grid").best_first] == [8, 8]
    assert json.loads(Path("grid_cvbest.json").read_text())["chainer"]["pipe"][1]["alpha"] == 1
