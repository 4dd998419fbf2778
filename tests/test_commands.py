import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from conftest import EVOLVE, cli, is_gone, wait_until

import evolve
from evolve import Choice, Range
from evolve.commands.arguments import fill, located
from evolve.commands.output import BLOCK_BYTES, final_score
from evolve.scoring import BadScore, score_of

VALUES = {
    "on": True,
    "nothing": None,
    "rate": 1e-05,
    "layers": [64, {"units": 2}],
    "flags": [],
    "name": "a b; $(rm -rf x) {rate}",
    "seed": 42,
    "model.size": 3,
}


def run_script(script, config, *words, **settings):
    Path("train.py").write_text(f"import json, os, sys, time\n{script}")
    defaults = {"direction": "minimize", "progress": False}
    return evolve.run_config(config, command=["python", "train.py", *words], **defaults | settings)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("{on} {nothing} --rate={rate}", ["true", "null", "--rate=1e-05"]),
        ("{layers} {layers.1.units} {model.size}", ['[64,{"units":2}]', "2", "3"]),
        ("{*layers} {*flags} {*rate}", ["64", '{"units":2}', "1e-05"]),
        ("{name}", [VALUES["name"]]),
        ("{seed} {evolve.seed} {config.seed} {parent}", ["7", "7", "42", ""]),
        ("--a {gone} --b={gone} c={gone} -v x{gone} {gone}", ["-v", "xnull", "null"]),
        ('{{rate}} ${HOME} {} {"a":{rate}}', ["{rate}", "${HOME}", "{}", '{"a":1e-05}']),
    ],
)
def test_values_on_a_command_line(command, expected):
    assert fill(command.split(), {"seed": "7", "parent": ""}, VALUES) == expected


@pytest.mark.parametrize(
    ("output", "metric", "expected"),
    [
        (b"1000\nloading\n 0.25 \ndone\n", None, 0.25),
        (b"\xff\xfe\r\n10%\r-1e-3", None, -0.001),
        (b'{"score": 2, "n": 1}\n{"seconds": 9}\n', None, 2),
        (b'{"step": 1, "loss": 3}\n{"step": 2, "loss": 2}\n', None, 2),
        (b'{"valid": {"f1": 0.5}}\n{"test": {"f1": 0.9}}\n{broken}', "valid.f1", 0.5),
        (b'{"loss": 2}\n42\n', "loss", 2),
        (b'{"step": 9, "loss": 2}\n1.5\n', "loss", 1.5),
        (b"{'loss': 2}\n1.5\n", "loss", 1.5),
        (b"4096\n{'loss': 2}\n", "loss", "json.dumps"),
        (b'{"step": 1, "score": 2}\n{"step": 2, "score": nan}', None, "not JSON"),
        (b"0.5\nnan\n", None, "NaN"),
        (b'0.5\n{"f1": null}', "f1", "None"),
        (b'{"f1": 1, "loss": 2}', None, "set 'metric'"),
        (b'{"f1": 1, "loss": 2}', "los", "Did you mean 'loss'"),
        (b"accuracy: 0.9\n", None, "its last line was 'accuracy: 0.9'"),
        (b"", None, "empty"),
        pytest.param(b"0.5\n" + b"1" * (3 * BLOCK_BYTES) + b"\nx", None, 0.5, id="long line"),
        pytest.param(b"123456\n" + b"x" * (BLOCK_BYTES - 3), None, 123456, id="across blocks"),
    ],
)
def test_the_score_is_the_last_line_that_holds_one(output, metric, expected):
    Path("out").write_bytes(output)
    if isinstance(expected, str):
        with pytest.raises(BadScore, match=expected):
            score_of(final_score(Path("out"), metric, False), metric)
    else:
        assert score_of(final_score(Path("out"), metric, False), metric) == expected


def test_a_command_after_two_dashes_gets_its_values_and_enters_the_ensemble():
    Path("code").mkdir()
    Path("code/c.yaml").write_text("evolve: {function: 'no.py:f'}\nx: {evolve_range: [0, 1]}")
    Path("code/sibling.py").write_text("OFFSET = 0.3")
    Path("code/train.py").write_text(
        "import json, os, sys, numpy, sibling\n"
        "own = ['CONFIG', 'FOLDER', 'WEIGHTS', 'PARENT', 'SEED']\n"
        "assert sys.argv[3:] == [os.environ['EVOLVE_' + name] for name in own]\n"
        "x = float(sys.argv[2])\nassert json.load(open(sys.argv[3])) == {'x': x}\n"
        "numpy.savez(sys.argv[4] + '/predictions.npz', y=[0, 1], mean=[x, 1])\n"
        "print(json.dumps({'loss': abs(x - sibling.OFFSET), 'in': os.getcwd()}))\n"
    )
    flags = ["--direction", "minimize", "--metric", "loss", "--out", "run", "--evaluations", 4]
    names = ["--seed", "{x}", "{config}", "{folder}", "{weights}", "{parent}", "{seed}"]
    cli("run", "code/c.yaml", *flags, "--", "python", "train.py", *names)
    cli("resume", "run", "--evaluations", 6)
    run = evolve.load("run")
    assert list(run.results.score) == list(abs(run.results["params.x"] - 0.3))
    assert list(run.results["metrics.in"]) == [str(Path.cwd())] * 6
    assert run.ensemble.members
    assert "train.py --seed 0." in (run.best.folder / "command.txt").read_text()


def test_each_fault_of_a_command_costs_one_individual():
    script = """
case = sys.argv[1]
print(0.5)
if case == "raise": raise ValueError("no good")
if case == "exit": sys.exit(3)
if case == "segfault": os.kill(os.getpid(), 11)
if case == "hang": time.sleep(600)
if case == "nan": print(float("nan"))
if case == "flood":
    for _ in range(100): os.write(1, b"\\xff" * 999_999 + b"\\n"); os.write(2, b"\\0" * 99_999)
"""
    causes = {
        "raise": "status 1: ValueError: no good",
        "exit": "status 3",
        "segfault": "SIGSEGV",
        "hang": "time-out",
        "nan": "NaN",
    }
    run = run_script(script, {"case": Choice([*causes, "flood"])}, "{case}", timeout="5s")
    errors = run.results.set_index("params.case").error
    assert all(cause in errors[case] for case, cause in causes.items())
    assert (run.best.config, run.best.score) == ({"case": "flood"}, 0.5)


@pytest.mark.parametrize("workers", [0, 2])
def test_progress_lines_stop_a_hopeless_command(workers):
    script = """
x = float(sys.argv[1])
for step in range(1, 21):
    print(json.dumps({"step": step, "total_steps": 20, "loss": x + 1 / step, "lr": 0.1}))
    if step == 18 and x > 5 and os.environ["EVOLVE_GENERATION"] != "0":
        open(f"{os.getpid()}.pid", "w")
        time.sleep(600)
"""
    options = {"strategy": "random", "generations": 2, "metric": "loss", "workers": workers}
    run = run_script(script, {"x": Range(0, 10, scale="linear", default=0)}, "{x}", **options)
    late = run.results.query("population == 1 and `params.x` > 7")
    assert set(late.status) == {"stopped"}
    assert all(is_gone(int(path.stem)) for path in Path().glob("*.pid"))
    curves = json.loads((run.best.folder / "curves.json").read_text())
    assert curves[-1] == {"step": 20, "score": run.best.score, "lr": 0.1}


def test_a_signal_that_reaches_the_command_first_is_no_failure():
    Path("c.yaml").write_text("x: {evolve_bool: true}")
    flags = ["--direction", "minimize", "--out", "run", "--workers", "1"]
    script = "echo $$ > new; mv new pid; exec sleep 600"
    process = psutil.Popen([*EVOLVE, "run", "c.yaml", *flags, "--", "sh", "-c", script])
    wait_until(Path("pid").exists)
    os.kill(pid := int(Path("pid").read_text()), signal.SIGTERM)
    wait_until(lambda: not psutil.pid_exists(pid))
    process.terminate()
    assert process.wait() == 128 + signal.SIGTERM
    assert not evolve.load("run").records


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("[echo, '{rat}']", "Did you mean 'rate'"),
        ("[echo, {weights}]", "{config.weights}"),
        ("[echo, 'a{*rate}']", "of its own"),
        ("[echo, '{rate:.3f}']", "cannot format"),
        ("[no-such-program]", "not a program"),
        ("[./c.yaml]", "not executable"),
        ("[python, absent.py]", "no such file"),
        ("echo 1 | cat", "no shell"),
        ("echo 'a", "quote"),
        ("[]", "program"),
    ],
)
def test_a_bad_command_is_refused_before_anything_runs(command, expected):
    Path("c.yaml").write_text(
        f"evolve:\n  direction: minimize\n  command: {command}\n"
        "rate: {evolve_bool: true}\nweights: {evolve_bool: true}"
    )
    with pytest.raises(evolve.InputError, match=expected):
        evolve.run_config("c.yaml", progress=False, workers=0)
    assert not Path("runs").exists()


def test_python_is_that_of_the_active_environment_or_else_evolves_own(monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "env"], check=True)
    monkeypatch.setenv("PATH", str(Path("env/bin").absolute()))
    assert located(["python"], [Path.cwd()]) == [str(Path("env/bin/python").absolute())]
    monkeypatch.setenv("PATH", "/usr/bin")
    assert located(["python3"], [Path.cwd()]) == [sys.executable]


def test_the_scores_of_an_edited_script_are_not_reused():
    first = run_script("print(1)", {"x": Choice([1, 2])})
    assert set(run_script("print(2)", {"x": Choice([1, 2])}, initial=first).results.score) == {2}


def test_a_wrong_command_can_be_replaced_and_equal_scores_are_pointed_out():
    Path("c.yaml").write_text("x: {evolve_range: [0, 1]}")
    start = ["run", "c.yaml", "--direction", "minimize", "--out", "run", "--generations", 1, "--"]
    assert "printed no line" in cli(*start, "echo", "x={x}", status=1).stderr
    assert "All 8 individuals scored 7" in cli(*start, "echo 7").stdout
    assert "different run" in cli(*start, "echo", "{x}", status=2).stderr


def test_a_misspelt_metric_does_not_take_a_stray_number_for_the_score():
    Path("out").write_text('215\n{"val_loss": 0.3}\n')
    with pytest.raises(BadScore, match="val_loss"):
        score_of(final_score(Path("out"), "valid_loss", False), "valid_loss")
