"""DeepHyper's search and ensemble on one regression task. It runs in DeepHyper's environment.

    python deephyper_peer.py TASK.npz SECONDS WORKERS OUT.npz

The space, the split and the settings of the search and the selector are those of DeepHyper's
tutorial on architecture search for uncertainty, with its median stopper on. Three changes help it:
inputs are standardized, validation runs once per epoch, and trainings that meet the deadline still
enter the ensemble.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from ConfigSpace import GreaterThanCondition
from deephyper.ensemble.aggregator import MixedNormalAggregator
from deephyper.ensemble.loss import NormalNegLogLikelihood
from deephyper.ensemble.selector import GreedySelector
from deephyper.evaluator import Evaluator
from deephyper.hpo import CBO, HpProblem
from deephyper.stopper import MedianStopper
from sklearn.model_selection import train_test_split
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

EPOCHS, PATIENCE, DEPTHS, UNITS = 1000, 200, (3, 8), (16, 512)
ACTIVATIONS = ["ReLU", "Sigmoid", "Tanh", "SiLU", "Mish", "GELU"]


def space():
    problem = HpProblem()
    ranges = {
        "depth": (DEPTHS, 5),
        "mean_units": (UNITS, 512),
        "std_units": (UNITS, 512),
        "std_floor": ((1e-8, 1e-2, "log-uniform"), 1e-3),
        "std_gain": ((0.01, 1.0), 0.05),
        "rate": ((1e-5, 1e-1, "log-uniform"), 2e-3),
        "batch": ((8, 256, "log-uniform"), 32),
        "factor": ((0.01, 0.99), 0.1),
        "patience": ((10, 100), 20),
    }
    per_layer = {"units": (UNITS, 512), "act": (ACTIVATIONS, "ReLU"), "drop": ((0.0, 0.25), 0.0)}
    ranges |= {f"{name}{i}": spec for i in range(DEPTHS[1]) for name, spec in per_layer.items()}
    added = {
        name: problem.add_hyperparameter(values, name, default_value=default)
        for name, (values, default) in ranges.items()
    }
    problem.add_conditions(
        [
            GreaterThanCondition(added[f"{name}{i}"], added["depth"], i)
            for i in range(*DEPTHS)
            for name in per_layer
        ]
    )
    return problem


class Network(nn.Module):
    def __init__(self, p, width, y):
        super().__init__()
        self.p, self.centre, self.scale, self.trunk = p, y.mean(), y.std(), nn.Sequential()
        for i in range(p["depth"]):
            linear, width = nn.Linear(width, p[f"units{i}"]), p[f"units{i}"]
            self.trunk.extend([linear, getattr(nn, p[f"act{i}"])(), nn.Dropout(p[f"drop{i}"])])
        self.mean, self.std = (
            nn.Sequential(nn.Linear(width, units), nn.ReLU(), nn.Linear(units, 1), nn.Flatten(0))
            for units in (p["mean_units"], p["std_units"])
        )

    def forward(self, x):
        hidden = self.trunk(x)
        excess = nn.functional.softplus(self.std(hidden * self.p["std_gain"])) * self.scale
        return torch.distributions.Normal(
            self.mean(hidden) + self.centre, excess + self.p["std_floor"], validate_args=False
        )


def train(job, arrays, folder, deadline):
    torch.set_num_threads(1)
    x, valid_x, y, valid_y, test_x = (torch.tensor(a, dtype=torch.float32) for a in arrays)
    p = job.parameters
    network = Network(p, x.shape[1], y)
    optimizer = torch.optim.Adam(network.parameters(), p["rate"])
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(
        optimizer, "min", p["factor"], p["patience"]
    )
    loader = DataLoader(TensorDataset(x, y), p["batch"], shuffle=True)
    best_loss, best_epoch, best_state = np.inf, 0, None
    for epoch in range(1, EPOCHS + 1):
        network.train()
        for inputs, targets in loader:
            optimizer.zero_grad()
            (-network(inputs).log_prob(targets).mean()).backward()
            optimizer.step()
        with torch.no_grad():
            loss = -network.eval()(valid_x).log_prob(valid_y).mean().item()
        if not np.isfinite(loss):
            break
        if loss < best_loss:
            best_loss, best_epoch = loss, epoch
            best_state = {name: value.clone() for name, value in network.state_dict().items()}
        plateau.step(loss)
        job.record(budget=epoch, objective=-loss)
        if job.stopped() or epoch - best_epoch > PATIENCE or time.time() > deadline:
            break
    if best_state is None:
        return "F_diverged"
    network.load_state_dict(best_state)
    with torch.no_grad():
        predicted = network(torch.cat([valid_x, test_x]))
    np.savez(Path(folder) / f"{job.id}.npz", loc=predicted.loc, scale=predicted.scale)
    return -best_loss


def main(task_file, seconds, workers, out):
    task = np.load(task_file)
    x, valid_x, y, valid_y = train_test_split(task["x"], task["y"], test_size=0.33, random_state=42)
    x, valid_x, test_x = ((a - x.mean(0)) / x.std(0) for a in (x, valid_x, task["test_x"]))
    problem = space()
    with tempfile.TemporaryDirectory() as folder:
        shared = {
            "arrays": (x, valid_x, y, valid_y, test_x),
            "folder": folder,
            "deadline": time.time() + seconds,
        }
        evaluator = Evaluator.create(
            train, "process", {"num_workers": workers, "run_function_kwargs": shared}
        )
        CBO(
            problem,
            random_state=42,
            log_dir=folder,
            stopper=MedianStopper(min_steps=50, max_steps=EPOCHS, interval_steps=50),
            initial_points=[problem.default_configuration],
            multi_point_strategy="qUCBd",
        ).search(evaluator, timeout=seconds)
        models = [dict(np.load(path)) for path in sorted(Path(folder).glob("*.npz"))]

    def on(rows):
        return [{name: model[name][rows].astype(float) for name in model} for model in models]

    aggregator, cut = MixedNormalAggregator(), len(valid_y)
    selector = GreedySelector(
        NormalNegLogLikelihood(),
        aggregator,
        k=50,
        k_init=3,
        max_it=50,
        bagging=True,
        random_state=0,
    )
    chosen, weights = selector.select(valid_y, on(slice(cut)))
    tested = on(slice(cut, None))
    mixture = aggregator.aggregate([tested[index] for index in chosen], weights)
    np.savez(out, mean=mixture["loc"], std=mixture["scale"], evaluations=len(models))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
