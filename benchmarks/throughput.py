"""Training steps per second on one core or GPU: evolve's stack against a DataLoader-and-Adam loop.

    python benchmarks/throughput.py [--device cuda]

Both train the same regression network by Gaussian likelihood on the same 1,000 rows. Rounds
alternate between the two, and each figure is the median over the rounds.
"""

import argparse
import statistics
import time

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from evolve_models import trainer
from evolve_models.mlp.config import parse_config
from evolve_models.mlp.stack import Mlp, MlpStack
from evolve_models.recipe import Optimizer, Schedule

ROWS, FEATURES = 1000, 8
SHAPES = [(32, 32), (64, 32), (128, 64), (256, 64), (512, 64)]
# (members, teams): sixteen with optimizer settings of their own, and the five folds of one.
STACKS = [(16, 16), (5, 1)]


def usual_loop(x, y, width, depth, batch_size, steps):
    layers = []
    for inputs in [FEATURES] + [width] * (depth - 1):
        layers += [nn.Linear(inputs, width), nn.ReLU()]
    network = nn.Sequential(*layers, nn.Linear(width, 2)).to(x.device)
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-3)
    loader = DataLoader(
        TensorDataset(x.cpu(), y[:, 0].cpu()), batch_size, shuffle=True, drop_last=True
    )
    started, done = time.perf_counter(), 0
    while done < steps:
        for batch in loader:
            inputs, targets = (part.to(x.device) for part in batch)
            mean, raw = network(inputs).unbind(1)
            std = nn.functional.softplus(raw) + 1e-3
            loss = (std.log() + ((targets - mean) / std) ** 2 / 2).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            done += 1
    assert loss.isfinite()  # which waits for a GPU
    return done / (time.perf_counter() - started)


def train_stack(x, y, width, depth, batch_size, steps, seeds, teams):
    config = parse_config({"layers": [{"units": width}] * depth})
    mlp = Mlp(config, FEATURES, None, len(seeds), x.device)
    mlp.network.initialize(seeds)
    crew = [trainer.Member(np.arange(ROWS), seed) for seed in seeds]
    groups = [
        trainer.Team(crew[i::teams], Optimizer(1e-3 * (1 + seeds[i] / 16)), Schedule(), steps)
        for i in range(teams)
    ]
    stack = MlpStack(mlp, x, y, batch_size, seeds)
    trainer.train(stack, groups, batch_size, steps, lambda step, due: [0.0] * len(due))
    assert stack.parameters.isfinite().all()
    return stack.parameters


def stacked(task, members, teams):
    """The time includes building the stack and drawing its weights."""
    started = time.perf_counter()
    train_stack(*task, range(members), teams)
    return members * task[-1] / (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--depth", type=int, default=2, help="hidden layers")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    threadpool_limits(1)
    torch.manual_seed(0)
    x = torch.randn(ROWS, FEATURES)
    y = (x[:, :1] * x[:, 1:2]).tanh() + 0.3 * torch.randn(ROWS, 1)
    x, y = x.to(arguments.device), y.to(arguments.device)
    print("| width | batch | usual loop, steps/s | 16 members | 5 members |\n|---|---|---|---|---|")
    for width, batch_size in SHAPES:
        task = (x, y, width, arguments.depth, batch_size, 1000 if width < 256 else 200)
        rounds = [
            [usual_loop(*task), *(stacked(task, *stack) for stack in STACKS)]
            for _ in range(arguments.rounds)
        ]
        usual, *ours = map(statistics.median, zip(*rounds, strict=True))
        cells = " | ".join(f"{rate:,.0f} ({rate / usual:.1f}x)" for rate in ours)
        print(f"| {width} | {batch_size} | {usual:,.0f} | {cells} |", flush=True)
    task = (x, y, 64, arguments.depth, 32, 1000)
    gap = (train_stack(*task, range(16), 16)[7] - train_stack(*task, [7], 1)[0]).abs().max()
    print(f"\nLargest gap between a stacked member's weights and its own alone: {gap:.1e}")


if __name__ == "__main__":
    main()
