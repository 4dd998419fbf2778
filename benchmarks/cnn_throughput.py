"""Member-steps per second for 16 convolutional networks: evolve against the textbook recipe.

    python benchmarks/cnn_throughput.py [--device cuda]

The recipe is eager float32 grouped convolutions, with AdamW written in broadcast operations. Both
train the same network on the same images, on one core or one GPU, in alternating rounds.
"""

import argparse
import itertools
import statistics
import time

import numpy as np
import torch
from torch.nn import functional

from evolve_models import devices, trainer
from evolve_models.cnn.config import parse_config
from evolve_models.cnn.network import Cnn
from evolve_models.cnn.stack import CnnStack, Members
from evolve_models.recipe import Optimizer, Schedule

MEMBERS, BATCH, IMAGES, CLASSES = 16, 64, 4096, 10
CHANNELS, HIDDEN = [3, 16, 32, 64, 128], 128
FACTS = {"centre": [127.0] * 3, "scale": [64.0] * 3}


def textbook(images, y):
    """A function that takes so many steps."""
    device, data = y.device, ((images - 127.0) / 64).permute(0, 3, 1, 2).contiguous()
    shapes = [(out, ins, 3, 3) for ins, out in itertools.pairwise(CHANNELS)]
    shapes += [(HIDDEN, CHANNELS[-1]), (CLASSES, HIDDEN)]
    weights = [
        torch.randn(MEMBERS, *s, device=device) * (2 / np.prod(s[1:])) ** 0.5 for s in shapes
    ]
    biases = [torch.zeros(MEMBERS, shape[0], device=device) for shape in shapes]
    parameters = [each.requires_grad_() for each in weights + biases]
    moments = [(torch.zeros_like(each), torch.zeros_like(each)) for each in parameters]
    genes = torch.tensor([[1e-3], [0.01], [0.9], [0.99], [1e-8]], device=device).repeat(1, MEMBERS)

    def train(steps):
        for step in range(1, steps + 1):
            rows = torch.randint(IMAGES, (BATCH, MEMBERS), device=device)
            x = data[rows].flatten(1, 2)
            for layer in range(4):
                w, b = weights[layer].flatten(0, 1), biases[layer].flatten()
                x = functional.conv2d(x, w, b, padding=1, groups=MEMBERS).relu()
                x = functional.avg_pool2d(x, 2) if layer == 1 else x
            x = x.mean((2, 3)).unflatten(1, (MEMBERS, -1)).transpose(0, 1)
            x = (x @ weights[4].mT + biases[4][:, None]).relu() @ weights[5].mT + biases[5][:, None]
            loss = functional.cross_entropy(x.flatten(0, 1), y[rows.T].flatten()) * MEMBERS
            gradients = torch.autograd.grad(loss, parameters)
            with torch.no_grad():
                for p, g, (m, v) in zip(parameters, gradients, moments, strict=True):
                    rate, decay, b1, b2, epsilon = genes.view(5, MEMBERS, *[1] * (p.dim() - 1))
                    m.copy_(b1 * m + (1 - b1) * g)
                    v.copy_(b2 * v + (1 - b2) * g * g)
                    change = m / (1 - b1**step) / ((v / (1 - b2**step)).sqrt() + epsilon)
                    p -= rate * (change + decay * p)
        assert loss.isfinite()

    return train


def stacked(images, y, mixed=True, together=None):
    config = parse_config({"pooling": "mean", "normalization": "none"})
    cnn = Cnn(config.architecture, CHANNELS[0], CLASSES)
    parameters = torch.zeros(MEMBERS, cnn.parameter_count, device=y.device)
    members = Members(cnn, parameters, FACTS, mixed)
    if together is not None:
        size = MEMBERS if together else 1
        members.groups = [slice(start, start + size) for start in range(0, MEMBERS, size)]
    stack = CnnStack(members, images, y, BATCH)
    stack.reset([config] * MEMBERS, range(MEMBERS))

    def train(steps):
        teams = [
            trainer.Team([trainer.Member(np.arange(IMAGES), i)], Optimizer(1e-3), Schedule(), steps)
            for i in range(MEMBERS)
        ]
        trainer.train(stack, teams, BATCH, steps, lambda step, due: [0.0] * len(due))
        assert parameters.isfinite().all()

    return train


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    device, on_gpu = arguments.device, arguments.device.type == "cuda"
    torch.set_num_threads(1)
    torch.backends.cudnn.benchmark = True
    devices.keep_freed_memory()  # as in a worker; the recipe gains from it too
    images = torch.randint(256, (IMAGES, 32, 32, 3), dtype=torch.uint8, device=device)
    y, steps = torch.randint(CLASSES, (IMAGES,), device=device), 200 if on_gpu else 2
    trainers = {"textbook": textbook(images, y), "evolve": stacked(images, y)}
    other_form = "one by one" if on_gpu else "as grouped convolutions"
    trainers[f"evolve, {other_form}"] = stacked(images, y, together=not on_gpu)
    if devices.has_bfloat16(device):
        trainers["evolve, float32"] = stacked(images, y, mixed=False)
    rates = {name: [] for name in trainers}
    for _ in range(arguments.rounds + 1):
        for name, train in trainers.items():
            started = time.perf_counter()
            train(steps)  # its last line waits for the GPU
            rates[name].append(MEMBERS * steps / (time.perf_counter() - started))
    medians = {name: statistics.median(found[1:]) for name, found in rates.items()}
    for name, rate in medians.items():
        print(f"| {name} | {rate:,.1f} | {rate / medians['textbook']:.2f}x |")


if __name__ == "__main__":
    main()
