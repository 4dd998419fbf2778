import io
import math
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import cli
from gin_accuracy import write_tu
from gin_throughput import Usual
from torch import nn
from torch_geometric.data import Batch as PygBatch
from torch_geometric.io import read_tu_data

import evolve
from evolve_models import cnn, gin, trainer
from evolve_models.gin import aggregations, dataset, tu
from evolve_models.gin.batch import Batch
from evolve_models.gin.config import EFFORT, Architecture
from evolve_models.gin.graphs import Graphs
from evolve_models.gin.network import SUMS_FLOOR, Gin
from evolve_models.gin.stack import GinStack, Member, mean_log_degree
from evolve_models.gin.synthetic import bonds
from evolve_models.recipe import Optimizer, Schedule
from evolve_models.shares import draw_share

CPU = torch.device("cpu")
# Node 0 has the neighbours 1, 2 and 3, of which 1 and 2 are joined. Node 4 is isolated.
EDGES = [(0, 1), (0, 2), (0, 3), (1, 2)]


def graph_of(edges, numbers):
    joined = np.zeros((len(numbers),) * 2, bool)
    for first, second in edges:
        joined[first, second] = joined[second, first] = True
    numbers = np.array(numbers, np.float32).reshape(len(numbers), -1)
    nodes = {"degrees": joined.sum(1), "kinds": np.zeros(len(numbers), int), "numbers": numbers}
    return Graphs(np.array([len(numbers)]), nodes, {"neighbours": joined.nonzero()[1]})


def by_node(aggregate, numbers, device):
    batch = Batch(graph_of(EDGES, numbers), 0, device)
    return aggregate(batch).cpu().numpy()[batch.order.argsort()]


def random_graphs(count, seed=0):
    """With isolated nodes, a graph of one node and one without edges."""
    rng = np.random.default_rng(seed)
    sizes = [1, 3, *rng.integers(4, 10, count - 2)]
    edges = [np.argwhere(np.triu(rng.random((n, n)) < 0.35 * (n > 3), 1)) for n in sizes]
    return [(own, rng.normal(size=(n, 3))) for own, n in zip(edges, sizes, strict=True)]


def joined(graphs):
    return Graphs.joined([graph_of(*graph) for graph in graphs])


def test_sums_worked_out_by_hand(device):
    found = by_node(lambda batch: batch.neighbour_sum(batch.x), [1, -2, -4, -9, 7], device)
    assert found[:, 0].tolist() == [-15, -3, -1, 1, 0]


def test_pna_worked_out_by_hand(device):
    # Degrees 3, 2, 2, 1 and 0, so the mean of log(degree + 1) is log(4 * 3 * 3 * 2 * 1) / 5.
    delta, values = math.log(72) / 5, [1, -2, -4, -9, 7]
    assert mean_log_degree(graph_of(EDGES, values)) == pytest.approx(delta)
    each_block = torch.eye(13, device=device)[:, None]
    found = by_node(lambda b: aggregations.pna(b.x, b, delta, each_block), values, device)
    sum_max_mean_variance = np.array(
        [[-15, -2, -5, 26 / 3], [-3, 1, -1.5, 6.25], [-1, 1, -0.5, 2.25], [1, 1, 1, 0]]
    )
    scale = np.log([[4], [3], [3], [2]]) / delta
    expected = np.hstack([sum_max_mean_variance * factor for factor in (1, scale, 1 / scale)])
    np.testing.assert_allclose(found[:, 0], values)
    np.testing.assert_allclose(found[:4, 1:], expected, rtol=1e-5, atol=1e-5)
    assert not found[4, 1:].any()


def test_laf_worked_out_by_hand(device):
    def unit(inner, outer, weights):
        return [np.log(inner), np.log(outer), [*weights[:2], *np.log(weights[2:])]]

    off = 1e-20
    units = [
        unit([2, 1, 1, 2], [0.5, 2, 1, 1], [3, -1, 2, 4]),
        unit([1, 1, off, 1], [1, 1, 1, 1], [1, 0, 1, off]),  # the mean
        unit([1, 1, 1, 1], [1, 1, off, 1], [1, 0, 1, off]),  # the sum
    ]
    units = torch.tensor(np.array(units), dtype=torch.float32, device=device)
    sigmoids = np.array([0.9, 0.2, 0.4, 0.4, 0.7])
    logits = np.log(sigmoids / (1 - sigmoids))
    found = by_node(lambda batch: aggregations.laf(batch.x, batch, units), logits, device)
    # Node 0 sees s = 0.2, 0.4, 0.4: the sums of s^2, 1 - s, s and (1 - s)^2 are 0.36, 2, 1, 1.36.
    np.testing.assert_allclose(found[0], [(3 * 0.6 - 4) / (2 + 4 * 1.36), 1 / 3, 1], rtol=1e-5)
    np.testing.assert_allclose(found[3], [(2.7 - 0.01) / (1.8 + 0.04), 0.9, 0.9], rtol=1e-5)
    assert not found[4].any()


@pytest.mark.parametrize("kind", EFFORT)
def test_a_graphs_logits_ignore_the_order_of_its_nodes_and_its_batch(device, kind):
    network, graphs, shuffled = Gin(Architecture(kind, 2, 2, 8, 8), 3, 2), random_graphs(8), []
    views, statistics = network.views(network.first_weights(0).to(device)), []
    for edges, numbers in graphs[::-1]:
        order = np.random.default_rng(0).permutation(len(numbers))
        shuffled.append((order.argsort()[edges], numbers[order]))

    def logits(some):
        return network.logits(views, Batch(joined(some), 0, device), 1.1, statistics)

    logits(graphs)
    expected = logits(graphs)
    assert len(expected[:, 0].unique()) == 8
    torch.testing.assert_close(logits(shuffled).flip(0), expected, atol=1e-4, rtol=1e-4)
    alone = torch.cat([logits([graph]) for graph in graphs])
    torch.testing.assert_close(alone, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", EFFORT)
def test_gradients_stay_finite_for_isolated_nodes_and_extreme_inputs(device, kind):
    graphs = joined([(edges, 200 * numbers) for edges, numbers in random_graphs(8)])
    network = Gin(Architecture(kind, 2, 2, 8, 8), 3, 2)
    stack = GinStack(network, [Member(0, 1.0, 0.5)], graphs, np.arange(8) % 2, 0, device)
    for rows in (range(8), [0, 1]):  # the second batch has no edge
        stack.backward(torch.tensor(rows, device=device))
        assert stack.gradients.isfinite().all()
        assert stack.gradients.any()


@pytest.mark.parametrize("kind", ["sum", "pna"])
def test_a_stacked_member_matches_pytorch_geometric_training_it_alone(device, kind):
    graphs, y = joined(random_graphs(24)), np.arange(24) % 2
    network, delta = Gin(Architecture(kind, 1, 3, 6, 6), 3, 2), mean_log_degree(graphs)
    stack = GinStack(network, [Member(seed, delta, 0.0) for seed in (0, 1)], graphs, y, 0, device)
    usual = Usual(kind, 3, 6, 2, torch.tensor(np.bincount(graphs.nodes["degrees"])))
    usual.head[0].eps = SUMS_FLOOR

    def as_in_torch(view):
        return (view.flatten(0, -2).T if view.dim() > 1 else view).detach().cpu()

    for theirs, ours in zip(usual.parameters(), stack.views[1], strict=True):
        theirs.data = as_in_torch(ours).clone()
    settings = [Optimizer(1e30), Optimizer(0.01, 0.3, 0.8, 0.95, 1e-3)]
    teams = [
        trainer.Team([trainer.Member(np.arange(24), 0)], own, Schedule("constant", warmup=0), 4)
        for own in settings
    ]
    trainer.train(stack, teams, 12, 4, lambda step, due: [0.0] * len(due))

    optimizer = torch.optim.AdamW(usual.parameters(), 0.01, (0.8, 0.95), 1e-3, 0.3)
    for rows in trainer.Batches(teams[1].members[0]).take(48).reshape(4, 12):
        some = graphs.take(rows)
        graph = np.repeat(np.arange(12), some.sizes)
        owners = np.repeat(np.arange(len(graph)), some.nodes["degrees"])
        edges = np.stack([some.edges["neighbours"] + some.node_bounds[graph[owners]], owners])
        parts = {"x": some.nodes["numbers"], "edge_index": edges, "batch": graph}
        optimizer.zero_grad()
        logits = usual(PygBatch(**{name: torch.tensor(part) for name, part in parts.items()}))
        nn.functional.cross_entropy(logits, torch.tensor(y[rows])).backward()
        optimizer.step()
    for theirs, ours in zip(usual.parameters(), stack.views[1], strict=True):
        torch.testing.assert_close(as_in_torch(ours), theirs.detach(), atol=2e-4, rtol=0)


def on_bonds(*assignments, **settings):
    small = ["data.synthetic=bonds", "data.folds=2", "steps=40", "checks=2", "layers=1"]
    options = {"population": 2, "evaluations": 1, "workers": 0, "progress": False}
    return evolve.run_config("graphs", assignments=[*small, *assignments], **options | settings)


@pytest.mark.parametrize("kind", EFFORT)
def test_each_aggregation_learns_bonds_and_its_scores_are_those_of_its_weights(device, kind):
    write_tu(Path("valid"), *bonds(40, seed=2)[1:])
    assignments = [f"aggregation={kind}", "data.valid=valid", "optimizer.learning_rate=0.03"]
    run = on_bonds(*assignments, "steps=80", gpus=0 if device.type == "cuda" else -1)
    assert run.test_scores["best"]["accuracy"] > 0.85
    saved = np.load(run.best.folder / "predictions.npz")["proba"]
    np.testing.assert_allclose(run.predict("valid", best=True).filter(like="p_"), saved, atol=1e-4)


def test_stacks_that_go_on_from_their_weights_equal_single_members():
    options = {"strategy": "pbt", "evaluations": 4}
    stacked, single = (on_bonds("aggregation=pna", "units=8", stack=n, **options) for n in (2, 1))
    np.testing.assert_allclose(stacked.results.score, single.results.score, atol=1e-3)
    assert stacked.results.score[2:].min() < stacked.results.score[:2].min()


FILES = {
    "A": "1, 2\n2, 1\n2, 3\n3, 2\n5, 6\n6, 5\n",
    "edge_labels": "0\n0\n1\n1\n1\n1\n",
    "edge_attributes": "0.5\n0.5\n2\n2\n-1\n-1\n",
    "graph_indicator": "1\n1\n1\n1\n2\n2\n",
    "graph_labels": "-1\n1\n",
    "node_labels": "7\n3\n3\n7\n3\n10\n",
    "node_attributes": "0.5, 1\n1.5, 2\n2.5, 3\n3.5, 4\n4.5, 5\n5.5, 6\n",
}


def write(folder="small", spell=str, **changed):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, text in (FILES | changed).items():
        if text is not None:
            Path(folder, f"X_{name}.txt").write_bytes(spell(text).encode())
    return Path(folder)


def contents(path, notes=None):
    _, graphs, labels = tu.read(Path(path), True, tu.FEATURES, [] if notes is None else notes)
    return {name: a.tolist() for name, a in (graphs.arrays() | {"labels": labels}).items()}


SMALL = {
    "sizes": [4, 2],
    "labels": ["-1", "1"],
    "nodes.degrees": [1, 2, 1, 0, 1, 1],
    "nodes.node_labels": ["7", "3", "3", "7", "3", "10"],
    "nodes.node_attributes": [[index + 0.5, index + 1] for index in range(6)],
    "edges.neighbours": [1, 0, 2, 1, 1, 0],
    "edges.edge_labels": ["0", "0", "1", "1", "1", "1"],
    "edges.edge_attributes": [[0.5], [0.5], [2], [2], [-1], [-1]],
}


@pytest.mark.parametrize(
    "spell",
    [
        str,
        str.rstrip,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n" + text.replace("\n", " \n\n"),
        lambda text: text.replace(", ", "\t"),
        lambda text: text.replace(", ", "  "),
        lambda text: text.replace(", ", ";").replace("\n", ";\n"),
        lambda text: text.replace("1\n", "1.0e+00\n"),
    ],
)
def test_files_as_people_save_them_are_read_alike(spell):
    assert contents(write(spell=spell)) == SMALL


def test_a_zip_equals_its_folder_whatever_else_lies_in_it():
    write("packed/My graphs/raw")
    write("packed/__MACOSX/raw")
    Path("packed/My graphs/raw/DATA.txt").write_text("not the edges")
    assert contents(shutil.make_archive("graphs", "zip", "packed")) == SMALL


def test_edges_in_one_direction_repeats_loops_and_unsorted_nodes_make_the_same_graphs():
    lines = [4, 0, 1, 5, 2, 3]  # the nodes' new order
    moved = {
        name: "".join(FILES[name].splitlines(True)[line] for line in lines)
        for name in ("graph_indicator", "node_labels", "node_attributes")
    }
    edges = {"A": "2, 3\n2, 3\n6, 6\n5, 3\n1, 4\n", "edge_labels": "0\n0\n9\n1\n1\n"}
    folder = write(**moved, **edges, edge_attributes="0.5\n0.5\n9\n2\n-1\n")
    assert contents(folder, notes := []) == SMALL
    assert [note.split()[:3] for note in notes] == [
        ["Left", "out", "1"],
        ["Mirrored", "3", "edge(s)"],
    ]


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({"A": None}, "no file NAME_A.txt"),
        ({"graph_labels": None}, "no file NAME_graph_labels.txt"),
        ({"A": "0, 1\n1, 0\n"}, "line 1: '0, 1' names no node. Number them from 1 to 6"),
        ({"A": "1, 2\n\n1, 5\n"}, "line 3: '1, 5' joins nodes of two graphs"),
        ({"A": "source, target\n1, 2\n"}, "line 1: .* no header"),
        ({"A": ""}, "is empty"),
        ({"graph_labels": "1\n" * 20 + "NA\n"}, "line 21: 'NA' is no number"),
        ({"A": "1, 2\n2"}, "line 2: '2' is not 2"),
        ({"graph_indicator": "1\n1\n1\n1\n3\n3\n"}, "no node to graph 2"),
        ({"graph_indicator": "1\n1\n1\n1\n2\n1e15\n"}, "line 6: .* names no graph"),
        ({"graph_indicator": ""}, "no node to graph 1"),
        ({"graph_labels": "1\n"}, "1 lines, but there are 2 graphs"),
        ({"graph_labels": "1\n0.37\n"}, "line 2: '0.37' is not a class"),
        ({"node_attributes": "1\n2\nnan\n4\n5\n6\n"}, "line 3: 'nan'"),
        ({"node_attributes": "1,5;2\n" * 6}, "line 1: '1,5;2'"),
        ({"edge_labels": "1\n"}, "there are 6 edges"),
        ({"node_labels": "7\0\n\0"}, "not UTF-8"),
    ],
)
def test_unusable_files_are_refused_with_the_place(changed, expected):
    with pytest.raises(evolve.InputError, match=expected):
        contents(write(**changed))


def read(**section):
    return gin.read(section, [Path.cwd()], 0)


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ({"train": None}, "evolve run graphs --set data.synthetic=bonds"),
        ({"train": "."}, "2 sets of graphs"),
        ({"train": "small"}, "2 graphs. Give 10"),
        ({"train": "cut.zip"}, "whole zip"),
        ({"train": "bonds", "test": "bonds"}, "flatters"),
        ({"train": "bonds", "test": "small"}, "no training graph is of the class '-1'"),
        ({"train": "bonds", "test": 20}, "between 0 and 1"),
        ({"train": "bonds", "test": "0.9"}, "leaves 3 to train on"),
        ({"train": "small", "valid": "bonds"}, "data.drop=node_attributes"),
    ],
)
def test_unusable_sections_are_refused_with_the_cause(section, expected):
    write_tu(Path("bonds"), *bonds(30)[1:])
    Path("cut.zip").write_bytes(Path(shutil.make_archive("cut", "zip", write())).read_bytes()[:-40])
    with pytest.raises(evolve.InputError, match=expected):
        read(**section)


def test_a_test_share_is_stratified_and_shapes_nothing_that_training_sees():
    _, graphs, labels = bonds(40)
    drawn = np.repeat(
        is_test := draw_share(np.unique(labels, return_inverse=True)[1], 0.2, 0), graphs.sizes
    )
    graphs.nodes["node_labels"][drawn] = "only in the test"
    write_tu(Path("all"), graphs, labels)
    write_tu(Path("rest"), graphs.take(np.flatnonzero(~is_test)), labels[~is_test])
    data, rest = read(train="all", test=0.2), read(train="rest")
    assert list(np.bincount(data.test["y"])) == [4, 4]
    assert data.facts == rest.facts
    np.testing.assert_equal(data.training, rest.training)


def test_copies_of_a_graph_stay_on_one_side_of_every_split():
    _, graphs, labels = bonds(40)
    sets = {"twice": np.tile(np.arange(40), 2), "most": np.arange(30), "last": np.arange(25, 40)}
    for name, rows in sets.items():
        write_tu(Path(name), graphs.take(rows), labels[rows])
    data = read(train="twice", test=0.25)
    trained, tested = (list(Graphs.of(rows).spelled()) for rows in (data.training, data.test))
    assert (len(trained), len(tested)) == (60, 20)
    assert set(trained).isdisjoint(tested)
    assert list(data.training["fold"][:30]) == list(data.training["fold"][30:])
    data = read(train="most", test="last")
    assert (len(data.training["y"]), len(data.test["y"])) == (25, 15)
    assert "5 of the 30 training graphs are also test graphs" in data.summary[-1]


def test_a_share_takes_its_part_of_every_class_and_depends_on_the_seed():
    y = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [10, 30, 60]))
    draws = [draw_share(y, 0.3, seed) for seed in (0, 0, 1)]
    assert all(list(np.bincount(y[drawn])) == [3, 9, 18] for drawn in draws)
    assert (draws[0] == draws[1]).all()
    assert (draws[0] != draws[2]).any()


def test_new_graphs_keep_the_training_graphs_codes_and_unknown_labels_are_reported(caplog):
    facts = read(synthetic="bonds").facts
    new = dataset.encode(write(node_labels="N\nN\nN\nXe\nN\nN\n", graph_labels=None), facts)
    assert Batch(new, facts["kinds"], CPU).x[:, :2].tolist() == [[0, 0], *[[0, 1]] * 5]
    assert "Xe" in caplog.text


def test_memory_follows_the_nodes_and_edges_and_not_the_largest_graph():
    graphs = joined(
        [*random_graphs(200), ([(0, node) for node in range(1, 2000)], np.ones((2000, 3)))]
    )
    size = graphs.node_bounds[-1] + graphs.edge_bounds[-1]
    assert (
        sum(array.nbytes for row in graphs.one_by_one() for array in row.arrays().values())
        < 30 * size
    )
    chunks = graphs.chunks(500)
    np.testing.assert_equal(Graphs.joined(chunks).arrays(), graphs.arrays())
    assert max(c.node_bounds[-1] + c.edge_bounds[-1] for c in chunks[:-1]) < 600


def test_each_model_knows_its_own_data():
    for name in ["pets/cat/1.png", "small/picture.png", "table.csv", "arrays.npz", "cut.zip"]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("x")
    for folder in (write(), "pets"):
        shutil.make_archive(folder, "zip", folder)
    shutil.copy("pets.zip", "sheet.xlsx")
    suited = {
        model: {path.name for path in [*Path().iterdir(), Path("absent")] if model.suits(path)}
        for model in (gin, cnn)
    }
    assert suited == {gin: {"small", "small.zip"}, cnn: {"pets", "pets.zip", "arrays.npz"}}


def test_a_missing_extra_names_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_geometric", None)
    with pytest.raises(evolve.InputError, match=r"pip install '\.\[graphs\]'"):
        on_bonds()


@pytest.mark.parametrize("name", ["MUTAG", "PROTEINS"])
def test_real_graphs_are_read_as_pytorch_geometric_reads_them(real_data, name):
    shutil.unpack_archive(path := real_data / f"graphs/{name}.zip")
    (theirs, slices, _), data = read_tu_data(name, name), read(train=str(path))
    graphs = Graphs.of(data.training)
    np.testing.assert_array_equal(graphs.node_bounds, slices["x"])
    np.testing.assert_array_equal(graphs.edges["neighbours"], theirs.edge_index[1])
    np.testing.assert_array_equal(
        graphs.nodes["kinds"], theirs.x[:, -data.facts["kinds"] :].argmax(1)
    )
    np.testing.assert_array_equal(data.training["y"], theirs.y)


def test_mutag_from_the_command_line_to_predictions(real_data):
    mutag = real_data / "graphs/MUTAG.zip"
    sets = [f"--set=data.train={mutag}", "--set=data.test=0.2", "--set=steps=60"]
    done = cli("run", "graphs", *sets, "--evaluations", 1, "--workers", 0, "--out", "run")
    assert "150 graphs" in done.stdout + done.stderr
    assert "Warning" not in done.stderr
    predicted = pd.read_csv(io.StringIO(cli("predict", "run", mutag).stdout))
    assert np.mean(predicted.prediction == list(map(int, contents(mutag)["labels"]))) > 0.8
