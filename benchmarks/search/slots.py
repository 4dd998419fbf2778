"""How busy the slots are under log-normal job times (sigma 0.7), at the advised population.

    python benchmarks/search/slots.py --slots 8 64 --seconds 1 --real
    python benchmarks/search/slots.py --slots 8 64 512 --seconds 600 60 10 1

With --real, workers sleep. Otherwise the trainings are simulated, and the coordinator's processor
time is added to the clock. "Busy" is the jobs' own time as a share of the slots', from the first
job's start to the last one's end. "Before the tail" ends at the last one's start.
"""

import argparse
import itertools
import tempfile
import time

import numpy as np
from simulation import simulate

import evolve
import evolve.strategies.screening  # loaded now, so that the first run does not pay for it
from evolve.watching.idleness import population_for

SIGMA = 0.7
GENES = {f"x{index}": evolve.Range(-1, 2) for index in range(8)}


def simulated(slots, median, **settings):
    rng = np.random.default_rng(settings["seed"])

    def train(config):
        return sum(x**2 for x in config.values()), median * rng.lognormal(0, SIGMA)

    return simulate(train, GENES, slots, counts_own_time=True, **settings)


def real(slots, median, **settings):
    def train(config, trial):
        start = time.time()
        time.sleep(median * np.random.default_rng(trial.seed).lognormal(0, SIGMA))
        return {"loss": sum(x**2 for x in config.values()), "start": start, "end": time.time()}

    with tempfile.TemporaryDirectory() as folder:
        settings |= {"workers": slots, "out": folder, "metric": "loss", "progress": False}
        run = evolve.search(train, GENES, direction="minimize", **settings)
        return run.results[["metrics.start", "metrics.end"]].to_numpy()


def figures(spans, slots):
    starts, ends = (np.array(spans) - np.min(spans)).T
    busy = [(np.minimum(ends, t) - starts).sum() / slots / t for t in (ends.max(), starts.max())]
    return [*busy, len(spans) / ends.max()]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--slots", type=int, nargs="+", default=[8])
    parser.add_argument("--seconds", type=float, nargs="+", default=[60], help="the median job")
    parser.add_argument("--rounds", type=int, default=50, help="evaluations for each slot")
    parser.add_argument("--population", type=int)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--no-overlap", action="store_true")
    parser.add_argument("--real", action="store_true")
    given = parser.parse_args()
    run = real if given.real else simulated
    print("| slots | population | median job, s | busy | before the tail | jobs a second |")
    print("|---" * 6 + "|")
    for slots, median in itertools.product(given.slots, given.seconds):
        population = given.population or population_for(slots)
        settings = {"population": population, "evaluations": given.rounds * slots}
        settings["overlap"] = not given.no_overlap
        runs = (run(slots, median, seed=seed, **settings) for seed in range(given.seeds))
        busy, steady, rate = np.mean([figures(spans, slots) for spans in runs], axis=0)
        cells = f"{slots} | {population} | {median:g} | {busy:.1%} | {steady:.1%} | {rate:.3g}"
        print(f"| {cells} |", flush=True)


if __name__ == "__main__":
    main()
