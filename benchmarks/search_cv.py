"""How soon EvolutionSearchCV reaches the score at which each of its peers ends.

    python -m venv .venv-peer && .venv-peer/bin/pip install sklearn-genetic-opt==0.12.0 pandas
    python benchmarks/search_cv.py DATA --peer-python .venv-peer/bin/python

Each search runs alone, in a process of its own with one thread, and the tools take turns.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

FOLDS, CANDIDATES = 3, 100
PEERS = ("RandomizedSearchCV", "sklearn-genetic-opt")


def amounts(path):
    frame = pd.read_csv(path)
    return frame.drop(columns="y").to_numpy(), frame.y.to_numpy()


def boosting(data):
    frame = pd.read_csv(data / "tables/titanic/train.csv")
    rows = pd.get_dummies(frame[["Pclass", "Sex", "Age", "SibSp", "Parch", "Fare", "Embarked"]])
    space = {
        "learning_rate": ("log", 0.005, 1),
        "max_iter": ("whole", 20, 150),
        "max_leaf_nodes": ("whole", 2, 64),
        "min_samples_leaf": ("whole", 1, 100),
        "l2_regularization": ("log", 1e-3, 100),
        "max_features": ("linear", 0.1, 1),
    }
    estimator = HistGradientBoostingClassifier(random_state=0)
    return estimator, space, (rows.to_numpy(float), frame.Survived.to_numpy()), "neg_log_loss"


def forest(data):
    space = {
        "max_depth": ("whole", 2, 30),
        "min_samples_split": ("whole", 2, 20),
        "min_samples_leaf": ("whole", 1, 20),
        "max_features": ("linear", 0.1, 1),
    }
    estimator = ExtraTreesRegressor(40, random_state=0)
    return estimator, space, amounts(data / "uci/wine.csv"), "r2"


def svr(data):
    space = {
        "svr__C": ("log", 0.01, 1000),
        "svr__gamma": ("log", 1e-4, 10),
        "svr__epsilon": ("log", 0.01, 10),
    }
    return make_pipeline(StandardScaler(), SVR()), space, amounts(data / "uci/concrete.csv"), "r2"


def svc(data):
    space = {"C": ("log", 0.01, 1000), "gamma": ("log", 1e-6, 1)}
    images, digits = load_digits(return_X_y=True)
    return SVC(), space, (images[:900], digits[:900]), "accuracy"


TASKS = {
    "boosting, titanic": boosting,
    "forest, wine": forest,
    "SVR, concrete": svr,
    "SVC, digits": svc,
}


def search_of(tool, estimator, space, seed, **options):
    if tool == "sklearn-genetic-opt":
        from sklearn_genetic import GASearchCV
        from sklearn_genetic.space import Continuous, Integer

        random.seed(seed)
        np.random.seed(seed)
        kinds = {
            "log": lambda *ends: Continuous(*ends, "log-uniform", random_state=seed),
            "linear": lambda *ends: Continuous(*ends, random_state=seed),
            "whole": lambda *ends: Integer(*ends, random_state=seed),
        }
        grid = {name: kinds[kind](*ends) for name, (kind, *ends) in space.items()}
        # As in its README, which comes to about 100 candidates.
        size = {"population_size": 10, "generations": 5}
        return GASearchCV(estimator, param_grid=grid, verbose=False, **size, **options)
    kinds = {
        "log": stats.loguniform,
        "linear": lambda low, high: stats.uniform(low, high - low),
        "whole": lambda low, high: stats.randint(low, high + 1),
    }
    space = {name: kinds[kind](*ends) for name, (kind, *ends) in space.items()}
    if tool == "evolve":
        from evolve import EvolutionSearchCV

        return EvolutionSearchCV(estimator, space, n_iter=CANDIDATES, random_state=seed, **options)
    return RandomizedSearchCV(estimator, space, n_iter=CANDIDATES, random_state=seed, **options)


def measure(data, task, tool, seed, clock):
    """For each candidate, its score and when a search would end that stopped after it."""
    estimator, space, rows, metric = TASKS[task](data)
    scorer, log = get_scorer(metric), []

    def scoring(fitted, X, y):
        score = scorer(fitted, X, y)
        if len(y) < len(rows[1]) / 2:  # one peer scores its training rows too
            log.append((score, clock() - started))
        return score

    search = search_of(
        tool,
        estimator,
        space,
        seed,
        scoring=scoring,
        cv=KFold(FOLDS, shuffle=True, random_state=seed),
    )
    started = clock()
    search.fit(*rows)
    refitting = clock() - started - log[-1][1]
    folds = np.reshape(log, (-1, FOLDS, 2))
    return folds[:, :, 0].mean(axis=1).tolist(), (folds[:, -1, 1] + refitting).tolist()


def best_by(runs, moments):
    """The mean over seeds of the best score so far."""
    curves = [
        np.r_[-np.inf, np.maximum.accumulate(scores)][np.searchsorted(ends, moments, "right")]
        for scores, ends in runs
    ]
    return np.mean(curves, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--clock", choices=["perf_counter", "process_time"], default="perf_counter")
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one:
        task, tool, seed = arguments.one
        clock = getattr(time, arguments.clock)
        return print(json.dumps(measure(arguments.data, task, tool, int(seed), clock)))

    def run(task, tool, seed):
        python = sys.executable if tool == "evolve" else arguments.peer_python
        command = [
            python,
            __file__,
            arguments.data,
            "--clock",
            arguments.clock,
            "--one",
            task,
            tool,
            str(seed),
        ]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1"}
        return json.loads(subprocess.check_output(command, env=one_thread))

    print(
        "| task | peer | its score | its seconds | evolve's seconds | ratio | evolve's last score |"
    )
    for task in TASKS:
        seeds = [
            {tool: run(task, tool, seed) for tool in ("evolve", *PEERS)}
            for seed in range(arguments.seeds)
        ]
        ours = [each["evolve"] for each in seeds]
        moments = np.sort(np.concatenate([ends for _, ends in ours]))
        curve = best_by(ours, moments)
        for peer in PEERS:
            score = np.mean([max(each[peer][0]) for each in seeds])
            seconds = np.mean([each[peer][1][-1] for each in seeds])
            needed = next(iter(moments[curve >= score - 1e-9]), np.nan)
            times = f"{seconds:.1f} | {needed:.1f} | {seconds / needed:.1f}"
            print(f"| {task} | {peer} | {score:.4f} | {times} | {curve[-1]:.4f} |", flush=True)


if __name__ == "__main__":
    main()
