"""Population-based training against the same population with fixed genes, at equal steps.

    python benchmarks/pbt.py DATA [--seeds 5] [--tasks images table]

Both begin with the same 8 members, and hand back the checkpoint with the best validation score.
The figure is that checkpoint's loss on the test rows.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import evolve
from evolve import Range
from evolve_models.images import dataset

GENERATIONS = 10
OPTIMIZER = {
    "learning_rate": Range(1e-4, 1e-1, scale="log"),
    "weight_decay": Range(1e-3, 1, scale="log"),
    "beta1": Range(0.5, 0.98, scale="reverse_log"),
    "beta2": Range(0.9, 0.999, scale="reverse_log"),
}


def images(data, folder):
    """CIFAR-10 at half its size, so that two cores can do it; decoded once for all runs."""
    found = dataset.read({"train": "images/cifar10.tar.xz", "size": 16}, [data], 0)
    splits = {"train": found.training, "test": found.test}
    arrays = {f"{k}_{split}": rows[k] for split, rows in splits.items() for k in ("inputs", "y")}
    np.savez(folder / "cifar.npz", **arrays)
    network = {"stages": [[16], [32], [32]], "hidden": 0, "flip": True, "steps": 150, "checks": 3}
    return "cnn", {"data": {"train": str(folder / "cifar.npz")}, **network}


def table(data, folder):
    rows = pd.read_csv(data / "uci/kin8nm.csv.gz").sample(frac=1, random_state=0)
    paths = {split: str(folder / f"{split}.csv") for split in ("train", "valid", "test")}
    for path, part in zip(paths.values(), (rows[:5000], rows[5000:6500], rows[6500:]), strict=True):
        part.to_csv(path, index=False)
    network = {"layers": [{"units": 64, "activation": "silu"}] * 2, "steps": 1500, "checks": 10}
    return "mlp", {"data": {**paths, "target": rows.columns[-1]}, **network}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--tasks", nargs="+", default=["images", "table"])
    parser.add_argument("--schedules", nargs="+", default=["constant", "warmup_decay"])
    parser.add_argument("--variants", nargs="+", type=json.loads, default=[{}], help="settings")
    parser.add_argument("--validation", action="store_true", help="for tuning: hide the test rows")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    with tempfile.TemporaryDirectory() as scratch:

        def loss(model, config, **settings):
            with tempfile.TemporaryDirectory(dir=scratch) as out:
                options = {"strategy": "pbt", "generations": GENERATIONS, "ensemble": "off"}
                run = evolve.run_config(
                    config, model=model, out=out, progress=False, **options | settings
                )
                tested = run.test_scores["best"][run.settings.metric]
                return run.best.score if arguments.validation else tested

        for task in arguments.tasks:
            model, config = {"images": images, "table": table}[task](arguments.data, Path(scratch))
            for kind in arguments.schedules:
                schedule = {"kind": kind, "steps": GENERATIONS * config["steps"], "warmup": 0.02}
                config |= {"optimizer": OPTIMIZER, "schedule": schedule}
                fixed = np.array([loss(model, config, seed=seed, exploit="off") for seed in seeds])
                for variant in arguments.variants:
                    ours = np.array([loss(model, config, seed=seed, **variant) for seed in seeds])
                    error = np.std(fixed - ours, ddof=1) / len(seeds) ** 0.5
                    print(
                        f"| {task} | {kind} | {fixed.mean():.3f} | {ours.mean():.3f} | "
                        f"{(fixed - ours).mean():.3f} ± {error:.3f} | "
                        f"{(ours < fixed).sum()} of {len(seeds)} | {variant or ''}",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
