"""The commands of docs/own-model.md, run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from conftest import ROOT, cli

import evolve


def test_the_example_installs_runs_and_predicts(monkeypatch, tmp_path):
    shutil.copytree(ROOT / "docs/own_model", "docs/own_model")
    (commands,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/own-model.md").read_text(), re.S)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "installed"))
    offline = "pip install --no-index --no-build-isolation --target installed"
    script = commands.replace("pip install", offline)
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    series, predicted = np.loadtxt("series.txt"), pd.read_csv("next.csv")
    assert len(predicted) == len(series) - 23
    assert np.std(predicted.prediction - np.sin(np.arange(24, 401) / 2)) < 0.1
    monkeypatch.syspath_prepend(tmp_path / "installed")
    scores = evolve.load("runs/forecast").test_scores
    assert scores["ensemble"]["rmse"] < scores["baseline"]["rmse"] / 2
    refused = cli("run", "docs/own_model/forecast.yaml", "--set", "lag=3", status=2)
    assert "Did you mean 'lags'" in refused.stderr
