"""Two long trials of an unattended run: many kills, and many individuals.

python benchmarks/soak.py --kills 200 --individuals 20000
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

import evolve

EVOLVE = [sys.executable, "-m", "evolve"]
GENES = {"x": evolve.Range(-1, 2), "rate": evolve.Range(1e-3, 1, scale="log")}
# Both objectives are noisy, fail in one corner, report their progress and save a model.
FUNCTION = """
import numpy as np

def train(config, trial):
    if config["x"] > 1.6:
        raise ValueError("diverged")
    y = np.linspace(0, 1, 30)
    mean = y + config["x"] + np.random.default_rng(trial.seed).normal(0, 0.3, 30)
    for step in range(1, 21):
        score = np.mean((mean - y) ** 2) + np.exp(-config["rate"] * step)
        trial.report(step, score)
        if trial.should_stop(20):
            break
    trial.save_predictions(y, mean=mean)
    (trial.weights / "w.txt").write_text(str(config))
    return score
"""
COMMAND = """
import json, math, random, sys

x, rate, seed, weights = float(sys.argv[1]), float(sys.argv[2]), sys.argv[3], sys.argv[4]
if x > 1.6:
    sys.exit("diverged")
noise = random.Random(seed).gauss(0, 0.05)
for step in range(1, 21):
    print(json.dumps({"step": step, "score": x * x + noise + math.exp(-rate * step)}))
open(weights + "/w.txt", "w").write(str(x))
"""
CONFIGS = {
    "function": {"evolve": {"function": "function.py:train", "direction": "minimize"}, **GENES},
    "command": {
        "evolve": {
            "command": "python command.py {x} {rate} {seed} {weights}",
            "direction": "minimize",
        },
        **GENES,
    },
    "model": {
        "evolve": {"model": "mlp"},
        "data": {"synthetic": "two_bands"},
        "layers": [{"units": evolve.Range(4, 16, discrete=True)}],
        "optimizer": {"learning_rate": evolve.Range(1e-4, 0.1, scale="log")},
        "steps": 100,
        "checks": 10,
    },
}
# It leaks memory, a file handle and a thread with every call.
LEAKY = """
import threading

kept = []

def train(config):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    kept.append((bytearray(b"x" * 200_000), open(__file__)))
    return sum(value**2 for value in config.values())
"""


def write_project(folder, kind):
    for name, text in {"function.py": FUNCTION, "command.py": COMMAND}.items():
        (folder / name).write_text(text)
    (folder / "config.json").write_text(json.dumps(CONFIGS[kind]))


def outcome(folder):
    run = evolve.load(folder)
    return run.results.drop(columns=["seconds", "device"]).to_csv(), run.ensemble


def finished(run):
    """A result that was lost or made again would differ here."""
    paths = (path for path in run.glob("*/*/result.json") if b"trained_in" not in path.read_bytes())
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in paths}


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def wait_for(condition, what):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, what
        time.sleep(0.01)


def survive_kills(folder, kind, kills, seed, worker_counts=(1, 2, 8)):
    """Kill a run again and again, and compare it with one that was left alone."""
    rng, run = random.Random(seed), folder / "killed"
    write_project(folder, kind)

    def launch(out, generations, workers):
        flags = ["--out", out, "--generations", generations, "--workers", workers]
        command = [*EVOLVE, "run", "config.json", *map(str, flags)]
        return psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)

    def populations():
        return len(list(run.glob("population_*")))

    before = {}
    for _ in range(kills):
        process, known = launch(run, -1, rng.choice(worker_counts)), populations()
        if rng.random() < 0.25:
            time.sleep(rng.uniform(0, 1.5))  # while it starts or reads its folder
        else:
            wait_for(lambda: populations() > max(1, known), "it did not go on")  # noqa: B023
            time.sleep(rng.uniform(0, 0.1))
        assert process.poll() is None, "it ended by itself"
        family = process.children(recursive=True)
        process.kill()
        process.wait()
        wait_for(lambda: all(map(is_gone, family)), "a process outlived the run")  # noqa: B023
        after = finished(run)
        assert before.items() <= after.items(), "a result was lost or repeated"
        before = after
    generations = populations() + 1
    for out, workers in [(run, 2), (folder / "whole", 1)]:
        assert launch(out, generations, workers).wait() == 0
    assert before.items() <= finished(run).items(), "a result was lost or repeated"
    assert outcome(run) == outcome(folder / "whole"), "the results differ"
    return evolve.load(run).results.status.value_counts().to_dict()


def watch_long_run(folder, individuals, parts=5):
    """For each part of the run: time per individual, and the most memory and handles in use."""
    (folder / "leaky.py").write_text(LEAKY)
    config = {f"x{index}": evolve.Range(-1, 2) for index in range(8)}
    config["evolve"] = {"function": "leaky.py:train", "direction": "minimize", "workers": 2}
    (folder / "config.json").write_text(json.dumps(config))
    command = [*EVOLVE, "run", "config.json", "--out", "run", "--evaluations", str(individuals)]
    process, samples = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL), []
    while process.poll() is None:
        with suppress(psutil.Error, FileNotFoundError):
            state = json.loads((folder / "run/state.json").read_text())
            family = process.children(recursive=True)
            sizes = [process.memory_info().rss, sum(each.memory_info().rss for each in family)]
            files = [process.num_fds(), sum(each.num_fds() for each in family)]
            if state["live"]:
                samples.append([state["live"]["share"], *np.divide(sizes, 1e6), *files])
        time.sleep(0.1)
    assert process.returncode == 0
    results = evolve.load(folder / "run").records.values()
    assert [result.status for result in results] == ["ok"] * individuals
    ends = np.array_split(sorted(result.finished for result in results), parts)
    table = np.array(samples)
    part_of = np.minimum(table[:, 0] * parts, parts - 1).astype(int)
    return [
        [1000 * np.ptp(times) / len(times), *table[part_of == part, 1:].max(axis=0)]
        for part, times in enumerate(ends)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--individuals", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    shares = {"function": 0.4, "command": 0.4, "model": 0.2}
    for kind, share in shares.items() if arguments.kills else []:
        with tempfile.TemporaryDirectory() as folder:
            kills = round(arguments.kills * share)
            counts = survive_kills(Path(folder), kind, kills, arguments.seed)
            print(f"{kind}: {kills} kills, nothing lost or repeated, same results: {counts}")
    if arguments.individuals:
        print("| Fifth | ms each | Coordinator, MB | Workers, MB | Its files | Their files |")
        with tempfile.TemporaryDirectory() as folder:
            for part, row in enumerate(watch_long_run(Path(folder), arguments.individuals), 1):
                print(f"| {part} | {row[0]:.1f} |", *(f"{value:.0f} |" for value in row[1:]))


if __name__ == "__main__":
    main()
