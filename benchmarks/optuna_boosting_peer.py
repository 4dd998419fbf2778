"""Optuna tuning HistGradientBoosting: python optuna_boosting_peer.py FOLDER TARGET SECONDS

It reads train.csv and test.csv in FOLDER, and writes peer.csv. TPE runs at its defaults with a
median pruner over 5 folds, in a process for each core. The best config is refitted on all rows.
"""

import sys
from pathlib import Path

import joblib
import numpy as np
import optuna
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits


def prepared(train, test):
    """What a careful user would do by hand: no ids, no constants, and text as categories."""
    rows = pd.concat([train, test], ignore_index=True)
    for name, column in train.items():
        is_text = not pd.api.types.is_numeric_dtype(column)
        is_id = column.is_unique or (is_text and column.nunique() > 255)
        if is_id or column.nunique() < 2:
            del rows[name]
        elif is_text:
            rows[name] = pd.Categorical(rows[name].where(rows[name].isin(column)))
    return rows[: len(train)], rows[len(train) :]


def model(trial):
    return HistGradientBoostingClassifier(
        learning_rate=trial.suggest_float("learning_rate", 0.01, 0.3, log=True),
        max_iter=trial.suggest_int("max_iter", 30, 500, log=True),
        max_leaf_nodes=trial.suggest_int("max_leaf_nodes", 2, 64, log=True),
        min_samples_leaf=trial.suggest_int("min_samples_leaf", 2, 100, log=True),
        l2_regularization=trial.suggest_float("l2_regularization", 1e-3, 30, log=True),
        max_features=trial.suggest_float("max_features", 0.1, 1),
        early_stopping=False,
        random_state=0,
    )


def search(X, y, seconds, journal, seed):
    def objective(trial):
        losses, estimator = [], model(trial)
        for trained, held_out in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
            fitted = clone(estimator).fit(X.iloc[trained], y.iloc[trained])
            losses.append(log_loss(y.iloc[held_out], fitted.predict_proba(X.iloc[held_out])))
            trial.report(np.mean(losses), len(losses))
            if trial.should_prune():
                raise optuna.TrialPruned
        return np.mean(losses)

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(journal))
    sampler = optuna.samplers.TPESampler(seed=seed)
    study = optuna.create_study(
        storage=storage, study_name="s", sampler=sampler, load_if_exists=True
    )
    with threadpool_limits(1):
        study.optimize(objective, timeout=seconds)
    return study.best_trial, len(study.trials)


def main(folder, target, seconds):
    train, test = (pd.read_csv(Path(folder, name)) for name in ("train.csv", "test.csv"))
    y, journal, cores = train.pop(target), str(Path(folder, "journal")), joblib.cpu_count()
    X, new = prepared(train, test)
    # On tables of this size, a process for each core does more than threads within a fit.
    found = joblib.Parallel(cores, backend="multiprocessing")(
        joblib.delayed(search)(X, y, float(seconds), journal, seed) for seed in range(cores)
    )
    best = model(min((trial for trial, _ in found), key=lambda trial: trial.value)).fit(X, y)
    predicted = pd.DataFrame(best.predict_proba(new), columns=best.classes_).add_prefix("p_")
    predicted.assign(trials=max(count for _, count in found)).to_csv(Path(folder, "peer.csv"))


if __name__ == "__main__":
    main(*sys.argv[1:])
