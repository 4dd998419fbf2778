"""Test accuracy on graphs by 10-fold cross-validation, with a whole search inside each fold.

    python benchmarks/gin_accuracy.py MUTAG.zip --out runs/mutag [--evaluations 24]

Each fold's graphs are written as TU folders, and the bundled `graphs` config runs on nine tenths.
The individual of each aggregation that scored best within that search, the best of all, and the
ensemble then predict the last tenth. Started again with the same --out, it goes on where it was.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold

import evolve
from evolve_models import gin
from evolve_models.gin import tu
from evolve_models.gin.config import EFFORT


def write_tu(folder, graphs, labels):
    graph = np.repeat(np.arange(len(graphs)), graphs.sizes)
    owners = np.repeat(np.arange(len(graph)), graphs.nodes["degrees"])
    neighbours = graphs.edges["neighbours"] + graphs.node_bounds[graph[owners]]
    files = {
        "A": np.column_stack([owners, neighbours]) + 1,
        "graph_indicator": graph + 1,
        "graph_labels": labels,
        **{name: a for name, a in (graphs.nodes | graphs.edges).items() if name in tu.FEATURES},
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, values in files.items():
        np.savetxt(folder / f"G_{name}.txt", values, "%s", ", ")


def accuracies(run, test, labels):
    def share_right(predicted):
        return np.mean(np.asarray(predicted).astype(str) == labels.astype(str))

    facts, found = run.manifest.facts, {}
    inputs = gin.encode(test, facts, {}).values
    baseline = [result for result in run.best_first if result.operator == "baseline"]
    for result in [*baseline, *run.best_first]:
        config = run.space.config(run.space.genome(result.genes))
        if (name := config["aggregation"] if found else "baseline") not in found:
            proba = gin.restore(config, run.store.model(result.name).weights, facts)(inputs).proba
            found[name] = share_right(np.array(facts["classes"])[proba.argmax(axis=1)])
    found["best"] = share_right(run.predict(test, best=True).prediction)
    return found | {"ensemble": share_right(run.predict(test).prediction)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--evaluations", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, help="the results are the same for any number")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    _, graphs, labels = tu.read(arguments.data, True, tu.FEATURES, [])
    splitter = StratifiedKFold(10, shuffle=True, random_state=arguments.seed)
    scores = defaultdict(list)
    for index, split in enumerate(splitter.split(labels, labels)):
        folder = (arguments.out / f"fold_{index}").resolve()
        for name, rows in zip(["train", "test"], split, strict=True):
            write_tu(folder / name, graphs.take(rows), labels[rows])
        run = evolve.run_config(
            "graphs",
            assignments=[f"data.train={folder / 'train'}", *arguments.set],
            out=folder / "run",
            progress=False,
            **{name: getattr(arguments, name) for name in ("evaluations", "seed", "workers")},
        )
        for name, accuracy in accuracies(run, folder / "test", labels[split[1]]).items():
            scores[name].append(100 * accuracy)
        print(f"fold {index}: {run.results.seconds.sum():.0f} s of training", flush=True)
    print("| Model | Test accuracy, % | Deviation over folds | Folds |\n|---|---|---|---|")
    for name in ["baseline", *EFFORT, "best", "ensemble"]:
        found = scores[name]
        print(f"| {name} | {np.mean(found):.1f} | {np.std(found, ddof=1):.1f} | {len(found)} |")


if __name__ == "__main__":
    main()
