"""Test NLL of `evolve fit` at its defaults, against DeepHyper with ten times as long.

    python -m venv .venv-peer && .venv-peer/bin/pip install deephyper==0.13.2 torch==2.13.0
    python benchmarks/uncertainty.py DATA --peer-python .venv-peer/bin/python

DATA holds uci/concrete.csv and uci/splits.json.gz. One tool runs at a time, on all cores.
"""

import argparse
import os
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from fits import fit, nll, timed, uci_splits

from evolve_models.synthetic import two_bands, two_bands_truth


def tasks(data):
    """Each task's name, training rows, test rows, and the NLL that is subtracted."""
    for index, rows in enumerate(uci_splits(data, "concrete", 3)):
        yield f"concrete {index}", *rows, 0.0
    train, test = (pd.DataFrame({"x": x, "y": y}) for x, y in [two_bands(), two_bands(20_000, 0)])
    yield "two_bands excess", train, test, nll(test.y, *two_bands_truth(test.x.to_numpy()))


def run_evolve(train, test, folder, seconds, seed):
    run, wall = fit(train, "y", folder, seconds, seed)
    predicted = run.predict(test.drop(columns="y"))
    return nll(test.y, predicted["prediction"], predicted["std"]), len(run.results), wall


def run_peer(train, test, folder, seconds, python):
    task, out = folder / "task.npz", folder / "peer.npz"
    np.savez(task, x=train.drop(columns="y"), y=train.y, test_x=test.drop(columns="y"))
    script, one_thread = Path(__file__).with_name("deephyper_peer.py"), {"OMP_NUM_THREADS": "1"}
    wall = timed(
        python, script, task, seconds, joblib.cpu_count(), out, env=os.environ | one_thread
    )
    result = np.load(out)
    return nll(test.y, result["mean"], result["std"]), int(result["evaluations"]), wall


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python", help="leave out to measure evolve alone")
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--seeds", type=int, default=1, help="runs of evolve per task")
    arguments = parser.parse_args()
    print("| task | tool | test NLL | evaluations | seconds |\n|---|---|---|---|---|")
    for name, train, test, floor in tasks(arguments.data):
        with tempfile.TemporaryDirectory() as folder:
            task = (train, test, Path(folder))
            results = {
                f"evolve, seed {seed}": run_evolve(*task, arguments.seconds, seed)
                for seed in range(arguments.seeds)
            }
            if arguments.peer_python:
                results["DeepHyper"] = run_peer(
                    *task, 10 * arguments.seconds, arguments.peer_python
                )
        for tool, (loss, count, wall) in results.items():
            print(f"| {name} | {tool} | {loss - floor:.4f} | {count} | {wall:.0f} |", flush=True)


if __name__ == "__main__":
    main()
