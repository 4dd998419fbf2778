"""The manual's examples run as written, apart from their limits."""

import json
import re
import shlex
import shutil
import subprocess
from contextlib import redirect_stdout
from dataclasses import fields
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import QUIET, ROOT, cli
from sklearn.model_selection import KFold
from sklearn.svm import SVC
from test_cnn import write_images

import evolve
from evolve.cli import main
from evolve.settings import Settings
from evolve_models.synthetic import TABLES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need other machines or environments, or have tests of their own.
ELSEWHERE = {"benchmarks", "deeppavlov", "own-model", "scale"}
NOT_RUN = re.compile(r"make |pip install|cifar10|run digits|MUTAG|runs/mutag|\.show\(\)")
CONFIG = """
evolve: {function: 'train.py:train', direction: maximize}
learning_rate: {evolve_range: [0.001, 1]}
rate: {evolve_choice: [0.1, 0.2]}
"""
TRAIN = """
import json

def train(config, trial):
    trial.save_predictions([0, 1], mean=[0, trial.seed % 5])
    (trial.weights / "w").write_text("w")
    return 1

if __name__ == "__main__":
    print(json.dumps({"score": 1, "valid": {"loss": 1}}))
"""


def blocks(page):
    return re.findall(r"```(sh|python|yaml)\n(.*?)```", page.read_text(), re.DOTALL)


def a_users_folder(page):
    """The files and the variables that the page's examples take for granted."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=60), "b": rng.normal(size=60)})
    tables = {
        "houses": frame.assign(price=frame.a),
        "train": frame.assign(y=frame.a),
        "customers": frame.assign(left=frame.a > 0),
        "new_rows": frame,
    }
    if page.stem == "text":
        texts = pd.DataFrame(TABLES["requests"]())
        texts = texts.rename(columns={texts.columns[-1]: "intent"})
        tables = {"train": texts[50:], "test": texts[:50], "new_texts": texts[:5]}
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    write_images("pets")
    shutil.copytree("pets/cat", "new_photos")
    Path("config.yaml").write_text(CONFIG)
    Path("config.json").write_text(
        '{"evolve": {"function": "train.py:train", "direction": "maximize"}, '
        '"c": {"search_choice": [1, 2]}}'
    )
    Path("train.py").write_text(TRAIN)
    if page.stem in ("ensemble", "report", "runs", "weights"):
        evolve.run_config("config.yaml", generations=4, keep_weights=True, out="runs/mine", **QUIET)
    config = {name: evolve.Range(0, 1) for name in ("rate", "width", "depth")} | {"epochs": 3}
    if page.stem == "search":
        evolve.search(lambda _: 1, config, direction="minimize", out="runs/earlier", **QUIET)
    return {
        **{"evolve": evolve, "json": json, "KFold": KFold, "SVC": SVC},
        **{"frame": tables["train"], "new_rows": frame, "config": config},
        **{"epoch": 1, "epochs": 1, "loss": 1, "train_one_epoch_and_validate": lambda: 1},
    }


def run_line(line):
    line, _, redirected = line.partition(" > ")
    if (words := shlex.split(line, comments=True))[0] != "evolve":
        subprocess.run(f"{line} > {redirected}", shell=True, check=True)
        return
    end = words.index("--") if "--" in words else len(words)
    limits = {"run": 2, "fit": 1, "resume": 3}
    if words[1] in limits:
        words[end:end] = ["--evaluations", str(limits[words[1]]), "--workers", "0", "--gpus", "-1"]
    with Path((redirected or "printed").split()[0]).open("w") as out, redirect_stdout(out):
        assert main(words[1:]) == 0, line


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p) and p.stem not in ELSEWHERE], ids=lambda p: p.stem
)
def test_the_examples_run(page, monkeypatch):
    names = a_users_folder(page)
    monkeypatch.setattr(evolve, "fit", partial(evolve.fit, evaluations=1, **QUIET), raising=False)
    for language, text in blocks(page):
        lines = [line for line in text.replace("\\\n", "").splitlines() if not NOT_RUN.search(line)]
        if language == "python":
            exec("\n".join(lines), names)
        elif language == "yaml":
            Path("config.yaml").write_text(
                text + ("" if "evolve_" in text else CONFIG.split("}\n", 1)[1])
            )
            run = evolve.run_config("config.yaml", population=5, generations=1, **QUIET)
            assert set(run.results.status) == {"ok"}
        else:
            for line in lines:
                run_line(line)
    if page.stem in ("README", "optuna"):
        assert names["run"].best.score != names["run"].baseline.score
    if page.stem == "search-cv":
        assert names["search"].ensemble_.score(names["X"], names["y"]) > 0.95


def test_the_docs_name_every_setting_and_command():
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    for item in fields(Settings):
        assert f"`{item.name}`" in manual
    for command in re.findall(r"^    (\w+) ", cli("--help").stdout, re.MULTILINE):
        assert f"evolve {command}" in manual


def test_the_links_of_the_docs_lead_somewhere():
    for page in PAGES:
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), page
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if heading else [""]
            assert heading in [
                re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles
            ], page
