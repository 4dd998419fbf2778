"""Test accuracy of `evolve fit` on intents, with the bundled config as it is.

    python benchmarks/intents.py DATA

DATA holds snips/{train,valid,test}.csv and banking77/{train,test}.csv.gz.
"""

import argparse
import tempfile
import time
from pathlib import Path

import evolve

SETS = {
    "SNIPS": ("intent", {part: f"snips/{part}.csv" for part in ("train", "valid", "test")}),
    "Banking77": ("category", {part: f"banking77/{part}.csv.gz" for part in ("train", "test")}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=int, default=110)
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    print("| set | seed | baseline | best | ensemble | evaluations | seconds in all |")
    for name, (target, files) in SETS.items():
        paths = {part: arguments.data / file for part, file in files.items()}
        train = paths.pop("train")
        # Folds cover the valid rows too: SNIPS has 700, too few to tell good models apart.
        options = {"data_options": {"folds": 5}, "time": arguments.seconds, "progress": False}
        for seed in range(arguments.seeds):
            with tempfile.TemporaryDirectory() as folder:
                started = time.perf_counter()
                run = evolve.fit(train, target, seed=seed, out=folder, **paths, **options)
                seconds = time.perf_counter() - started
                scores = " | ".join(f"{s['accuracy']:.4f}" for s in run.test_scores.values())
                print(
                    f"| {name} | {seed} | {scores} | {len(run.results)} | {seconds:.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
