import io
import json
import shutil
from pathlib import Path

import pytest
from conftest import PLANE, ROOT, cli, outcome

import evolve

OBJECTIVE = """
def train(config, trial):
    with open("started.log", "a") as log:
        print(trial.generation, file=log)
    if config["saves"]:
        (trial.weights / "w").write_text(str(config["x"]))
    return (config["x"] - 1) ** 2 + (config["y"] + 2) ** 2
"""
SETTINGS = {"function": "train.py:train", "direction": "minimize", "workers": 0}


def write_config(**changes):
    Path("c.json").write_text(json.dumps({"evolve": SETTINGS, **PLANE, "saves": True} | changes))


def start(**settings):
    """The run, what it said, and the generations of the individuals that it trained."""
    Path("started.log").write_text("")
    run = evolve.run_config("c.json", progress=(log := io.StringIO()), **settings)
    return run, log.getvalue(), list(map(int, Path("started.log").read_text().split()))


def restart(path="old/population_2", **settings):
    return start(**{"path_to_population": path, "generations": 2, "out": "new"} | settings)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def old_run(scratch_folder):
    Path("train.py").write_text(OBJECTIVE)
    write_config()
    return start(out="old", generations=5, population=6, elites=2)[0]


def test_it_goes_on_with_the_saved_results_and_settings(old_run):
    run, _, trained = restart()
    assert trained == [3] * 4
    assert [path.name for path in sorted(run.folder.glob("pop*"))] == [
        "population_2",
        "population_3",
    ]
    for index in range(6):
        old, new = (Path(name, f"population_2/model_{index}") for name in ("old", "new"))
        assert (old / "config.json").read_text() == (new / "config.json").read_text()
        assert (
            float((new / "weights/w").read_text())
            == json.loads((new / "config.json").read_text())["x"]
        )
    assert run.best.score <= old_run.results.query("population <= 2").score.min()


def test_one_kept_folder_is_enough_and_elites_without_weights_train_again():
    whole, _, _ = restart(out="whole")
    shutil.move("old/population_2", "kept")
    shutil.rmtree("old")
    run, said, trained = restart("kept", start_from_population=2)
    assert trained == [2] * 2 + [3] * 4
    assert "2 trained again, as their weights are gone" in said
    assert list(run.results.score) == list(whole.results.score)


def test_elites_that_saved_nothing_need_no_training():
    write_config(saves=False)
    start(out="plain", generations=3)
    shutil.move("plain/population_2", "kept")
    assert set(restart("kept")[2]) == {3}


def test_new_settings_win_and_the_restarted_run_resumes():
    flags = ["--start_from_population", 2, "--path_to_population", "old", "--p_size", 9]
    cli("run", "c.json", *flags, "--pow_mut", 0.1, "--iterations", 2, "--out", "new")
    whole, _, trained = restart(population=9, mutation_power=0.1, generations=3, out="whole")
    assert trained == [3] * 7 + [4] * 7
    assert (
        "already finished"
        in cli("run", "c.json", *flags, "--iterations", 2, "--pow_mut", 0.1, "--out", "new").stdout
    )
    shutil.rmtree("old")
    assert outcome(evolve.resume("new", generations=3, progress=False)) == outcome(whole)


@pytest.mark.parametrize("path", ["old/population_2", None])
def test_later_populations_are_never_overwritten(path):
    before = contents("old")
    run, _, _ = restart(path, start_from_population=2, out="old")
    assert run.folder.name == "old-from-2"
    assert contents("old") == before


@pytest.mark.parametrize("change", ["code", "constant", "direction"])
def test_scores_that_no_longer_hold_are_not_taken_over(change):
    if change == "code":
        Path("train.py").write_text(OBJECTIVE + "\nOTHER = 1")
    write_config(saves=change != "constant")
    _, said, trained = restart(direction="maximize" if change == "direction" else None)
    assert trained.count(2) == 6
    assert "has changed" in said


def test_a_wider_range_keeps_the_results_and_a_narrower_one_moves_the_genes():
    write_config(x=evolve.Range(-9, 9))
    assert 2 not in restart()[2]
    write_config(x=evolve.Range(7, 9))
    assert restart(out="narrow")[0].results["params.x"].min() == 7


def test_unfinished_and_damaged_members_are_trained():
    shutil.rmtree("old/population_2/model_3")
    Path("old/population_2/model_4/result.json").write_text("{")
    _, said, trained = restart()
    assert trained.count(2) == 2
    assert "model_4/result.json" in said


def test_a_folder_of_bare_configs_is_trained_again():
    for index in range(3):
        Path(f"theirs/model_{index}").mkdir(parents=True)
        config = {"x": index, "y": 0, "evolution_model_id": index}
        Path(f"theirs/model_{index}/config.json").write_text(json.dumps(config))
    run, _, trained = restart("theirs", start_from_population=7)
    assert trained == [7, 7, 7, 8, 8]
    assert list(run.results["params.x"][:3]) == [0, 1, 2]


def test_a_population_of_format_1_can_be_restarted_from():
    write_config(x=evolve.Range(-5, 5), n=evolve.Range(0, 9, discrete=True), y=0)
    saved = ROOT / "tests/saved_runs/format_1_defaults/population_0"
    assert restart(str(saved), generations=1)[2] == [0] * 16


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"path": "absent"}, "no file"),
        ({"path": "."}, "holds no model_0"),
        ({"start_from_population": 3}, "is population 2"),
        ({"path": "old", "start_from_population": 9}, "0 to 4"),
        ({"path": None, "out": None, "start_from_population": 2}, "--path_to_population"),
        ({"out": "old/population_2"}, "inside the old run"),
        ({"initial": "old"}, "Keep one"),
    ],
)
def test_a_bad_restart_is_refused(settings, expected):
    with pytest.raises(evolve.InputError, match=expected):
        restart(**settings)
    assert not Path("new").exists()


def test_population_0_with_no_path_means_from_scratch():
    run, _, _ = restart("", start_from_population=0)
    assert run.baseline.name == "population_0/model_0"
