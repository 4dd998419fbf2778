"""Each tool as `tool(space, objective, budget, seed)`, at its default settings.

`objective(config)` is infinite where training fails. Peers run one trial at a time, which is their
best case, and learn of failures in the way that their docs give.
"""

import math
import tempfile
from functools import partial

from problems import concrete, markers


def with_evolve(space, objective, budget, seed, **settings):
    import evolve

    with tempfile.TemporaryDirectory() as folder:
        options = {"evaluations": budget, "seed": seed, "workers": 0, "out": folder, **settings}
        evolve.search(objective, space, direction="minimize", progress=False, **options)


def optuna_study(sampler, seed, **options):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.CRITICAL)
    return optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed, **options))


def suggested(space, trial, orders_choices=False):
    def suggest(key, marker):
        if "evolve_choice" in marker:
            count = len(marker["evolve_choice"])
            if orders_choices:
                return trial.suggest_int(key, 0, count - 1)
            return trial.suggest_categorical(key, range(count))
        number = trial.suggest_int if marker.get("discrete") else trial.suggest_float
        return number(key, *marker["evolve_range"], log=marker["scale"] == "log")

    return concrete(space, suggest)


def with_optuna(sampler, space, objective, budget, seed, **options):
    def run_trial(trial):
        # CMA-ES would draw a categorical at random.
        loss = objective(suggested(space, trial, orders_choices=sampler == "CmaEsSampler"))
        return loss if math.isfinite(loss) else math.nan

    optuna_study(sampler, seed, **options).optimize(run_trial, n_trials=budget)


def with_cma_es(space, objective, budget, seed):
    has_steps = any(m.get("discrete") or "evolve_choice" in m for _, m, _ in markers(space))
    with_optuna("CmaEsSampler", space, objective, budget, seed, with_margin=has_steps)


def with_deephyper(space, objective, budget, seed):
    from ConfigSpace import EqualsCondition
    from deephyper.hpo import CBO, HpProblem

    problem, added = HpProblem(), {}
    for key, marker, condition in markers(space):
        if "evolve_choice" in marker:  # as text, or it would take them as ordered
            values = [str(position) for position in range(len(marker["evolve_choice"]))]
        else:
            bounds = map(int if marker.get("discrete") else float, marker["evolve_range"])
            values = (*bounds, "log-uniform" if marker["scale"] == "log" else "uniform")
        added[key] = problem.add_hyperparameter(values, key)
        if condition:
            problem.add_condition(
                EqualsCondition(added[key], added[condition[0]], str(condition[1]))
            )

    def value(asked, key, marker):
        return (int if marker.get("discrete") or "evolve_choice" in marker else float)(asked[key])

    with tempfile.TemporaryDirectory() as folder:
        search = CBO(problem, random_state=seed, log_dir=folder)
        for _ in range(budget):
            (asked,) = search.ask(1)
            loss = objective(concrete(space, partial(value, asked)))
            search.tell([(asked, -float(loss) if math.isfinite(loss) else "F")])


def applies(tool, space):
    """CMA-ES needs a fixed list of numbers; a choice of two counts as one."""
    return tool != "CMA-ES" or not any(
        condition or len(marker.get("evolve_choice", [])) > 2
        for _, marker, condition in markers(space)
    )


OURS = {
    "evolve": with_evolve,
    "evolve, trees": partial(with_evolve, screening="trees"),
    "evolve, off": partial(with_evolve, screening="off"),
}
PEERS = {
    "random": partial(with_optuna, "RandomSampler"),
    "NSGA-II": partial(with_optuna, "NSGAIISampler", population_size=10),
    "CMA-ES": with_cma_es,
    "TPE": partial(with_optuna, "TPESampler"),
    "Optuna GP": partial(with_optuna, "GPSampler"),
    "DeepHyper": with_deephyper,
}
