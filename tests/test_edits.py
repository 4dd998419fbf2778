"""Scores from two versions of an objective's code are not mixed unless the user says so."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import PLANE, cli, search
from scipy import sparse

import evolve


@pytest.mark.parametrize(
    "objective", [["--function", "f.py:f"], ["--", "python", "-u", "-B", "f.py"]]
)
def test_an_edit_is_refused_until_it_is_accepted(objective):
    def write(score, comment=""):
        Path("f.py").write_text(f"def f(config): return {score}  {comment}\nprint(f(0))")

    Path("c.json").write_text(json.dumps({"evolve": {"direction": "minimize"}, **PLANE}))
    write(1)
    cli("run", "c.json", "--out", "run", "--evaluations", 1, *objective)
    write(1, "# the same")
    evolve.resume("run", evaluations=2, progress=False, report=False)
    write(2)
    for words in (["resume", "run"], ["run", "c.json", "--out", "run", *objective]):
        assert "--accept-edits" in cli(*words, status=2).stderr
    cli("resume", "run", "--evaluations", 3, "--accept-edits")
    run = evolve.resume("run", evaluations=4, progress=False, report=False)
    assert list(run.results.score) == [1, 1, 2, 2]
    write(3)
    with pytest.raises(evolve.InputError, match=r"f\.py in the objective's code has changed"):
        evolve.resume("run", evaluations=5)


def test_an_edit_during_a_run_stops_it_once_the_running_jobs_have_ended():
    # The first job is slow, and the second edits the script meanwhile.
    script = """case $EVOLVE_FOLDER in
      */model_0) touch begun; sleep 2;;
      */model_1) until [ -e begun ]; do sleep 0.05; done; mv edited.sh f.sh;;
    esac; echo 1
    """
    Path("f.sh").write_text(script)
    Path("edited.sh").write_text("echo 2")
    options = {"direction": "minimize", "progress": False, "report": False, "out": "run"}
    with pytest.raises(evolve.EvolveError, match="resume run --accept-edits"):
        evolve.run_config(PLANE, command="sh f.sh", workers=2, evaluations=5, **options)
    assert list(evolve.load("run").results.score) == [1, 1]
    Path("f.sh").write_text(script)
    assert list(evolve.resume("run", progress=False, report=False).results.score) == [1] * 5


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array, lambda a: a.astype(str).astype("O")])
def test_the_data_that_a_helper_reads_counts_as_code(kind):
    def objective_on(data):
        def helper():
            return data.shape[0]

        return lambda config: helper()

    for count in (1, 2):
        assert len(search(objective_on(kind(np.eye(2))), evaluations=count, out="run").results)
    with pytest.raises(evolve.InputError, match="data in the objective's code has changed"):
        search(objective_on(kind(2 * np.eye(2))), evaluations=3, out="run")


SCRIPT = """
import evolve
{imports}

def f(config):
    {body}

if __name__ == "__main__":
    {main}
"""
SEARCH = "evolve.search(f, {'x': evolve.Range(0, 1)}, direction='minimize', out='run', %s)"
USES = {
    "a name": ("from parts.net import loss", "return loss()"),
    "a submodule": ("import parts.net", "return parts.net.loss()"),
    "a late import": ("", "from parts import net; return net.loss()"),
}


@pytest.mark.parametrize(
    ("use", "objective"),
    [
        *((use, None) for use in USES),
        ("a name", ["--function", "f:f"]),
        ("a submodule", ["--function", "f.py:f"]),
        ("a late import", ["--", sys.executable, "f.py"]),
    ],
)
def test_the_modules_that_an_objective_imports_count_as_its_code(use, objective):
    def write(evaluations):
        options = f"evaluations={evaluations}, report=False"
        main = "print(f(0))" if objective else SEARCH % options
        Path("f.py").write_text(SCRIPT.format(imports=USES[use][0], body=USES[use][1], main=main))

    Path("parts").mkdir()
    Path("parts/net.py").write_text("from .sizes import SIZE\ndef loss(): return SIZE")
    Path("parts/sizes.py").write_text("SIZE = 1")
    Path("c.json").write_text(json.dumps({"evolve": {"direction": "minimize"}, **PLANE}))
    write(1)
    if objective:
        cli("run", "c.json", "--out", "run", "--evaluations", 1, *objective)
    else:
        subprocess.run([sys.executable, "f.py"], check=True)
    Path("parts/unused.py").write_text("SIZE = 3")
    Path("parts/sizes.py").write_text("SIZE = 1  # the same")
    if objective:
        cli("resume", "run", "--evaluations", 2)
    else:
        write(2)
        subprocess.run([sys.executable, "f.py"], check=True)
    Path("parts/sizes.py").write_text("SIZE = 20")
    assert "parts/sizes.py in the objective's code" in cli("resume", "run", status=2).stderr
    cli("resume", "run", "--evaluations", 3, "--accept-edits")
    assert list(evolve.load("run").results.score) == [1, 1, 20]
