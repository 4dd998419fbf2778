"""Test log loss of `evolve fit`, against Optuna tuning HistGradientBoosting five times as long.

    python benchmarks/classification.py DATA --peer-python .venv-peer/bin/python

Both get the same training rows, a stratified 75% of each table. One tool runs at a time.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from fits import fit, timed, with_error
from sklearn.model_selection import train_test_split

# The file, its target, and how pandas must read it.
TABLES = {
    "adult": (
        "adult.data",
        "c14",
        {"names": [f"c{i}" for i in range(15)], "skipinitialspace": True},
    ),
    "bank": ("bank-additional.csv", "y", {"sep": ";"}),
    "penguins": ("penguins-raw.csv", "Species", {}),
    "telco": ("Telco-Customer-Churn.csv", "Churn", {"na_values": [" "]}),
    "titanic": ("titanic/train.csv", "Survived", {}),
}
PEER = Path(__file__).with_name("optuna_boosting_peer.py")


def log_loss(predicted, y):
    own = [predicted[f"p_{label}"].iloc[row] for row, label in enumerate(y)]
    return float(-np.log(np.maximum(own, 1e-15)).mean())


def compare(train, test, target, arguments):
    with tempfile.TemporaryDirectory() as scratch:
        folder, rows = Path(scratch), test.drop(columns=target)
        run, wall = fit(train, target, folder, arguments.seconds)
        found = {"evolve": log_loss(run.predict(rows), test[target]), "seconds": wall}
        rows.to_csv(folder / "test.csv", index=False)
        its_wall = timed(arguments.peer_python, PEER, folder, target, 5 * arguments.seconds)
        predicted = pd.read_csv(folder / "peer.csv")
        found |= {"peer": log_loss(predicted, test[target]), "its_seconds": its_wall}
        return found | {"evaluations": len(run.results), "trials": predicted.trials[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python", required=True)
    parser.add_argument("--seconds", type=int, default=15)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--tables", nargs="+", default=TABLES, choices=TABLES)
    arguments = parser.parse_args()
    print("| Table | evolve | Optuna | Difference | Splits won | Evaluations | Seconds |")
    print("|---" * 7 + "|")
    for name in arguments.tables:
        file, target, reading = TABLES[name]
        frame = pd.read_csv(arguments.data / "tables" / file, **reading)
        splits = (
            train_test_split(frame, stratify=frame[target], random_state=seed)
            for seed in range(arguments.splits)
        )
        found = pd.DataFrame(compare(*split, target, arguments) for split in splits)
        mean, gaps = found.mean(), found.evolve - found.peer
        print(
            f"| {name} | {mean.evolve:.4f} | {mean.peer:.4f} | {with_error(gaps, 4)} "
            f"| {(gaps <= 0).sum()} of {len(gaps)} | {mean.evaluations:.0f} and {mean.trials:.0f} "
            f"| {mean.seconds:.0f} and {mean.its_seconds:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
