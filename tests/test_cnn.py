import io
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import cli, outcome
from PIL import Image
from sklearn.datasets import load_digits
from torch import nn

import evolve
from evolve_models import checkpoints, devices, trainer
from evolve_models.cnn.config import parse_config
from evolve_models.cnn.network import Cnn
from evolve_models.cnn.stack import CnnStack, Members
from evolve_models.images import dataset
from evolve_models.recipe import Optimizer, Schedule

FACTS = {"centre": [120.0] * 3, "scale": [60.0] * 3}
BATCH, STEPS = 8, 6
RNG = np.random.default_rng(0)
IMAGES, Y = RNG.integers(0, 256, (40, 6, 8, 3), np.uint8), RNG.integers(0, 3, 40)


def stack_of(configs, device):
    cnn = Cnn(configs[0].architecture, 3, 3)
    parameters = torch.zeros(len(configs), cnn.parameter_count, device=device)
    data = (torch.tensor(array, device=device) for array in (IMAGES, Y))
    stack = CnnStack(Members(cnn, parameters, FACTS, mixed=False), *data, BATCH)
    stack.reset(configs, range(len(configs)))
    return stack


def usual_network(config, views):
    """The same network from torch's own layers."""
    layers, values = [], iter(view[0].cpu() for view in views)

    def holding(layer, weights, biases):
        layer.weight.data, layer.bias.data = weights.clone().contiguous(), biases.clone()
        return layer

    for level, stage in enumerate(config.stages):
        layers += [nn.MaxPool2d(2) if config.pooling == "max" else nn.AvgPool2d(2)] * bool(level)
        for width in stage:
            weights, gains, biases = next(values), next(values), next(values)
            layers.append(
                holding(nn.Conv2d(1, 1, 3, padding=1), weights.permute(0, 3, 1, 2), biases)
            )
            if config.normalization != "none":
                layers[-1].bias = None
                batch = config.normalization == "batch"
                norm = nn.BatchNorm2d(width, momentum=1) if batch else nn.GroupNorm(8, width)
                layers.append(holding(norm, 1 + gains, biases))
            layers.append(nn.ReLU())
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    for weights in values:
        layers += [holding(nn.Linear(1, 1), weights, next(values)), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


@pytest.mark.parametrize(
    ("normalization", "pooling", "hidden"),
    [("none", "mean", 5), ("batch", "max", 5), ("group", "max", 0)],
)
def test_a_stacked_member_matches_torch_training_it_alone(
    device, monkeypatch, normalization, pooling, hidden
):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    shape = {"normalization": normalization, "pooling": pooling, "hidden": hidden}
    config = parse_config({"stages": [[8, 16], [16]], **shape})
    stack = stack_of([config] * 3, device)
    network = usual_network(config, stack.members.cnn.views(stack.parameters[1:2]))
    decay = 0.3 * (normalization == "none")  # here, gains decay to 1 and not to 0
    settings = [Optimizer(1e30), Optimizer(0.01, decay, 0.8, 0.95, 1e-3), Optimizer()]
    teams = [
        trainer.Team(
            [trainer.Member(np.arange(40), seed)], own, Schedule("constant", warmup=0), STEPS
        )
        for seed, own in enumerate(settings)
    ]
    trainer.train(stack, teams, BATCH, STEPS, lambda step, due: [0.0] * len(due))

    x = (torch.tensor(IMAGES).permute(0, 3, 1, 2) - 120.0) / 60
    optimizer = torch.optim.AdamW(network.parameters(), 0.01, (0.8, 0.95), 1e-3, decay)
    for rows in trainer.Batches(teams[1].members[0]).take(STEPS * BATCH).reshape(STEPS, BATCH):
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(x[rows]), torch.tensor(Y[rows])).backward()
        optimizer.step()
    network(x[:20])
    images = torch.tensor(IMAGES, device=device)
    ours = stack.members.probabilities(images[20:], stack.members.calibrate(images[:20])[0])
    torch.testing.assert_close(ours[1].cpu(), network.eval()(x[20:]).softmax(1), atol=1e-3, rtol=0)


def test_each_member_shifts_and_flips_as_its_own_genes_say(device):
    options = [{}, {"flip": True}, {"crop": 1}]
    stack, seen = (
        stack_of([parse_config({"stages": [4], **o}) for o in options], device),
        [[], [], []],
    )
    for _ in range(12):
        stack.backward(torch.zeros(3 * BATCH, dtype=torch.int64, device=device))
        for own, batch in zip(seen, stack.batch().cpu().numpy(), strict=True):
            own += [image.tobytes() for image in batch]
    padded = np.pad(IMAGES[0], [(1, 1), (1, 1), (0, 0)], "edge")
    assert set(seen[0]) == {IMAGES[0].tobytes()}
    assert set(seen[1]) == {IMAGES[0].tobytes(), IMAGES[0][:, ::-1].tobytes()}
    assert set(seen[2]) == {
        padded[i : i + 6, j : j + 8].tobytes() for i in range(3) for j in range(3)
    }


def digits(**settings):
    small = ["stages=[[8], [16]]", "steps=30", "checks=3", "schedule.steps=90"]
    options = {"population": 4, "generations": 3, "workers": 0, "progress": False}
    return evolve.run_config("digits", assignments=small, **options | settings)


@pytest.mark.parametrize("mixed", [False, True])
def test_a_stack_learns_digits_and_its_scores_are_those_of_its_weights(device, monkeypatch, mixed):
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: mixed)
    monkeypatch.setattr(checkpoints, "_resident", {})
    run = digits(stack=4, generations=2, gpus=0 if device.type == "cuda" else -1)
    assert run.test_scores["best"]["accuracy"] > 0.6
    saved, data = np.load(run.best.folder / "predictions.npz"), run.store.read_data()
    again = run.predict(data["inputs"][data["fold"] == 0], best=True).filter(like="p_")
    np.testing.assert_allclose(again, saved["proba"], atol=0.1 if mixed else 2e-3)
    assert len(checkpoints._resident) == (8 if devices.is_gpu(device) else 0)


def test_stacks_resume_to_the_same_results_and_equal_single_members():
    run = digits(stack=3, evaluations=6, generations=None)
    resumed = evolve.resume(run, generations=3, workers=1, progress=False)
    assert outcome(resumed) == outcome(digits(stack=3))
    assert not list(run.folder.glob("*/*/shadow*"))
    np.testing.assert_allclose(resumed.results.score, digits().results.score, atol=1e-3)


def test_the_bundled_digits_config():
    run = evolve.run_config("digits", progress=False)
    assert run.test_scores["ensemble"]["accuracy"] > 0.96


def test_the_bundled_images_config_learns_generated_shapes():
    assignments = ["data.synthetic=shapes", "steps=60"]
    run = evolve.run_config("images", assignments=assignments, evaluations=2, workers=0)
    assert run.test_scores["ensemble"]["accuracy"] > 0.9


def write_images(root, names=("cat", "dog"), count=10, mode="RGB", suffix=".png"):
    for level, name in enumerate(names):
        Path(root, name).mkdir(parents=True)
        for index in range(count):
            image = Image.new("L", (12, 8), 40 + 150 * level + index).convert(mode)
            image.save(Path(root, name, f"{index}{suffix}"))


def read(path, **section):
    return dataset.read({"train": str(path), **section}, [Path.cwd()], 0)


def assert_same(data, other):
    assert data.facts == other.facts
    for rows, others in [(data.training, other.training), (data.test or {}, other.test or {})]:
        np.testing.assert_equal(rows, others)


@pytest.mark.parametrize("form", ["zip", "gztar", "xztar"])
def test_an_archive_equals_its_folder_whatever_else_lies_in_it(form):
    write_images("clean/train")
    write_images("clean/test", count=2)
    shutil.copytree("clean", "messy/My pets")
    for old, new in {"train": "Training", "test/cat": "test/Cat"}.items():
        Path("messy/My pets", old).rename(Path("messy/My pets", new))
    for name in ["My pets/README.txt", "My pets/Training/cat/Thumbs.db", "__MACOSX/a/._0.png"]:
        Path("messy", name).parent.mkdir(exist_ok=True, parents=True)
        Path("messy", name).write_text("no image")
    data = read(shutil.make_archive("pets", form, "messy"))
    assert_same(data, read("clean"))
    assert_same(data, read("clean/train", test="clean/test"))
    assert (data.facts["classes"], data.facts["shape"]) == (["cat", "dog"], [8, 12, 3])
    assert "2 file(s) that are not images" in str(data.summary)


def test_a_test_share_takes_its_part_of_each_class_out_of_the_training_images():
    write_images("pets", count=15)
    data = read("pets", test=0.2)
    assert list(np.bincount(data.test["y"])) == [3, 3]
    tested, trained = (set(rows["inputs"][:, 0, 0, 0]) for rows in (data.test, data.training))
    assert (len(trained), len(tested | trained)) == (24, 30)


def test_images_of_other_sizes_modes_and_orientations_are_brought_into_line():
    write_images("pets", mode="L")
    ramp = Image.fromarray(np.tile(np.arange(0, 240, 20, dtype=np.uint8), (8, 1)))
    exif = Image.Exif()
    exif[274] = 6
    Path("new").mkdir()
    ramp.rotate(90, expand=True).save("new/turned.PNG", exif=exif)
    ramp.resize((120, 80)).convert("CMYK").save("new/large.jpg", quality=98)
    ramp.convert("P").save("new/palette.gif")
    Image.fromarray(np.asarray(ramp).astype(np.uint16) * 257).save("new/deep.png")
    Image.new("RGBA", (12, 8)).save("new/clear.png")
    images, names = dataset.encode("new", read("pets").facts)
    assert names == ["clear.png", "deep.png", "large.jpg", "palette.gif", "turned.PNG"]
    assert images[0].min() == 255
    np.testing.assert_allclose(images[1:, ..., 0], np.stack([np.asarray(ramp)] * 4), atol=4)


def test_arrays_under_any_usual_names_and_layouts_are_alike():
    np.savez("a.npz", x=IMAGES, y=Y)
    np.savez("b.npz", labels=np.eye(3)[Y], images=IMAGES.transpose(0, 3, 1, 2), names=list("abc"))
    np.savez("c.npz", X_train=IMAGES, y_train=Y[:, None], X_test=IMAGES[:4], y_test=Y[:4])
    assert_same(read("a.npz"), read("b.npz"))
    np.savez("test.npz", IMAGES[:4], Y[:4])
    assert_same(read("a.npz", test="test.npz"), read("c.npz"))


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ({"train": "pets/cat"}, "class folders"),
        ({"train": "broken"}, "dog/3.png cannot be read"),
        ({"train": "cut.tar.gz"}, "whole zip or tar"),
        ({"train": "pets", "test": "others"}, "class 'dogs'. Did you mean 'dog'"),
        ({"train": "pets", "valid": "pets"}, "flatters"),
        ({"train": "unlabelled"}, "look like splits"),
        ({"train": "flat.npz"}, "Reshape"),
        ({"train": "amounts.npz"}, "whole numbers"),
        ({"train": "objects.npz"}, "plain arrays"),
        ({"train": "good.npz", "test": "scaled.npz"}, "Scale them alike"),
        ({"train": "good.npz", "size": 4}, "arrays keep their size"),
        ({"train": "pets", "test": 0.7}, "leaves 6 to train on"),
        ({"train": None}, "evolve run images --set data.synthetic=shapes"),
    ],
)
def test_unusable_images_are_refused_with_the_cause(section, expected):
    for root in ("pets", "broken", "unlabelled/train"):
        write_images(root)
    write_images("others", ["cat", "dogs"])
    shutil.copytree("pets/cat", "unlabelled/test")
    Path("broken/dog/3.png").write_bytes(Path("pets/dog/3.png").read_bytes()[:50])
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
        tar.add("pets")
    Path("cut.tar.gz").write_bytes(packed.getvalue()[:-300])
    arrays = {
        "flat": (IMAGES.reshape(40, -1), Y),
        "amounts": (IMAGES, Y + 0.5),
        "good": (IMAGES, Y),
    }
    for name, (x, y) in (
        arrays | {"objects": (IMAGES, [None] * 40), "scaled": (IMAGES / 255, Y)}
    ).items():
        np.savez(name, x=x, y=y)
    with pytest.raises(evolve.InputError, match=expected):
        dataset.read(section, [Path.cwd()], 0)


def test_class_folders_from_the_command_line_to_named_predictions():
    write_images("pets", ["=cat", "dog"])
    config = {"evolve": {"model": "cnn"}, "data": {"train": "pets"}, "steps": 30, "checks": 2}
    Path("c.json").write_text(json.dumps(config | {"stages": [[evolve.Choice([4, 8])]]}))
    cli("run", "c.json", "--out", "run", "--workers", 1)
    predicted = pd.read_csv(io.StringIO(cli("predict", "run", "pets").stdout))
    assert list(predicted.file.str.partition("/")[0]) == list(predicted.prediction)
    assert set(predicted.prediction) == {"'=cat", "dog"}
    one = np.asarray(Image.open("pets/dog/1.png"))
    assert list(evolve.load("run").predict(one).prediction) == ["dog"]
    with pytest.raises(evolve.InputError, match="Resize"):
        evolve.load("run").predict(load_digits().images)


def test_cifar_10_is_read_whole(real_data):
    data = read(real_data / "images/cifar10.tar.xz")
    assert data.training["inputs"].shape == (50_000, 32, 32, 3)
    assert list(np.bincount(data.test["y"])) == [1000] * 10
    assert list(np.bincount(data.training["y"][data.training["fold"] == 0])) == [200] * 10


def test_copies_of_an_image_never_cross_a_split():
    images = np.random.default_rng(0).integers(256, size=(60, 4, 4), dtype=np.uint8)
    y = np.arange(60) % 2
    np.savez("twice.npz", x=np.tile(images, (2, 1, 1)), y=np.tile(y, 2))
    data = read("twice.npz", test=0.2)
    inputs, fold = data.training["inputs"], data.training["fold"]
    parts = [
        {*map(bytes, own)} for own in (inputs[fold < 0], inputs[fold == 0], data.test["inputs"])
    ]
    assert sum(map(len, parts)) == 60
    np.savez("both.npz", x_train=images[:50], y_train=y[:50], x_test=images[40:], y_test=y[40:])
    data = read("both.npz")
    assert (len(data.training["y"]), len(data.test["y"])) == (40, 20)


def test_class_folders_that_differ_only_in_case_are_two_classes():
    write_images("letters", names=("a", "A", "b"))
    data = read("letters")
    assert (data.facts["classes"], set(data.training["y"])) == (["A", "a", "b"], {0, 1, 2})
