"""Search problems whose true values are known. Peers import this too, so it needs no evolve.

All are minimized. Spaces are written with evolve's markers. No optimum lies in the middle of its
space, where evolve's baseline is. `TUNING` and the tables chose evolve's defaults; `HELD_OUT` has
one more problem of each kind, of another form, and played no part in that.
"""

import json
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np


@dataclass(frozen=True)
class Problem:
    """`true(config)` is infinite where training fails. `noisy(config, rng)` is what a tool sees.

    `best` is None where it is not known. `samples` random configs give the median.
    `seconds(config, rng)` is how long one training took, where that was recorded.
    """

    space: dict
    true: Callable
    noisy: Callable | None = None
    best: float | None = 0.0
    median: float | None = None
    samples: int = 5000
    seconds: Callable | None = None

    def observe(self, config, rng):
        return self.noisy(config, rng) if self.noisy else self.true(config)


def real(low=0.0, high=1.0, scale="linear"):
    return {"evolve_range": [low, high], "scale": scale}


def whole(low, high, scale="linear"):
    return {**real(low, high, scale), "discrete": True}


def choice(*options):
    return {"evolve_choice": list(options)}


def table(data, name):
    spec = json.loads((data / "hpo/spaces.json").read_text())[name]
    arrays = np.load(data / f"hpo/{name}.npz")
    repeats, seconds = arrays["metric"].astype(float), arrays["train_time"].astype(float)
    repeats *= -1 if spec["direction"] == "maximize" else 1
    means = repeats.mean(axis=-1)
    true = np.log(means) if spec["metric"] == "val_loss" else means
    space = {
        p["name"]: choice(*range(size)) if p["kind"] == "choice" else whole(0, size - 1)
        for p, size in zip(spec["parameters"], true.shape, strict=True)
    }

    def cell(config):
        return tuple(config[key] for key in space)

    return Problem(
        space,
        lambda config: true[cell(config)],
        lambda config, rng: rng.choice(repeats[cell(config)]),
        true.min(),
        np.median(true),
        seconds=lambda config, rng: rng.choice(seconds[cell(config)]),
    )


def _rotation(size, rng):
    return np.linalg.qr(rng.normal(size=(size, size)))[0]


def _hartmann(x):
    """Hartmann's six-dimensional function, less its minimum."""
    widths = [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14]]
    widths += [[3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]]
    centres = [[1312, 1696, 5569, 124, 8283, 5886], [2329, 4135, 8307, 3736, 1004, 9991]]
    centres += [[2348, 1451, 3522, 2883, 3047, 6650], [4047, 8828, 8732, 5743, 1091, 381]]
    distances = (np.array(widths) * (np.array(x) - np.array(centres) / 1e4) ** 2).sum(axis=1)
    return 3.32237 - np.exp(-distances) @ [1, 1.2, 3, 3.2]


def hartmann():
    return Problem({"x": [real()] * 6}, lambda config: _hartmann(config["x"]))


def rippled_valley():
    """Eight genes that act only in combination, with shallow local minima."""
    rng = np.random.default_rng(1)
    turn, centre = _rotation(8, rng) * np.geomspace(1, 6, 8), rng.uniform(0.1, 0.9, 8)

    def true(config):
        z = (config["x"] - centre) @ turn
        return np.sum(z**2 + 0.1 * (1 - np.cos(2 * np.pi * z)))

    return Problem({"x": [real()] * 8}, true)


def _noisy_grid(seed, sizes, shape, noise):
    """Like a table of accuracies: 5 repeats of each config, which differ more than good configs."""
    rng = np.random.default_rng(seed)
    units = np.stack(np.meshgrid(*(np.linspace(0, 1, n) for n in sizes), indexing="ij"), axis=-1)
    smooth = shape(units - rng.uniform(0.1, 0.9, len(sizes)), rng)[..., None]
    repeats = np.round(smooth + noise * (1 + smooth) * rng.normal(size=(*sizes, 5)), 2)
    true = repeats.mean(axis=-1)
    return Problem(
        {"x": [whole(0, size - 1) for size in sizes]},
        lambda config: true[tuple(config["x"])],
        lambda config, rng: rng.choice(repeats[tuple(config["x"])]),
        true.min(),
        np.median(true),
    )


def noisy_plateau():
    def shape(offsets, rng):
        return np.tanh(offsets**2 @ [8, 2, 1, 0.3, 0])

    return _noisy_grid(2, (10, 10, 10, 3, 10), shape, 0.15)


def noisy_ridge():
    def shape(offsets, rng):
        along = np.abs(offsets @ _rotation(6, rng))
        return np.log1p(along**1.5 @ [5, 2, 1, 0.5, 0.2, 0.1])

    return _noisy_grid(3, (8, 8, 6, 6, 4, 4), shape, 0.12)


def noisy_bowl():
    centre = np.random.default_rng(4).uniform(0.1, 0.9, 6)

    def true(config):
        return (config["x"] - centre) ** 2 @ [4, 2, 1, 1, 0.5, 0.2]

    return Problem({"x": [real()] * 6}, true, lambda c, rng: true(c) + 0.1 * rng.normal())


def _categorical(seed, sizes, groups):
    """A sum of random effects, one for each combination of the genes in a group."""
    rng = np.random.default_rng(seed)
    values = np.zeros(sizes)
    for group, strength in groups:
        shape = [size if axis in group else 1 for axis, size in enumerate(sizes)]
        values += strength * rng.normal(size=shape)
    space = {"x": [choice(*range(size)) for size in sizes]}
    return Problem(space, lambda c: values[tuple(c["x"])], None, values.min(), np.median(values))


def chained_choices():
    singles, pairs = [([i], 0.85**i) for i in range(8)], [([i, i + 1], 0.4) for i in range(7)]
    return _categorical(5, [4] * 8, singles + pairs)


def cell_choices():
    singles = [([i], strength) for i, strength in enumerate([1, 0.5, 0.8, 1.2, 0.4, 0.6, 0.3])]
    groups = [([0, 4], 0.5), ([1, 5], 0.5), ([0, 2, 5], 0.35), ([3, 6], 0.3), (range(7), 0.1)]
    return _categorical(6, [5, 5, 5, 5, 5, 6, 3], singles + groups)


def model_families():
    """The family with the best optimum is not the best on average."""
    rng = np.random.default_rng(7)
    families = [(1, 0.25, 0.5), (3, 0.1, 1.0), (5, 0.0, 1.2), (2, 0.4, 2.0)]
    centres = [rng.uniform(0.1, 0.9, size) for size, _, _ in families]

    def true(config):
        kind, x = config["model"]["kind"], config["model"]["x"]
        _, floor, slope = families[kind]
        return floor + slope * np.sum((x - centres[kind]) ** 2) + (config["shared"] - 0.75) ** 2

    options = [{"kind": i, "x": [real()] * size} for i, (size, _, _) in enumerate(families)]
    return Problem({"model": choice(*options), "shared": real()}, true)


def nested_optimizers():
    """The best learning rate depends on options two levels down."""
    schedule = choice({"name": "flat"}, {"name": "decay", "end": real(), "warm": real()})
    space = {
        "rate": real(1e-5, 1, "log"),
        "optimizer": choice(
            {"name": "adam", "beta": real(), "epsilon": real(1e-9, 1e-3, "log")},
            {"name": "lion", "beta": real()},
            {"name": "sgd", "momentum": real(), "schedule": schedule},
        ),
        "dropout": choice(0.0, real(0.05, 0.8)),
        "width": whole(16, 1024, "log"),
    }

    def true(config):
        optimizer, width = config["optimizer"], math.log2(config["width"])
        if optimizer["name"] == "sgd":
            plan = optimizer["schedule"]
            rate, loss = -0.5 - optimizer["momentum"], 0.5 * (optimizer["momentum"] - 0.85) ** 2
            flat = plan["name"] == "flat"
            loss += 0.2 if flat else 0.4 * (plan["end"] - 0.1) ** 2 + 0.2 * abs(plan["warm"] - 0.3)
        elif optimizer["name"] == "adam":
            rate, loss = -3.1, 0.08 + 0.3 * (optimizer["beta"] - 0.8) ** 2
            loss += 0.004 * (math.log10(optimizer["epsilon"]) + 7.5) ** 2
        else:
            rate, loss = -4.0, 0.14 + 0.5 * (optimizer["beta"] - 0.7) ** 2
        loss += 0.4 * math.log1p((math.log10(config["rate"]) - rate) ** 2)
        return loss + 0.01 * (width - 9) ** 2 + (config["dropout"] - 0.06 * (width - 4)) ** 2

    return Problem(space, true)


def hartmann_among_40():
    return Problem({"x": [real()] * 40}, lambda config: _hartmann(config["x"][3::7]))


def five_among_40():
    """Three numbers and two choices matter; the other 35 genes do next to nothing."""
    space = {"x": [real()] * 24, "n": [whole(0, 7)] * 8, "c": [choice(0, 1, 2)] * 8}

    def true(config):
        x, c = config["x"], config["c"]
        loss = 3 * (x[4] - 0.2 - 0.5 * x[17]) ** 2 + abs(x[17] - 0.85) ** 1.5
        loss += 0.02 * (config["n"][5] - 6) ** 2 + [0.3, 0.15, 0][c[2]] + [0.1, 0, 0.2][c[6]]
        return loss + 0.002 * np.sum((np.array(x[:4]) - 0.7) ** 2)

    return Problem(space, true)


def cliff():
    """Better towards an edge past which training diverges."""

    def true(config):
        x = np.array(config["x"])
        margin = 0.95 - x[0] - 0.5 * x[1]
        return math.inf if margin < 0 else margin + np.sum((x[1:] - [0.3, 0.8, 0.15, 0.7]) ** 2)

    return Problem({"x": [real()] * 5}, true)


def out_of_memory():
    """Large networks fail, and so does one option; the optimum is close to both."""
    space = {
        "width": whole(16, 2048, "log"),
        "depth": whole(1, 12),
        "batch": whole(8, 512, "log"),
        "rate": real(1e-5, 1, "log"),
        "decay": real(1e-6, 1, "log"),
        "norm": choice("none", "batch", "layer"),
    }

    def true(c):
        if c["width"] * c["depth"] * c["batch"] > 1e5 or (c["norm"] == "none" and c["rate"] > 1e-2):
            return math.inf
        width, batch, rate = math.log2(c["width"]), math.log2(c["batch"]), math.log10(c["rate"])
        loss = 0.02 * (width - 8.5) ** 2 + 0.01 * (c["depth"] - 8) ** 2 + 0.02 * (batch - 5) ** 2
        loss += 0.1 * (rate + 3.2 - 0.3 * batch) ** 2 + 0.01 * (math.log10(c["decay"]) + 1.5) ** 2
        return loss + {"none": 0.05, "batch": 0.1, "layer": 0}[c["norm"]]

    return Problem(space, true, best=None)


@cache
def _split(loader):
    from sklearn import datasets, model_selection, preprocessing

    x, y = getattr(datasets, loader)(return_X_y=True)
    x = preprocessing.scale(x)
    return model_selection.train_test_split(x, y, train_size=250, random_state=0)


def _fitted(loader, estimator, method):
    x, x_valid, y, y_valid = _split(loader)
    with warnings.catch_warnings(action="ignore"):
        return getattr(estimator.fit(x, y), method)(x_valid[:500]), y_valid[:500]


def svr_on_diabetes():
    from sklearn.svm import SVR

    def true(config):
        options = {name: value for name, value in config.items() if name != "kernel"}
        model = SVR(max_iter=5000, **options, **config["kernel"])
        predicted, y = _fitted("load_diabetes", model, "predict")
        return np.log(np.mean((predicted - y) ** 2))

    kernel = choice(
        {"kernel": "rbf"},
        {"kernel": "sigmoid", "coef0": real(-2, 2)},
        {"kernel": "poly", "degree": whole(2, 4), "coef0": real(0, 3)},
    )
    space = {"C": real(0.1, 1e4, "log"), "gamma": real(1e-4, 1, "log"), "epsilon": real(0, 80)}
    return Problem({**space, "kernel": kernel}, true, best=None, samples=200)


def pipeline_on_digits():
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.kernel_approximation import Nystroem
    from sklearn.metrics import log_loss
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    def true(c):
        model = make_pipeline(
            FunctionTransformer(lambda x: np.clip(x, -c["clip"], c["clip"])),
            PCA(c["components"], whiten=c["whiten"], random_state=0),
            Nystroem(c["kernel"], gamma=c["gamma"], n_components=c["landmarks"], random_state=0),
            LinearDiscriminantAnalysis(solver="lsqr", shrinkage=c["shrinkage"]),
        )
        proba, y = _fitted("load_digits", model, "predict_proba")
        return np.log(log_loss(y, proba))

    space = {
        "clip": real(0.2, 10, "log"),
        "components": whole(3, 50),
        "whiten": choice(False, True),
        "kernel": choice("rbf", "laplacian", "poly"),
        "gamma": real(1e-4, 1, "log"),
        "landmarks": whole(10, 100, "log"),
        "shrinkage": real(1e-4, 1, "log"),
    }
    return Problem(space, true, best=None, samples=200)


TUNING = [noisy_plateau, noisy_bowl, hartmann, chained_choices, model_families]
TUNING += [hartmann_among_40, cliff, svr_on_diabetes]
HELD_OUT = [noisy_ridge, rippled_valley, cell_choices, nested_optimizers]
HELD_OUT += [five_among_40, out_of_memory, pipeline_on_digits]


def suites(data):
    """Each suite's problems by name, as functions that make them."""
    names = json.loads((data / "hpo/spaces.json").read_text())
    return {
        "tables": {name: partial(table, data, name) for name in names},
        "tuning": {make.__name__: make for make in TUNING},
        "held_out": {make.__name__: make for make in HELD_OUT},
    }


def concrete(space, choose, key="x"):
    """The config in which `choose(key, marker)` gives each number, and each choice's position."""
    if isinstance(space, list):
        return [concrete(item, choose, f"{key}_{i}") for i, item in enumerate(space)]
    if not isinstance(space, dict):
        return space
    if "evolve_range" in space:
        return choose(key, space)
    if "evolve_choice" in space:
        position = choose(key, space)
        return concrete(space["evolve_choice"][position], choose, f"{key}_option{position}")
    return {name: concrete(item, choose, f"{key}_{name}") for name, item in space.items()}


def markers(space, key="x", condition=None):
    """Each marker's key as `concrete` names it, itself, and the (key, position) that it needs."""
    if isinstance(space, dict) and ("evolve_range" in space or "evolve_choice" in space):
        yield key, space, condition
        for position, option in enumerate(space.get("evolve_choice", [])):
            yield from markers(option, f"{key}_option{position}", (key, position))
    elif isinstance(space, dict | list):
        for name, item in space.items() if isinstance(space, dict) else enumerate(space):
            yield from markers(item, f"{key}_{name}", condition)
