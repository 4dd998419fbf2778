"""The time and the size of the report of a large run.

python benchmarks/report.py [--individuals 10000] [--genes 8]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import evolve


def objective(config, trial):
    """It has all that a report can show: curves, early stops, failures and an ensemble."""
    values = np.array(list(config.values()))
    if values[0] > 1.9:
        raise ValueError(f"x0 is {values[0]}")
    for step in range(1, 21):
        trial.report(step, score := values @ values + 1 / step, training=score - step / 100)
        if trial.should_stop(20):
            break
    y = np.linspace(0, 1, 200)
    trial.save_predictions(y, mean=y + np.random.normal(0, score, len(y)))
    return score


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--individuals", type=int, default=10_000)
    parser.add_argument("--genes", type=int, default=8)
    parser.add_argument("--out", help="keep the run here")
    arguments = parser.parse_args()
    genes = {f"x{index}": evolve.Range(-1, 2) for index in range(arguments.genes)}
    options = {"direction": "minimize", "population": 100, "screening": "off", "progress": False}
    with tempfile.TemporaryDirectory() as scratch:
        out = arguments.out or scratch
        evolve.search(objective, genes, evaluations=arguments.individuals, out=out, **options)
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "evolve", "report", out], check=True)
        seconds, size = time.perf_counter() - started, Path(out, "report.html").stat().st_size
        print(f"{seconds:.1f} s, {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
