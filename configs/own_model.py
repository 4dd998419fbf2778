"""A PyTorch model of your own that gets an ensemble. Run it with `evolve run own_model`."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Normal

import evolve


def load_data() -> tuple[Tensor, Tensor]:
    # A generator of its own: every individual must be judged on the same rows.
    generator = torch.Generator().manual_seed(0)
    x = torch.rand(600, generator=generator) * 6 - 3
    return x, torch.sin(2 * x) + (0.1 + 0.1 * x.abs()) * torch.randn(600, generator=generator)


def build(config: dict[str, Any]) -> nn.Module:
    layers: list[nn.Module] = []
    width = 1
    for units in config["layers"]:
        layers += [nn.Linear(width, units), getattr(nn, config["activation"])()]
        width = units
    return nn.Sequential(*layers, nn.Linear(width, 2))


def distribution(network: nn.Module, x: Tensor) -> Normal:
    mean, raw = network(x[:, None]).unbind(1)
    return Normal(mean, nn.functional.softplus(raw) + 1e-3)


def train(config: dict[str, Any], trial: evolve.Trial) -> float:
    torch.manual_seed(trial.seed)
    x, y = (tensor.to(trial.device) for tensor in load_data())
    network = build(config).to(trial.device)
    optimizer = torch.optim.AdamW(network.parameters(), lr=config["learning_rate"])
    for step in range(1, config["steps"] + 1):
        optimizer.zero_grad()
        (-distribution(network, x[:400]).log_prob(y[:400]).mean()).backward()
        optimizer.step()
        if step % 10 == 0 or step == config["steps"]:
            with torch.no_grad():
                held_out = distribution(network, x[400:])
            score = float(-held_out.log_prob(y[400:]).mean())
            trial.report(step, score)
            if trial.should_stop():
                break

    torch.save(network.state_dict(), trial.weights / "network.pt")
    trial.save_predictions(y[400:], mean=held_out.mean, std=held_out.stddev)
    return score


def predict(config: dict[str, Any], weights: Path, data: Any) -> dict[str, Tensor]:
    """`data` is what `run.predict` was given; a CSV file arrives as a DataFrame."""
    network = build(config)
    network.load_state_dict(torch.load(weights / "network.pt", map_location="cpu"))
    with torch.no_grad():
        predicted = distribution(network, torch.tensor(list(data["x"]), dtype=torch.float32))
    return {"mean": predicted.mean, "std": predicted.stddev}
