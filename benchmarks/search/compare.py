"""Print the tables of regret from the runs that `measure.py` saved.

    python benchmarks/search/compare.py DATA runs.jsonl

Regret is a config's true value, scaled so that its problem's best is 0 and the median is 1.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from measure import read_runs
from problems import suites
from tools import OURS, PEERS

from evolve.space import Space

CHECKPOINTS = [25, 50, 100, 200]


def scale(problem, runs):
    """The best and the median. Where the best is not known, it is the best that any run found."""
    best, median = problem.best, problem.median
    if median is None:
        space = Space(problem.space)
        genomes = space.sample(problem.samples, np.random.default_rng(0))
        values = np.array([problem.true(space.config(genome)) for genome in genomes])
        median = np.median(values[np.isfinite(values)])
    return min(min(run["true"]) for run in runs) if best is None else best, median


def regrets(run, best, median):
    """After each evaluation: of the truly best config so far, and of the one a tool returns.

    Each of these tools returns the config with the best observed score.
    """
    regret, observed = (np.array(run["true"]) - best) / (median - best), np.array(run["observed"])
    returned = [regret[observed[:count].argmin()] for count in range(1, len(regret) + 1)]
    return np.minimum.accumulate(regret), returned


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def at(curve, count):
    return f"{curve[count - 1]:.3f}" if count <= len(curve) else ""


def needed(curve, goal):
    return next((count for count, value in enumerate(curve, 1) if value <= goal), "")


def report(suite, curves):
    """`curves[tool][problem]` is (seed, kind of regret, evaluation)."""
    means = {t: {name: np.mean(c, axis=0) for name, c in of.items()} for t, of in curves.items()}
    returned = [f"returned at {count}" for count in CHECKPOINTS]
    header(suite, "seeds", *CHECKPOINTS, "to equal TPE's 200", *returned)

    def summary(tool, names, remark=""):
        found, kept = np.mean([means[tool][name] for name in names], axis=0)
        goal = np.mean([means["TPE"][name][0, -1] for name in names])
        seeds = min(len(curves[tool][name]) for name in names)
        cells = [[at(curve, count) for count in CHECKPOINTS] for curve in (found, kept)]
        row(tool + remark, seeds, *cells[0], needed(found, goal), *cells[1])

    everything = list(means["TPE"])
    for tool in sorted(means, key=lambda tool: len(means[tool]) < len(everything)):
        if len(names := list(means[tool])) == len(everything):
            summary(tool, names)
        else:
            summary(tool, names, f", on {len(names)} of them")
            summary("evolve", names, ", on the same")
    header("regret at 100", *means, "evolve equals TPE's 200 at")
    for name in everything:
        cells = [at(of[name][0], 100) if name in of else "" for of in means.values()]
        row(name, *cells, needed(means["evolve"][name][0], means["TPE"][name][0, -1]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    arguments = parser.parse_args()
    runs = read_runs(arguments.runs)
    for suite, makers in suites(arguments.data).items():
        curves = {tool: defaultdict(list) for tool in OURS | PEERS}
        for name, make in makers.items():
            if own := [run for run in runs if run["problem"] == name]:
                best, median = scale(make(), own)
                for run in own:
                    curves[run["tool"]][name].append(regrets(run, best, median))
        if curves["evolve"] and curves["TPE"]:
            report(suite, {tool: of for tool, of in curves.items() if of})


if __name__ == "__main__":
    main()
