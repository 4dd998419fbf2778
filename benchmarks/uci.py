"""Test NLL and coverage of `evolve fit` on the standard splits of eight UCI tables.

    python benchmarks/uci.py DATA results.jsonl [--seconds 60] [--splits 5]

Each search gets a file of its split's training rows alone. Splits that are in the results file are
not run again.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

import pandas as pd
from fits import fit, nll, uci_splits, with_error

# The lowest NLL of deep ensembles, NGBoost and WGBoost, as tabulated by Matsubara (2024).
PUBLISHED = {
    "concrete": 2.83,
    "energy": 0.53,
    "kin8nm": -1.20,
    "naval": -5.63,
    "power": 2.60,
    "protein": 2.70,
    "wine": 0.91,
    "yacht": 0.16,
}


def one_row_ms(run, rows):
    def once(row):
        started = time.perf_counter()
        run.predict(row)
        return 1000 * (time.perf_counter() - started)

    return statistics.median(once(rows[index : index + 1]) for index in range(21))


def measure(train, test, seconds):
    with tempfile.TemporaryDirectory() as folder:
        run, wall = fit(train, "y", Path(folder), seconds)
        predicted = run.predict(rows := test.drop(columns="y"))
        return {
            "nll": nll(test.y, predicted["prediction"], predicted["std"]),
            "covered": int(test.y.between(predicted["lower"], predicted["upper"]).sum()),
            "rows": len(test),
            "evaluations": len(run.results),
            "members": len(run.ensemble.members),
            "seconds": wall,
            "one_row_ms": one_row_ms(run, rows),
        }


def show(results):
    print("| Set | Test NLL | Best published | Coverage | Evaluations | Seconds | One row, ms |")
    print("|---" * 7 + "|")
    for name, own in results.groupby("set"):
        print(
            f"| {name} | {with_error(own.nll, 2)} | {PUBLISHED[name]:.2f} "
            f"| {own.covered.sum() / own.rows.sum():.1%} | {own.evaluations.mean():.0f} "
            f"| {own.seconds.mean():.0f} | {own.one_row_ms.median():.1f} |"
        )
    print(f"\nCoverage of all test rows: {results.covered.sum() / results.rows.sum():.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--seconds", type=int, help="(default: the limits of evolve fit)")
    parser.add_argument("--splits", type=int, default=5)
    arguments = parser.parse_args()
    with arguments.results.open("a+") as file:
        file.seek(0)
        done = {(row["set"], row["split"]) for row in map(json.loads, file)}
        for name in PUBLISHED:
            for split, rows in enumerate(uci_splits(arguments.data, name, arguments.splits)):
                if (name, split) not in done:
                    found = {"set": name, "split": split, **measure(*rows, arguments.seconds)}
                    print(json.dumps(found), file=file, flush=True)
    show(pd.read_json(arguments.results, lines=True))


if __name__ == "__main__":
    main()
