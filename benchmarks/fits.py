"""What the benchmarks of `evolve fit` share."""

import gzip
import json
import subprocess
import sys
import time

import numpy as np
import pandas as pd

import evolve


def nll(y, mean, std):
    return float(np.mean(np.log(2 * np.pi * std**2) + ((y - mean) / std) ** 2) / 2)


def uci_splits(data, name, count):
    """The training and test rows of the first standard splits."""
    frame = pd.read_csv(next((data / "uci").glob(f"{name}.csv*")))
    splits = json.loads(gzip.decompress((data / "uci/splits.json.gz").read_bytes()))
    return [(frame.drop(rows), frame.iloc[rows]) for rows in splits[name][:count]]


def timed(*command, **options):
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL, **options)
    return time.perf_counter() - started


def fit(train, target, folder, seconds, seed=0):
    """The run of `evolve fit` on these rows alone, and its time from start to exit."""
    table, out = folder / "train.csv", folder / f"run{seed}"
    train.to_csv(table, index=False)
    options = ["--target", target, "--seed", seed, "--out", out]
    options += ["--time", seconds] if seconds else []
    wall = timed(sys.executable, "-m", "evolve", "fit", table, *options)
    return evolve.load(out), wall


def with_error(values, digits):
    """The mean and its standard error."""
    return f"{np.mean(values):.{digits}f} ± {pd.Series(values).sem():.{digits}f}"
