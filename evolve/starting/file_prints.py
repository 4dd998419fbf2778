"""Fingerprints of an objective's scripts, and of the user's own modules that they import."""

import ast
import hashlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from itertools import islice
from pathlib import Path
from typing import Any

from ..settings import Settings, is_from_python

# By the name that a message can use. They are hashes, because a constant may be a secret.
CodePrints = dict[str, str]
# The nearest imports count. A checkout of a large library would take minutes to parse.
MOST_FILES = 200
_INSTALLED = {"site-packages", "dist-packages"}


def hashed(value: Any) -> str:
    return hashlib.sha256(repr(value).encode(errors="replace")).hexdigest()[:16]


def of_scripts(settings: Settings, folders: Sequence[Path]) -> CodePrints:
    """Those that a `command` or a `function` names."""
    if settings.function and not settings.scripts:
        return of_modules([settings.function.rpartition(":")[0]], folders)
    paths = (folder / Path(name).expanduser() for name in settings.scripts for folder in folders)
    scripts = {p.name: p for p in paths if p.is_file() and not p.name.startswith("python")}
    return _with_imports(scripts.items(), [*(path.parent for path in scripts.values()), *folders])


def of_modules(modules: Iterable[str], folders: Sequence[Path], but: str = "") -> CodePrints:
    """`but` is a module that is left out."""
    return _with_imports(_files_of(modules, folders), folders, dict(_files_of([but], folders)))


def as_now(known: CodePrints, settings: Settings, folders: Sequence[Path]) -> CodePrints:
    """A run's prints, with its files as they are. A function from Python stays as it was saved."""
    if not is_from_python(settings.function):
        return of_scripts(settings, folders)
    modules = (name.removesuffix(".py").replace("/", ".") for name in known if name.endswith(".py"))
    now = of_modules(modules, folders)
    return {name: now.get(name, earlier) for name, earlier in known.items()}


def _files_of(modules: Iterable[str], roots: Sequence[Path]) -> Iterator[tuple[str, Path]]:
    """Importing a.b runs a too. Names that are no files in `roots` give nothing."""
    roots = [root for root in dict.fromkeys(roots) if _INSTALLED.isdisjoint(root.parts)]
    split = (module.split(".") for module in modules)
    stems = {"/".join(parts[: end + 1]) for parts in split for end in range(len(parts))}
    for stem in sorted(stem for stem in stems if stem.split("/")[0] not in ("evolve", "")):
        names = f"{stem}/__init__.py", f"{stem}.py"
        found = ((name, root / name) for root in roots for name in names)
        yield from islice(((name, path) for name, path in found if path.is_file()), 1)


def _with_imports(
    first: Iterable[tuple[str, Path]], roots: Sequence[Path], ignored: Iterable[str] = ()
) -> CodePrints:
    pending, seen, prints = deque(first), {*ignored}, CodePrints()
    while pending and len(prints) < MOST_FILES:
        name, path = pending.popleft()
        if name not in seen:
            seen.add(name)
            with suppress(SyntaxError, ValueError, OSError):  # loading it will say what is wrong
                stat = path.stat()
                prints[name], imports = _read(name, path, stat.st_mtime_ns, stat.st_size)
                pending += _files_of(imports, roots)
    return prints


@cache
def _read(name: str, path: Path, modified: int, size: int) -> tuple[str, list[str]]:
    """Its print and what it imports. In Python, comments and layout do not count."""
    if path.suffix != ".py":
        return hashed(path.read_bytes()), []
    tree, package = ast.parse(path.read_bytes()), ".".join(name.split("/")[:-1])
    imports: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                module = resolve_name("." * node.level + (node.module or ""), package)
                imports += (f"{module}.{alias.name}" for alias in node.names)
    return hashed(ast.dump(tree)), imports
