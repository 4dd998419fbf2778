"""What measure.py runs in processes of their own: python programs.py NAME ARGUMENT...

Each imports only what it needs, since imports are part of its time.
"""

import itertools
import subprocess
import sys


def bowl(config):
    return sum(value**2 for value in config.values())


def search(genes, evaluations, population, out):
    import evolve

    config = {f"x{index}": evolve.Range(-1, 2) for index in range(int(genes))}
    sizes = {"evaluations": int(evaluations), "population": int(population)}
    evolve.search(bowl, config, direction="minimize", out=out, **sizes)


def optuna_search(genes, evaluations, journal):
    """With a journal, so that its work survives a kill too."""
    import optuna
    from optuna.storages import JournalStorage
    from optuna.storages import journal as backends

    def objective(trial):
        return bowl({i: trial.suggest_float(f"x{i}", -1, 2) for i in range(int(genes))})

    storage = JournalStorage(backends.JournalFileBackend(journal))
    optuna.create_study(storage=storage).optimize(objective, n_trials=int(evaluations))


def optuna_grid(genes, values, journal):
    import optuna
    from optuna.storages import JournalStorage
    from optuna.storages import journal as backends

    grid = {f"x{index}": list(range(int(values))) for index in range(int(genes))}
    storage = JournalStorage(backends.JournalFileBackend(journal))
    study = optuna.create_study(storage=storage, sampler=optuna.samplers.GridSampler(grid))
    study.optimize(lambda trial: bowl({n: trial.suggest_categorical(n, grid[n]) for n in grid}))


def bare_commands(count, *command):
    for _ in itertools.repeat(None, int(count)):
        subprocess.run(command, check=True)


def search_cv(tool, table):
    import pandas as pd
    from scipy.stats import loguniform
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import RandomizedSearchCV

    import evolve

    frame = pd.read_parquet(table)
    searcher = evolve.EvolutionSearchCV if tool == "evolve" else RandomizedSearchCV
    options = {"n_iter": 20, "cv": 3, "n_jobs": 2, "random_state": 0}
    searcher(Ridge(), {"alpha": loguniform(1e-3, 1e5)}, **options).fit(
        frame.drop(columns="y"), frame.y
    )


def plain_fit(table, saved):
    """One boosted model at its defaults, with no folds and no uncertainty."""
    import joblib
    import pandas as pd
    from sklearn.ensemble import HistGradientBoostingRegressor

    frame = pd.read_csv(table)
    joblib.dump(HistGradientBoostingRegressor().fit(frame.drop(columns="y"), frame.y), saved)


def plain_predict(table, saved, out):
    import joblib
    import pandas as pd

    predicted = joblib.load(saved).predict(pd.read_csv(table).drop(columns="y"))
    pd.DataFrame({"prediction": predicted}).to_csv(out, index=False)


def read_records(run):
    """The least that a reader of a run must do."""
    import json
    from pathlib import Path

    print(len([json.loads(path.read_bytes()) for path in Path(run).glob("*/*/result.json")]))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
