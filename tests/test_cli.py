import os
import pty
import re
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import pytest
from conftest import EVOLVE, ROOT, cli
from jupyter_client import KernelManager

SHORT_RUN = ["run", "two_bands", "--evaluations", "2", "--out", "run"]


def modules_after(code):
    listing = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", listing], capture_output=True, text=True, check=True
    )
    return set(done.stderr.split())


def test_help_imports_nothing_heavy():
    assert not modules_after("import evolve.cli; evolve.cli.main(['--help'])") & {"numpy", "yaml"}


def test_only_the_workers_of_a_run_import_torch():
    # With a single input, the report would load the networks to draw their curve.
    Path("t.csv").write_text("a,b,y\n" + "".join(f"{i % 7},{i % 5},{i / 3}\n" for i in range(30)))
    fit = ["fit", "t.csv", "--target", "y", "--evaluations", "2"]
    assert "torch" not in modules_after(f"import evolve.cli; assert not evolve.cli.main({fit})")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["run", "two_band"], "'two_bands'"),
        (["run", "two_bands", "--populaton", 3], "'--population'"),
        (["run", "two_bands", "--time", "soon"], "90s"),
        (["run", "two_bands", "--set", "steps"], "KEY=VALUE"),
        (["run", "two_bands", "--metric", "accuracy"], "nll"),
        (["run", "own_model", "--set", "learning_rat=1"], "'learning_rate'"),
        (["fit", "absent.csv", "--target", "y"], "absent.csv"),
        (["resume", "."], "run.json"),
        (["predict", "absent", "rows.csv"], "run.json"),
        (["predict", "run", "rows.csv", "--out", "rows.csv"], "overwrite"),
        (["ensemble", "."], "run.json"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(arguments, expected):
    assert expected in cli(*arguments, status=2).stderr
    assert not list(Path().iterdir())


def test_a_printed_config_runs_as_a_file():
    assert "growing_noise" in cli("configs").stdout
    Path("mine.yaml").write_text(cli("configs", "growing_noise").stdout)
    assert "Results   runs/mine-" in cli("run", "mine.yaml", "--evaluations", 1).stdout


def test_a_terminal_gets_a_live_view():
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        EVOLVE + SHORT_RUN, stdout=theirs, env={**os.environ, "TERM": "xterm"}
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # Linux ends a terminal's output with an error
        while chunk := os.read(ours, 4096):
            shown += chunk
    assert process.wait() == 0
    assert re.search(rb"\x1b\[.*generation 0 .*0   cpu  .*Best.*report.html", shown, re.DOTALL)


def test_a_notebook_gets_a_progress_bar(monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(Path("ipython").absolute()))
    cell = (
        "import evolve, time\nevolve.search(lambda c: time.sleep(0.1) or c['x'], "
        "{'x': evolve.Range(0, 1)}, direction='minimize', evaluations=16, workers=1)"
    )
    manager, messages = KernelManager(transport="ipc"), []
    manager.start_kernel()
    try:
        (client := manager.client()).start_channels()
        client.wait_for_ready(60)
        reply = client.execute_interactive(cell, timeout=60, output_hook=messages.append)
        client.stop_channels()
    finally:
        manager.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok"
    contents = [message["content"] for message in messages]
    bars = [content["data"].get("text/html", "") for content in contents if "data" in content]
    assert any(
        re.search(r'<progress value="0\.\d+".*left.*best.*cpu', bar, re.DOTALL) for bar in bars
    )
    printed = "".join(content["text"] for content in contents if content.get("name") == "stdout")
    assert "Best" in printed
    assert "generation 1 |" not in printed


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_outside_the_checkout(source, tmp_path):
    def run(*command):
        subprocess.run(list(map(str, command)), check=True, capture_output=True)

    copy = tmp_path / "copy"
    for name in ("evolve", "models", "configs"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", copy)
        (package,) = Path("dist").glob("*.whl")
    else:
        git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for step in (["init"], ["add", "."], ["commit", "-m", "test"]):
            run(*git, *step)
        package = f"git+{copy.as_uri()}"
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", "--no-deps", package)
    shutil.rmtree(copy)
    # Borrow the dependencies. A path file does not activate the editable install among them.
    (packages,) = Path("env").glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    run("env/bin/evolve", *SHORT_RUN)
    assert Path("run/ensemble.json").exists()
    assert Path("run/report.html").exists()
