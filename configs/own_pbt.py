"""Population-based training of your own PyTorch loop. Run it with `evolve run own_pbt`."""

from typing import Any

import torch
from torch import nn
from torch.nn.functional import mse_loss

import evolve

from .own_model import load_data


def train(config: dict[str, Any], trial: evolve.Trial) -> float:
    """One interval of training."""
    x, y = (tensor[:, None].to(trial.device) for tensor in load_data())
    width = config["width"]
    network = nn.Sequential(nn.Linear(1, width), nn.Tanh(), nn.Linear(width, 1)).to(trial.device)
    optimizer = torch.optim.AdamW(network.parameters())
    if trial.parent:
        saved = torch.load(trial.parent / "checkpoint.pt", map_location=trial.device)
        network.load_state_dict(saved["network"])
        optimizer.load_state_dict(saved["optimizer"])
    # Set the genes after loading: the optimizer's state brings the parent's with it.
    for group in optimizer.param_groups:
        group.update(lr=config["learning_rate"], weight_decay=config["weight_decay"])

    for step in range(1, config["steps"] + 1):
        rows = torch.randint(400, (32,))
        optimizer.zero_grad()
        mse_loss(network(x[rows]), y[rows]).backward()
        optimizer.step()
        if step % 10 == 0 or step == config["steps"]:
            score = mse_loss(network(x[400:]), y[400:]).item()
            trial.report(trial.steps_done + step, score)

    checkpoint = {"network": network.state_dict(), "optimizer": optimizer.state_dict()}
    torch.save(checkpoint, trial.weights / "checkpoint.pt")
    return score  # that of the saved weights, not of the best step
