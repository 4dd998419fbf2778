"""What evolve itself costs: starting up, and one evaluation.

python benchmarks/overhead.py
"""

import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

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


if __name__ == "__main__":
    main()
