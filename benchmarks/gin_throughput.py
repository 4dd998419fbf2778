"""Epochs per second on graphs: evolve against PyTorch Geometric's usual loader loop.

    python benchmarks/gin_throughput.py FOLDER [--device cuda]

FOLDER holds MUTAG.zip and PROTEINS.zip. Both sides train one network of the same shape on the same
graphs and features, in batches of 32, on one core or one GPU, in alternating rounds.
"""

import argparse
import math
import statistics
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch_geometric.data import Data, InMemoryDataset
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GINConv, MessagePassing, aggr, global_add_pool
from torch_geometric.utils import scatter

from evolve_models import devices, trainer
from evolve_models.gin import dataset
from evolve_models.gin.batch import Batch
from evolve_models.gin.config import EFFORT, Architecture
from evolve_models.gin.graphs import Graphs
from evolve_models.gin.network import Gin
from evolve_models.gin.stack import GinStack, Member, mean_log_degree
from evolve_models.recipe import Optimizer, Schedule

BATCH, LAYERS = 32, 3


class Laf(aggr.Aggregation):
    """One unit. PyTorch Geometric has none of its own."""

    def __init__(self):
        super().__init__()
        self.unit = nn.Parameter(torch.rand(3, 4, 1))

    def forward(self, x, index, ptr=None, dim_size=None, dim=0):
        s, (inner, outer, weights) = x.sigmoid().clamp(1e-6, 1 - 1e-6), self.unit.abs()
        powers = torch.stack([s, 1 - s, s, 1 - s], 1) ** inner
        terms = weights * (scatter(powers, index, 0, dim_size) + 1e-6) ** outer
        return terms[:, :2].sum(1) / (terms[:, 2:].sum(1) + 1e-6)


class Conv(MessagePassing):
    def __init__(self, aggregation, after):
        super().__init__(aggregation)
        self.after = after

    def forward(self, x, edge_index):
        return self.after(torch.cat([x, self.propagate(edge_index, x=x)], 1))


class Usual(nn.Module):
    def __init__(self, kind, features, units, classes, degrees):
        super().__init__()
        self.layers = nn.ModuleList()
        for inputs in [features] + [units] * (LAYERS - 1):
            first = nn.Linear(inputs * {"sum": 1, "pna": 13, "laf": 2}[kind], units, bias=False)
            after = nn.Sequential(first, nn.BatchNorm1d(units), nn.ReLU())
            after.extend([nn.Linear(units, units, bias=False), nn.BatchNorm1d(units), nn.ReLU()])
            scalers = ["identity", "amplification", "attenuation"]
            pna = aggr.DegreeScalerAggregation(["sum", "max", "mean", "var"], scalers, degrees)
            self.layers.append(
                GINConv(after) if kind == "sum" else Conv(pna if kind == "pna" else Laf(), after)
            )
        pooled = features + LAYERS * units
        self.head = nn.Sequential(
            nn.BatchNorm1d(pooled), nn.Linear(pooled, units), nn.ReLU(), nn.Linear(units, classes)
        )

    def forward(self, batch):
        states = [batch.x]
        for layer in self.layers:
            states.append(layer(states[-1], batch.edge_index))
        return self.head(torch.cat([global_add_pool(x, batch.batch) for x in states], 1).asinh())


def loader_loop(data, kind, units, device):
    """A function that trains for so many epochs. The data set is of the kind that TUDataset is."""
    graphs, items = Graphs.of(data.training), []
    for graph, y in zip(graphs.one_by_one(), data.training["y"], strict=True):
        batch = Batch(graph, data.facts["kinds"], torch.device("cpu"))
        x, edges = batch.x, torch.stack([batch.neighbours, batch.owners])
        items.append(Data(x, edges, y=torch.tensor([y])))
    stored = InMemoryDataset()
    stored.data, stored.slices = stored.collate(items)
    degrees = torch.tensor(np.bincount(graphs.nodes["degrees"]))
    network = Usual(kind, x.shape[1], units, len(data.facts["classes"]), degrees).to(device)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-3)
    loader = DataLoader(stored, BATCH, shuffle=True)

    def train(epochs):
        for batch in (batch.to(device) for _ in range(epochs) for batch in loader):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(network(batch), batch.y)
            loss.backward()
            optimizer.step()
        assert loss.isfinite()

    return train


def ours(data, kind, units, device):
    graphs, facts = Graphs.of(data.training), data.facts
    features = facts["kinds"] + len(facts["centre"])
    gin = Gin(Architecture(kind, 1, LAYERS, units, units), features, len(facts["classes"]))
    members = [Member(0, mean_log_degree(graphs), 0.0)]
    stack = GinStack(gin, members, graphs, data.training["y"], facts["kinds"], device)

    def train(epochs):
        steps, rows = epochs * math.ceil(len(graphs) / BATCH), np.arange(len(graphs))
        team = trainer.Team([trainer.Member(rows, 0)], Optimizer(1e-3), Schedule(), steps)
        trainer.train(stack, [team], BATCH, steps, lambda step, due: [0.0] * len(due))
        assert stack.parameters.isfinite().all()

    return train


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", default=["MUTAG", "PROTEINS"])
    parser.add_argument("--units", type=int, default=32)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    devices.keep_freed_memory()  # as in a worker; the loader loop gains from it too
    # On a CPU, the process's own time is blind to whatever else the machine does.
    clock = time.process_time if arguments.device.type == "cpu" else time.perf_counter
    print("| Graphs | Aggregation | Loader loop | evolve | Ratio |\n|---|---|---|---|---|")
    for name in arguments.sets:
        data = dataset.read({"train": f"{name}.zip"}, [arguments.folder], 0)
        epochs = math.ceil(1000 / len(data.training["y"]))
        for kind in EFFORT:
            sides = [f(data, kind, arguments.units, arguments.device) for f in (loader_loop, ours)]
            rates = [[], []]
            for _ in range(arguments.rounds + 1):
                for train, found in zip(sides, rates, strict=True):
                    started = clock()
                    train(epochs)  # its last line waits for the GPU
                    found.append(epochs / (clock() - started))
            usual, own = (statistics.median(found[1:]) for found in rates)
            print(f"| {name} | {kind} | {usual:.1f} | {own:.1f} | {own / usual:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
