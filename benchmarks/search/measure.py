"""Run tools on the search problems, and add each run to a file of JSON lines.

    python benchmarks/search/measure.py DATA runs.jsonl --tools evolve
    .venv-peer/bin/python benchmarks/search/measure.py DATA runs.jsonl --tools TPE "Optuna GP"

DATA holds hpo/. Runs that the file already has are skipped; `compare.py` prints the tables.
"""

import argparse
import itertools
import json
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
from problems import suites
from threadpoolctl import threadpool_limits
from tools import OURS, PEERS, applies


def measure(tool, problem, budget, seed):
    """The observed and the true value of each evaluation, in order."""
    rng, observed, true = np.random.default_rng([seed, 1]), [], []

    def objective(config):
        observed.append(float(problem.observe(config, rng)))
        true.append(float(problem.true(config)) if problem.noisy else observed[-1])
        return observed[-1]

    started = time.process_time()
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        tool(problem.space, objective, budget, seed)
    return {"observed": observed, "true": true, "seconds": time.process_time() - started}


def read_runs(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def main():
    tools = OURS | PEERS
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--tools", nargs="+", choices=tools, required=True)
    parser.add_argument("--suites", nargs="+", default=["tables", "held_out"])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--evaluations", type=int, default=200)
    arguments = parser.parse_args()
    known = suites(arguments.data)
    makers = {name: cache(make) for s in arguments.suites for name, make in known[s].items()}
    done = {(run["seed"], run["problem"], run["tool"]) for run in read_runs(arguments.runs)}
    for seed, name, tool in itertools.product(range(arguments.seeds), makers, arguments.tools):
        problem = makers[name]()
        if (seed, name, tool) not in done and applies(tool, problem.space):
            run = {"tool": tool, "problem": name, "seed": seed}
            run |= measure(tools[tool], problem, arguments.evaluations, seed)
            with arguments.runs.open("a") as file:
                file.write(json.dumps(run) + "\n")
            print(f"{tool}, {name}, seed {seed}: {run['seconds']:.1f} s", flush=True)


if __name__ == "__main__":
    main()
