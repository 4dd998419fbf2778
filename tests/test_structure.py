import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name

from conftest import ROOT


def imports():
    """What each module imports, also inside functions."""
    paths = {
        ".".join([package, *path.relative_to(ROOT / folder).with_suffix("").parts]): path
        for folder, package in {"evolve": "evolve", "models": "evolve_models"}.items()
        for path in (ROOT / folder).rglob("*.py")
    }
    modules = {name.removesuffix(".__init__") for name in paths}
    for name, path in paths.items():
        found = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                found |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                inner = (f"{base}.{alias.name}" for alias in node.names)
                found |= {each if each in modules else base for each in inner}
        yield name.removesuffix(".__init__"), found


def test_imports_go_in_one_direction():
    graph = dict(imports())
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("evolve.store") < order.index("evolve.loop") < order.index("evolve.api")


def test_the_engine_imports_neither_torch_nor_a_model():
    for name, found in imports():
        if name.split(".")[0] == "evolve":
            assert not {each.split(".")[0] for each in found} & {"torch", "evolve_models"}, name
