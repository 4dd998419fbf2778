"""Time and peak memory of each interface, on small and large inputs, beside a peer or a floor.

    python benchmarks/interfaces/measure.py FOLDER --peer-python .venv-peer/bin/python [--only WORD]

FOLDER gets the generated tables, about 600 MB, and the runs. Cases that read a run need the case
that makes it. Memory is the highest sum over a command's processes, with shared pages counted once.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

TABLES = {"small": (1000, 8), "long": (1_000_000, 20), "wide": (10_000, 500)}
# Genes, evaluations and population.
SEARCHES = {"small": (8, 200, 8), "genes": (200, 300, 8), "population": (8, 3000, 1000)}
GRIDS = {"small": (2, 10), "large": (3, 15)}
PROGRAMS = Path(__file__).with_name("programs.py").resolve()


def write_inputs(folder):
    rng = np.random.default_rng(0)
    for name, shape in TABLES.items():
        if not (folder / f"{name}.parquet").exists():
            table = pd.DataFrame(rng.normal(size=shape)).add_prefix("x")
            noise = rng.normal(size=len(table)) * (0.1 + 0.2 * (table.x3 > 0))
            table = table.assign(y=np.sin(table.x0 * table.x1) + table.x2.abs() + noise).round(5)
            table.to_csv(folder / f"{name}.csv", index=False)
            table.to_parquet(folder / f"{name}.parquet")
    function = {"direction": "minimize", "function": f"{PROGRAMS}:bowl"}
    for name, (genes, evaluations, population) in SEARCHES.items():
        settings = function | {"evaluations": evaluations, "population": population}
        config = {f"x{index}": {"evolve_range": [-1, 2]} for index in range(genes)}
        (folder / f"{name}.json").write_text(json.dumps({"evolve": settings, **config}))
    for name, (genes, values) in GRIDS.items():
        config = {f"x{index}": {"evolve_choice": list(range(values))} for index in range(genes)}
        (folder / f"grid_{name}.json").write_text(json.dumps({"evolve": function, **config}))


def cases():
    """The interface, the input, evolve's command, the other's name, and its command."""
    for name, (genes, count, population) in SEARCHES.items():
        size = f"{count:,} evaluations, {genes} genes, population {population:,}"
        sizes = f"{genes} {count}"
        peer = "Optuna", f"peer optuna_search {sizes} scratch"
        yield "search", size, f"program search {sizes} {population} scratch", *peer
        yield "run", size, f"evolve run {name}.json --out run_{name}", None, None
        command = f"evolve run {name}.json --out scratch -- echo {{x0}}"
        yield "command", size, command, "bare calls", f"program bare_commands {count} echo 1"
        floor = "reading the records", f"program read_records run_{name}"
        yield "status", size, f"evolve status run_{name}", *floor
        yield "report", size, f"evolve report run_{name}", *floor
        yield "resume", size, f"evolve resume run_{name} --evaluations {count + 1}", *floor
    for name, (genes, values) in GRIDS.items():
        command = f"evolve paramsearch grid_{name}.json --out scratch"
        peer = "Optuna", f"peer optuna_grid {genes} {values} scratch"
        yield "paramsearch", f"{values**genes:,} configs", command, *peer
    for name, (rows, columns) in TABLES.items():
        size, table = f"{rows:,} rows, {columns} columns", f"{name}.csv"
        peer = "RandomizedSearchCV", f"program search_cv random {name}.parquet"
        yield "SearchCV", size, f"program search_cv evolve {name}.parquet", *peer
        command = f"evolve fit {table} --target y --evaluations 4 --out fit_{name}"
        yield "fit", size, command, "one boosted model", f"program plain_fit {table} {name}.joblib"
        floor = "one boosted model", f"program plain_predict {table} {name}.joblib scratch"
        yield "predict", size, f"evolve predict fit_{name} {table} --out scratch", *floor
        yield "resume", size, f"evolve resume fit_{name}", None, None
        yield "report", size, f"evolve report fit_{name}", None, None


def tree_bytes(root):
    total = 0
    with suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def measure(command, launchers, folder):
    """Seconds and megabytes."""
    launcher, *words = shlex.split(command)
    outs = [words[index + 1] for index, word in enumerate(words) if word == "--out"]
    for path in (folder / name for name in ["scratch", *outs]):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    with (folder / "last.log").open("w") as log:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen([*launchers[launcher], *words], cwd=folder, stdout=log, stderr=log)
        while process.poll() is None:
            peak = max(peak, tree_bytes(process))
            # Measuring takes processor time, so a long command is measured less often.
            with suppress(psutil.TimeoutExpired):
                process.wait(min(0.25, 0.02 + (time.perf_counter() - started) / 20))
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - started, peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer-python", type=Path, help="leave out to skip Optuna")
    parser.add_argument("--only", nargs="+", default=[""], help="words from the first two columns")
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    write_inputs(arguments.folder)
    launchers = {"evolve": [sys.executable, "-m", "evolve"], "program": [sys.executable, PROGRAMS]}
    if arguments.peer_python:
        launchers["peer"] = [arguments.peer_python.absolute(), PROGRAMS]
    print(
        "| Interface | Input | Seconds | MB | Beside | Its seconds | Its MB |",
        "|---" * 7 + "|",
        sep="\n",
    )
    for interface, size, command, other, its_command in cases():
        if any(word in f"{interface} {size}" for word in arguments.only):
            cells = [interface, size]
            cells += map(format, measure(command, launchers, arguments.folder), [".2f", ",.0f"])
            if other and its_command.split()[0] in launchers:
                figures = measure(its_command, launchers, arguments.folder)
                cells += [other, *map(format, figures, [".2f", ",.0f"])]
            print("|", " | ".join([*cells, "", "", ""][:7]), "|", flush=True)


if __name__ == "__main__":
    main()
