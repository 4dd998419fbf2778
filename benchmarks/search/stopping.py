"""Early stopping on real learning curves: the training steps that it takes to reach a score.

    python benchmarks/search/stopping.py DATA curves.json

DATA holds uci/. Each config is trained in full once, and its curve is kept in the second file and
replayed. That also tells what a stopped individual would have scored.
"""

import argparse
import json
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from problems import whole
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import scale

import evolve
from evolve.plugins import find_model

EVALUATIONS = 100


def digits_network(data):
    """SGD at a constant rate, for 30 epochs; the score is the log loss."""
    x, y = load_digits(return_X_y=True)
    x, x_valid, y, y_valid = train_test_split(x / 16, y, train_size=600, random_state=0)

    def curve(rate, momentum, alpha, width, batch):
        network = MLPClassifier(
            width, solver="sgd", learning_rate_init=rate, momentum=momentum, alpha=alpha
        ).set_params(batch_size=batch, random_state=0)
        for epoch in range(1, 31):
            proba = network.partial_fit(x, y, classes=range(10)).predict_proba(x_valid)
            yield epoch, -np.log(proba[np.arange(len(y_valid)), y_valid] + 1e-9).mean()

    grid = {"rate": np.geomspace(1e-3, 1, 10), "momentum": [0, 0.5, 0.8, 0.9, 0.97]}
    grid |= {"alpha": np.geomspace(1e-4, 1, 5), "width": [8, 16, 32, 64, 128]}
    return grid | {"batch": [50, 100, 200]}, curve


def wine_boosting(data):
    """100 rounds of boosting, where low rates start slowly and end well; the score is the RMSE."""
    table = pd.read_csv(data / "uci/wine.csv").to_numpy()
    x, x_valid, y, y_valid = train_test_split(table[:, :-1], table[:, -1], random_state=0)

    def curve(**options):
        model = HistGradientBoostingRegressor(max_bins=32, random_state=0, **options).fit(x, y)
        for step, predicted in enumerate(model.staged_predict(x_valid), start=1):
            yield step, np.sqrt(np.mean((predicted - y_valid) ** 2))

    grid = {"learning_rate": np.geomspace(0.005, 1, 10), "max_leaf_nodes": [2, 4, 8, 16, 32]}
    grid |= {"min_samples_leaf": [1, 3, 10, 30, 100], "l2_regularization": [0.0, 1.0, 10.0, 100.0]}
    return grid | {"max_features": [0.1, 0.25, 0.5, 1.0]}, curve


def concrete_mlp(data):
    """The built-in model, with a decaying rate and a gene for the steps; the score is the NLL."""
    model = find_model("mlp")
    table = model.read({"train": "uci/concrete.csv", "target": "y", "folds": 3}, [data], 0)

    def curve(steps, rate, decay, units, gain, dropout):
        layer = {"units": units, "activation": "silu", "dropout": dropout}
        config = {"input_layer": {**layer, "gain": gain}, "layers": [layer], "steps": steps}
        config |= {"checks": 20, "optimizer": {"learning_rate": rate, "weight_decay": decay}}
        with tempfile.TemporaryDirectory() as folder:
            trial = evolve.Trial(Path(folder), 0, 0, "cpu")
            trial.weights.mkdir()
            model.train(config, trial, table.training, table.facts)
        return [(point["step"], point["score"]) for point in trial.curves]

    grid = {"steps": [200, 400, 800, 1600], "rate": np.geomspace(3e-4, 0.1, 8)}
    grid |= {"decay": [0.001, 0.03, 0.3, 1], "units": [8, 16, 32], "gain": [0.5, 1, 2, 4, 8]}
    return grid | {"dropout": [0, 0.03, 0.1]}, curve


def energy_network(data):
    """Adam for 40 epochs; the score is the log of the RMSE. It played no part in the tuning."""
    table = scale(pd.read_csv(data / "uci/energy.csv"))
    x, x_valid, y, y_valid = train_test_split(table[:, :-1], table[:, -1], random_state=0)

    def curve(width, depth, **options):
        network = MLPRegressor(hidden_layer_sizes=[width] * depth, random_state=0, **options)
        for epoch in range(1, 41):
            yield (
                epoch,
                np.log(np.mean((network.partial_fit(x, y).predict(x_valid) - y_valid) ** 2)) / 2,
            )

    grid = {"learning_rate_init": np.geomspace(1e-4, 0.3, 9), "alpha": np.geomspace(1e-5, 1, 6)}
    grid |= {"width": [4, 8, 16, 32, 64], "depth": [1, 2, 3], "batch_size": [48, 96, 192]}
    return grid | {"activation": ["logistic", "tanh", "relu"]}, curve


TASKS = [digits_network, wine_boosting, concrete_mlp, energy_network]


def search(grid, curve_of, strategy, seed, evaluations, early_stopping):
    """For each evaluation: its steps, its score if it finished, and its score had it finished."""
    rows = []

    def objective(config, trial):
        curve = curve_of(tuple(config.values()))
        for step, score in curve:
            trial.report(step, score)
            if stopped := trial.should_stop(curve[-1][0]):
                break
        reached = min(score for at, score in curve if at <= step)
        rows.append((step, np.inf if stopped else reached, min(score for _, score in curve)))
        return reached

    space = {name: whole(0, len(values) - 1) for name, values in grid.items()}
    with tempfile.TemporaryDirectory() as folder:
        settings = {"seed": seed, "evaluations": evaluations, "early_stopping": early_stopping}
        settings["strategy"] = strategy
        evolve.search(
            objective,
            space,
            direction="minimize",
            workers=0,
            progress=False,
            out=folder,
            **settings,
        )
    return np.array(rows).T


def compare(run, seeds):
    """Both settings get the same seeds. The score to reach is the mean that `off` ends with."""
    full = [run(seed, EVALUATIONS, "off") for seed in seeds]
    early = [run(seed, 2 * EVALUATIONS, "median") for seed in seeds]
    steps, score = np.mean([(steps.sum(), scores.min()) for steps, scores, _ in full], axis=0)
    budgets = np.linspace(0.05, 1, 96) * steps
    bests = [[scores[spent.cumsum() <= b].min() for b in budgets] for spent, scores, _ in early]
    enough = budgets[np.mean(bests, axis=0) <= score]
    spent, scores, untimely = np.array([rows[:, :EVALUATIONS] for rows in early]).swapaxes(0, 1)
    is_record = untimely[:, 1:] < np.minimum.accumulate(scores, axis=1)[:, :-1]
    lost = is_record & np.isinf(scores[:, 1:])
    return [
        f"{score:.4f} ± {np.std([scores.min() for _, scores, _ in full]) / len(seeds) ** 0.5:.4f}",
        f"{scores.min(axis=1).mean():.4f}",
        f"{spent.sum(axis=1).mean() / steps:.0%}",
        f"{enough[0] / steps:.0%}" if len(enough) else "over 100%",
        f"{lost.sum()} of {is_record.sum()}",
    ]


def replayed(task, data, known):
    """The task's grid, and its curves by position in the grid, which are added to `known`."""
    grid, curve = task(data)

    @cache
    def curve_of(positions):
        if (key := f"{task.__name__} {positions}") not in known:
            values = {name: grid[name][i] for name, i in zip(grid, positions, strict=True)}
            with warnings.catch_warnings(action="ignore"):
                known[key] = [(step, float(score)) for step, score in curve(**values)]
        return known[key]

    return grid, curve_of


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("curves", type=Path)
    parser.add_argument("--strategy", default="genetic")
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    known = json.loads(arguments.curves.read_text()) if arguments.curves.exists() else {}
    print("| task | score, off | score, median | steps | steps to equal off | records stopped |")
    for task in TASKS:
        run = partial(search, *replayed(task, arguments.data, known), arguments.strategy)
        print(
            "|",
            " | ".join([task.__name__, *compare(run, range(100, 100 + arguments.seeds))]),
            "|",
            flush=True,
        )
        arguments.curves.write_text(json.dumps(known))


if __name__ == "__main__":
    main()
