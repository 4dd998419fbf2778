"""What evolve itself costs: starting up, one evaluation, and predicting.

python benchmarks/overhead.py
"""

import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import evolve


def median_seconds(action, repeats):
    def once():
        started = time.perf_counter()
        action()
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(repeats))


def main():
    def show(what, seconds):
        print(f"| {what} | {seconds * 1000:,.1f} |", flush=True)

    print("| what | ms |\n|---|---|")
    for what, command in {
        "`python -c pass`, the floor": [sys.executable, "-c", "pass"],
        "`import evolve`": [sys.executable, "-c", "import evolve"],
        "`evolve --help`": [Path(sys.executable).with_name("evolve"), "--help"],
    }.items():
        show(what, median_seconds(partial(subprocess.check_output, command), 11))

    with tempfile.TemporaryDirectory() as folder:
        genes = {f"x{index}": evolve.Range(-1, 2) for index in range(8)}
        for count, screening in [(1000, "gp"), (10_000, "gp"), (1000, "off")]:
            search = partial(
                evolve.search,
                lambda config: sum(value**2 for value in config.values()),
                genes,
                direction="minimize",
                evaluations=count,
                screening=screening,
                out=f"{folder}/{screening}{count}",
                progress=False,
            )
            what = f"one of {count:,} evaluations of 8 genes, screening {screening}"
            show(what, median_seconds(search, 1) / count)
            if count > 1000:
                ends = sorted(
                    r.finished for r in evolve.load(search.keywords["out"]).records.values()
                )
                show("one of the last 1,000 of those", (ends[-1] - ends[-1001]) / 1000)

        rows = pd.DataFrame(np.random.default_rng(0).normal(size=(100_000, 8))).add_prefix("x")
        table = rows[:1000].assign(y=lambda frame: np.sin(frame.x0 * frame.x1) + frame.x2.abs())
        table.to_csv(f"{folder}/table.csv", index=False)
        run = evolve.fit(
            f"{folder}/table.csv", "y", generations=4, out=f"{folder}/fit", progress=False
        )
        members = len(run.ensemble.members)
        for count, repeats in [(1, 51), (100_000, 3)]:
            seconds = median_seconds(partial(run.predict, rows[:count]), repeats)
            show(f"predicting {count:,} row(s) with {members} members of 5 folds", seconds)


if __name__ == "__main__":
    main()
