"""The wall time to a given regret with several slots, on the tables and a simulated clock.

    python benchmarks/search/wall_time.py DATA timed.jsonl --tools evolve "evolve, no overlap"
    .venv-peer/bin/python benchmarks/search/wall_time.py DATA timed.jsonl --tools TPE
    python benchmarks/search/wall_time.py DATA timed.jsonl

The last prints the tables. A training takes a log-normal time (sigma 0.7) or the one that its table
has recorded. Neither tool's own time is counted. TPE is asynchronous: a slot that falls free gets
a trial at once, chosen with all results so far and with the running trials as constant liars.
"""

import argparse
import heapq
import itertools
import json
from collections import defaultdict
from functools import cache, partial
from pathlib import Path

import numpy as np
from measure import read_runs
from problems import suites
from threadpoolctl import threadpool_limits
from tools import optuna_study, suggested

TIMES = {
    "log-normal": lambda problem, config, rng: rng.lognormal(0, 0.7),
    "recorded": lambda problem, config, rng: problem.seconds(config, rng),
}
# The moments at which TPE has finished these shares of its evaluations give the goals.
SHARES = [0.25, 0.5, 1.0]


def with_evolve(space, train, budget, slots, seed, **settings):
    from simulation import simulate

    settings |= {"evaluations": budget, "seed": seed, "population": 2 * slots}
    return simulate(train, space, slots, counts_own_time=False, **settings)


def with_tpe(space, train, budget, slots, seed):
    study = optuna_study("TPESampler", seed, constant_liar=True)
    now, running, spans = 0.0, [], []
    for number in range(budget):
        if len(running) == slots:
            now, _, trial, loss = heapq.heappop(running)
            study.tell(trial, loss)
        trial = study.ask()
        loss, seconds = train(suggested(space, trial))
        heapq.heappush(running, (now + seconds, number, trial, loss))
        spans.append((now, now + seconds))
    return spans


# Each gives the start and the end of every training, in the order in which it called `train`.
TOOLS = {
    "evolve": partial(with_evolve, overlap=True),
    "evolve, no overlap": with_evolve,
    "TPE": with_tpe,
}


def measure(problem, budget, tool, times, slots, seed):
    rng, regrets = np.random.default_rng([seed, 1]), []

    def train(config):
        regrets.append((problem.true(config) - problem.best) / (problem.median - problem.best))
        return float(problem.observe(config, rng)), float(TIMES[times](problem, config, rng))

    with threadpool_limits(1):
        starts, ends = np.array(TOOLS[tool](problem.space, train, budget, slots, seed)).T
    order = np.argsort(ends)
    return {
        "ends": ends[order].tolist(),
        "regret": np.minimum.accumulate(np.array(regrets)[order]).tolist(),
        "busy": (ends - starts).sum() / slots / ends.max(),
    }


def mean_regret(runs, moments):
    """`moments[problem]` are seconds. Before its first result, a run has the median's regret."""
    curves = [
        np.r_[1, run["regret"]][np.searchsorted(run["ends"], moments[run["problem"]], "right")]
        for run in runs
    ]
    return np.mean(curves, axis=0)


def report(title, runs):
    """Each table has its own unit of time: TPE's median for that many evaluations."""
    of_tpe, budget = defaultdict(list), len(runs["TPE"][0]["ends"])
    for run in runs["TPE"]:
        of_tpe[run["problem"]].append(run["ends"])
    counts, ratios = [round(share * budget) for share in SHARES], np.arange(1, 401) / 100
    columns = [f"regret at TPE's {n} | time to equal it" for n in counts]
    print(f"\n| {title} | runs | busy |", " | ".join(columns), "|\n|" + "---|" * 9)
    for tool, own in runs.items():
        cells = [tool, len(own), f"{np.mean([run['busy'] for run in own]):.0%}"]
        for count in counts:
            units = {name: np.median(ends, axis=0)[count - 1] for name, ends in of_tpe.items()}
            goal = mean_regret(runs["TPE"], units)
            curve = mean_regret(own, {name: unit * ratios for name, unit in units.items()})
            needed = ratios[curve <= goal + 1e-12]
            cells += [f"{mean_regret(own, units):.3f}", f"{needed[0]:.2f}" if len(needed) else ""]
        print("|", " | ".join(map(str, cells)), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=[])
    parser.add_argument("--times", nargs="+", choices=TIMES, default=list(TIMES))
    parser.add_argument("--slots", type=int, default=8)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--evaluations", type=int, default=200)
    given = parser.parse_args()
    makers = {name: cache(make) for name, make in suites(given.data)["tables"].items()}
    keys = ["problem", "tool", "times", "slots", "seed"]
    done = {tuple(run[key] for key in keys) for run in read_runs(given.runs)}
    for case in itertools.product(
        makers, given.tools, given.times, [given.slots], range(given.seeds)
    ):
        if case not in done:
            run = measure(makers[case[0]](), given.evaluations, *case[1:])
            with given.runs.open("a") as file:
                print(json.dumps(dict(zip(keys, case, strict=True)) | run), file=file)
    groups = defaultdict(lambda: defaultdict(list))
    for run in read_runs(given.runs):
        groups[f"{run['slots']} slots, {run['times']} times"][run["tool"]].append(run)
    for title, runs in groups.items():
        if "TPE" in runs:
            report(title, runs)


if __name__ == "__main__":
    main()
