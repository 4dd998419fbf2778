import dataclasses
import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from evolve_models import devices, trainer
from evolve_models.mlp.config import ACTIVATIONS, parse_config
from evolve_models.mlp.network import INPUT, Pass
from evolve_models.mlp.stack import Mlp, MlpStack
from evolve_models.recipe import LearningRate, Optimizer, Schedule

ROWS, BATCH, STEPS = 90, 16, 30
HIDDEN = [{"units": 12, "activation": "tanh"}, {"units": 7, "activation": "silu"}]
SHAPES = [
    *({"layers": [{"units": 9, "activation": name}] * 2} for name in ACTIVATIONS),
    {"layers": []},
    {"layers": HIDDEN, "heads": {"mean": HIDDEN[:1], "deviation": HIDDEN[1:]}},
    {"layers": HIDDEN, "heads": {"kind": "separate", "deviation": HIDDEN}},
    {
        "input_layer": {"start": "single", "gain": 3},
        "deviation": {"beta": 0, "floor": 0.1, "scale": 0.3},
    },
]


def table(classes, device="cpu"):
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(ROWS, 3, generator=generator)
    y = x[:, :1].sin() + 0.3 * torch.randn(ROWS, 1, generator=generator)
    return x.to(device), (x.argmax(1, keepdim=True) if classes else y).to(device)


def stack_of(config, classes, seeds, device="cpu"):
    mlp = Mlp(config, 3, classes, len(seeds), torch.device(device))
    mlp.network.initialize(seeds)
    return mlp, MlpStack(mlp, *table(classes, device), BATCH, seeds)


def team(seed, steps=STEPS, **optimizer):
    member = trainer.Member(np.arange(seed, ROWS), seed)
    return trainer.Team([member], Optimizer(**optimizer), Schedule(warmup=0.2), steps)


def train(stack, teams):
    return trainer.train(stack, teams, BATCH, 7, lambda step, due: [-step] * len(due))


def reference_loss(config, network, flat, x, y, classes):
    """The same network in ordinary torch, for autograd."""
    values, outputs = {INPUT: x}, []
    for index, (layer, (weights, biases)) in enumerate(
        zip(network.layers, network.views(flat), strict=True)
    ):
        values[index] = values[layer.source] @ weights[0] + biases[0]
        if layer.hidden:
            name = layer.hidden.activation
            values[index] = getattr(functional, name, torch.sin)(values[index])
        else:
            outputs.append(values[index])
    if classes:
        return functional.cross_entropy(outputs[0], y[:, 0])
    mean, raw = torch.cat(outputs, 1).unbind(1)
    link = (raw / 2).exp() if config.heads.kind == "separate" else functional.softplus(raw)
    std = config.deviation.floor + config.deviation.scale * link
    nll = -torch.distributions.Normal(mean, std).log_prob(y[:, 0])
    return (nll * std.detach() ** (2 * config.deviation.beta)).mean()


@pytest.mark.parametrize(
    ("shape", "classes"), [*((s, None) for s in SHAPES), ({"layers": HIDDEN}, 3)]
)
def test_a_stacked_member_matches_torch_training_it_alone(shape, classes, device):
    config = parse_config(shape)
    own = {"learning_rate": 0.02, "weight_decay": 0.3, "beta1": 0.8, "beta2": 0.95, "epsilon": 1e-4}
    mlp, stack = stack_of(config, classes, [0, 1, 2], device)
    alone = stack.parameters[1:2].cpu().clone().requires_grad_()
    teams = [team(0, 40), team(1, **own), team(2, 10, learning_rate=0.1)]
    train(stack, teams)

    optimizer = torch.optim.AdamW([alone], 0.02, (0.8, 0.95), 1e-4, 0.3)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 6, (STEPS - step) / (STEPS - 6))
    )
    x, y = table(classes)
    for rows in trainer.Batches(teams[1].members[0]).take(STEPS * BATCH).reshape(STEPS, BATCH):
        optimizer.zero_grad()
        reference_loss(config, mlp.network, alone, x[rows], y[rows], classes).backward()
        optimizer.step()
        schedule.step()
    torch.testing.assert_close(stack.parameters[1].cpu(), alone[0].detach(), atol=2e-5, rtol=1e-4)


def test_a_diverging_member_leaves_the_others_untouched_even_with_dropout(device):
    config = parse_config({"layers": [{"units": 16, "dropout": 0.3}] * 2})
    (_, together), (_, alone) = (stack_of(config, None, s, device) for s in ([0, 1], [1]))
    teams = [team(0, learning_rate=1e30), team(1)]
    outcomes = trainer.train(
        together,
        teams,
        BATCH,
        7,
        lambda step, due: (together.parameters[due].sum(1) * 0 - step).tolist(),
    )
    train(alone, teams[1:])
    assert [outcome.best_step for outcome in outcomes] == [0, STEPS]
    torch.testing.assert_close(together.parameters[1], alone.parameters[0])


def test_dropout_drops_its_share_anew_each_step_and_keeps_the_mean():
    mlp, _ = stack_of(parse_config({"layers": [{"units": 64, "dropout": 0.25}]}), 2, [0])
    (hidden_weights, hidden_biases), (weights, biases) = mlp.network.views(mlp.network.parameters)
    for tensor, value in [(hidden_weights, 0), (hidden_biases, 1), (weights, 1 / 64), (biases, 0)]:
        tensor.fill_(value)
    step, means = Pass(mlp.network, torch.zeros(1, BATCH, 3), seeds=[0]), []
    for _ in range(200):
        step.program()
        means.append(step.outputs[0][0, :, 0].clone())
    means = torch.stack(means)
    assert float(means.mean()) == pytest.approx(1, abs=0.02)
    assert float(means[:, 0].std()) == pytest.approx(math.sqrt(0.25 / 0.75 / 64), rel=0.2)


def test_the_weights_of_the_best_check_are_kept():
    _, stack = stack_of(parse_config({}), None, [0])
    seen = {}

    def validate(step, due):
        seen[step] = stack.parameters.clone()
        return [abs(step - 14)]

    (outcome,) = trainer.train(stack, [team(0)], BATCH, 7, validate)
    assert (outcome.best_step, list(seen)) == (14, [7, 14, 21, 28, 30])
    assert torch.equal(stack.parameters, seen[14])
    assert not torch.equal(seen[14], seen[30])


def test_the_plateau_schedule_matches_torch():
    ours = LearningRate(0.1, Schedule("plateau", warmup=0, factor=0.5, patience=2), 100)
    optimizer = torch.optim.SGD([torch.zeros(1)], 0.1)
    theirs = torch.optim.lr_scheduler.ReduceLROnPlateau(
        optimizer, factor=0.5, patience=2, threshold=0
    )
    best = math.inf
    for step, loss in enumerate([5, 4, 4, 6, 5, 5, 3, 3, 3, 3, 3, 3, 3]):
        ours.observe(loss < best)
        theirs.step(loss)
        best = min(best, loss)
        assert ours.at(step) == optimizer.param_groups[0]["lr"]
    assert ours.at(13) == 0.0125


def test_each_epoch_uses_each_row_once():
    batches = trainer.Batches(trainer.Member(np.arange(10, 20), 0))
    epochs = np.concatenate([batches.take(count) for count in (3, 14, 13)]).reshape(3, 10)
    assert (np.sort(epochs) == np.arange(10, 20)).all()
    assert len({tuple(epoch) for epoch in epochs}) == 3


def test_two_trainings_in_a_row_equal_one_long_one(device):
    config, schedule = parse_config({}), Schedule(steps=2 * STEPS, warmup=0.1)

    def trained(steps, start=None):
        # With all rows in each batch, their order does not matter.
        whole = trainer.Team(
            [trainer.Member(np.arange(BATCH), 0)], Optimizer(), schedule, steps, start
        )
        return train(stack_of(config, None, [0], device)[1], [whole])[0].last

    halves, whole = trained(STEPS, trained(STEPS)), trained(2 * STEPS)
    assert halves.steps == whole.steps == 2 * STEPS
    torch.testing.assert_close(halves.values, whole.values, atol=1e-4, rtol=1e-3)


def test_an_heirs_own_learning_rate_wins_over_the_checkpoints():
    config = parse_config({})
    (parent,) = train(stack_of(config, None, [0])[1], [team(0, learning_rate=0.05)])
    heir = dataclasses.replace(team(1, learning_rate=1e-9), start=parent.last)
    (outcome,) = train(stack_of(config, None, [1])[1], [heir])
    torch.testing.assert_close(outcome.last.values[0], parent.last.values[0], atol=1e-6, rtol=0)


def test_a_graph_that_gives_other_gradients_is_not_used(monkeypatch, capsys):
    monkeypatch.setattr(devices, "is_gpu", lambda device: True)
    monkeypatch.setattr(devices, "_capture", lambda compute: lambda: None)
    result = torch.zeros(3)
    devices.graphed(lambda: result.fill_(1), result)()
    assert result.tolist() == [1, 1, 1]
    assert "without a CUDA graph" in capsys.readouterr().err
