"""Reading a config from YAML, JSON, a bundled name or Python values."""

import difflib
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar

import yaml

from .errors import ConfigError, InputError, bad_value, in_file, nearest
from .schema import join

# A config without markers, as an objective gets it.
Concrete = dict[str, Any]
MAX_VALUES = 500_000
MAX_DEPTH = 64
MAX_BYTES = 16_000_000


@dataclass(frozen=True)
class Config:
    """`body` holds the markers; `settings` is the unchecked `evolve:` section."""

    source: str
    folder: Path
    body: dict[str, Any]
    settings: Any

    @property
    def folders(self) -> list[Path]:
        """Where its relative paths may start."""
        return [self.folder, Path.cwd()]


def walk(value: Any) -> Iterator[Any]:
    """The value and all that lies within it."""
    yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from walk(item)


def _too_large() -> ConfigError:
    return ConfigError(
        f"it has more than {MAX_VALUES:,} values, {MAX_DEPTH} levels or {MAX_BYTES / 1e6:g} MB, "
        "with aliases written out. Keep bulk data in a file of its own."
    )


def _refuse_large_yaml(content: str) -> None:
    """Count the parser's events: building what aliases and merges stand for could take years."""
    count, sizes = 0, dict[str | None, int]()
    opened: list[tuple[str | None, int, Iterator[bool]]] = []
    with suppress(yaml.YAMLError):  # loading says it better
        for event in yaml.parse(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            if isinstance(event, yaml.CollectionEndEvent):
                anchor, before, _ = opened.pop()
                sizes[anchor] = count - before
            elif isinstance(event, yaml.NodeEvent):
                before, is_key = count, bool(opened) and next(opened[-1][2])
                is_alias = isinstance(event, yaml.AliasEvent)
                count += sizes.get(event.anchor, 1) if is_alias else not is_key
                if isinstance(event, yaml.CollectionStartEvent):
                    keys = itertools.cycle([isinstance(event, yaml.MappingStartEvent), False])
                    opened.append((event.anchor, before, keys))
            if count > MAX_VALUES or len(opened) > MAX_DEPTH + 1:
                raise _too_large()


class _Loader(yaml.SafeLoader):
    """PyYAML with YAML 1.2's scalars, where `1e-5` is a number and `no` is text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise ConfigError(
                        f"line {key.start_mark.line + 1} repeats the key '{key.value}'. Keep one."
                    )
                seen.add(key.value)
        return node


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?\d+(_\d{3})*|0x[0-9a-fA-F]+|0o[0-7]+",
    "float": r"[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)
_Loader.add_constructor(
    "tag:yaml.org,2002:int",
    lambda _, node: int(node.value, 0 if node.value[:2] in ("0x", "0o") else 10),
)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ConfigError(f"the key '{key}' stands twice in one object. Keep one.")
        mapping[key] = value
    return mapping


def _parse(content: str, as_json: bool = False) -> Any:
    try:
        if as_json:
            return json.loads(content, object_pairs_hook=_unique_keys)
        _refuse_large_yaml(content)
        return yaml.load(content, _Loader)
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}. JSON needs "
            "straight double quotes, and allows neither comments nor a comma after the last item."
        ) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigError(
            f"line {line} is not valid YAML: {error.problem}. "
            "Check its brackets and quotes, and indent with spaces."
        ) from None
    except ConfigError:
        raise
    except RecursionError:
        raise _too_large() from None
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigError(f"it cannot be read: {error}. Save it as plain UTF-8 text.") from None


def plain(root: Any, root_key: str = "") -> Any:
    """A copy made of JSON's types, so that a resumed run sees what the first one saw."""
    count = characters = 0

    def copy(value: Any, key: str, depth: int) -> Any:
        nonlocal count, characters
        count += 1
        characters += len(value) if isinstance(value, str) else 0
        characters += sum(len(str(name)) for name in value) if isinstance(value, dict) else 0
        if count > MAX_VALUES or depth > MAX_DEPTH or characters > MAX_BYTES:
            raise _too_large()
        if hasattr(value, "tolist"):
            value = value.tolist()
        if isinstance(value, Mapping):
            for name in value:
                if not isinstance(name, str):
                    raise bad_value(
                        f"a key of {key or 'the config'}", name, "but keys must be text. Quote it."
                    )
            return {name: copy(item, join(key, name), depth + 1) for name, item in value.items()}
        if isinstance(value, list | tuple | range):
            return [copy(item, join(key, index), depth + 1) for index, item in enumerate(value)]
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if value is None or isinstance(value, str | int | float):
            return value
        raise bad_value(
            key,
            value,
            "which cannot be saved as JSON. Give a name, and look it up in the objective.",
        )

    return copy(root, root_key, 0)


def _assign(root: dict[str, Any], assignment: str) -> None:
    key, equals, value = assignment.partition("=")
    if not equals:
        raise ConfigError("it has no value. Write KEY=VALUE.")
    *parents, last = key.strip().split(".")
    node: Any = root
    try:
        for name in parents:
            node = node[int(name)] if isinstance(node, list) else node.setdefault(name, {})
        # A built-in model checks its own keys. An objective would just ignore a misspelt one.
        checked_later = parents[:1] == ["evolve"] or "model" in (root.get("evolve") or {})
        is_new = isinstance(node, dict) and last not in node
        if is_new and not checked_later and difflib.get_close_matches(last, node, cutoff=0.8):
            raise ConfigError(
                f"there is no key {last}. {nearest(last, node)} If not, add it to the file."
            )
        node[int(last) if isinstance(node, list) else last] = _parse(value)
    except ConfigError:
        raise
    except (AttributeError, IndexError, TypeError, ValueError):
        raise ConfigError(
            f"the config has no mapping or list item at {key}. Check the key."
        ) from None


def bundled_configs() -> dict[str, Path]:
    folder = Path(str(files("evolve_configs")))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find_config(name: str | os.PathLike[str]) -> Path:
    path = Path(name)
    if path.is_file():
        return path
    bundled = bundled_configs()
    if str(name) not in bundled:
        raise InputError(
            f"{name} is neither a file nor a bundled config. Check the path. "
            f"For a bundled one: {nearest(name, bundled)}"
        )
    return bundled[str(name)]


def read_file(path: Path) -> Any:
    if path.stat().st_size > MAX_BYTES:
        raise _too_large()
    try:
        written = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError("it is not UTF-8 text. Save it as UTF-8.") from None
    return _parse(written, as_json=path.suffix.lower() == ".json")


def read_config(
    config: Mapping[str, Any] | str | os.PathLike[str], assignments: Iterable[str] = ()
) -> Config:
    path = find_config(config) if isinstance(config, str | os.PathLike) else None
    source = str(config) if path else "config"
    with in_file(source):
        content = read_file(path) if path else config
        if not isinstance(content, Mapping):
            raise bad_value(
                "the content", content, "but a config is a mapping. Write 'key: value'."
            )
        body = plain(content)
    for assignment in assignments:
        with in_file(f"--set {assignment}"):
            _assign(body, assignment)
            body = plain(body)
    settings = body.pop("evolve", None) or {}
    return Config(source, path.resolve().parent if path else Path.cwd(), body, settings)


def locate(key: str, name: str, folders: Iterable[Path]) -> Path:
    """The file that `name` means, when it may be relative to any of `folders`."""
    tried = list(dict.fromkeys((folder / Path(name).expanduser()).resolve() for folder in folders))
    found = [path for path in tried if path.exists()]
    if not found:
        places = " or ".join(map(str, tried))
        raise bad_value(key, name, f"but there is no file {places}. Check the path.")
    if len(found) > 1:
        raise bad_value(key, name, f"which could be {found[0]} or {found[1]}. Give the full path.")
    return found[0]
