"""From the `command` setting to the words of one individual's command line."""

import json
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import ConfigError, bad_value, nearest
from ..schema import join
from ..space import Space

# What evolve fills in itself, and also puts in EVOLVE_* variables.
OWN_NAMES = ("config", "folder", "weights", "parent", "seed", "generation", "steps_done")
# Without the setting `folds`, these are absent, like a gene that is not active.
FOLD_NAMES = ("fold", "folds")
_NAME = r"\*?[^\W\d][\w./-]*"
# Other braces, as in JSON or a shell's ${VARIABLE}, are left alone.
_PLACEHOLDER = re.compile(rf"\{{(?P<escaped>\{{{_NAME}\}})\}}|(?<!\$)\{{(?P<name>{_NAME})\}}")
_OPTION = re.compile(r"--?[^\W\d][\w.-]*")
_ASSIGNMENT = re.compile(r"[-+]*[\w./-]+=")
ABSENT = ...


def _value_at(config: Any, key: str) -> Any:
    """The keys of a config may hold dots themselves."""
    entries = dict(enumerate(config)) if isinstance(config, list) else config
    for name, value in entries.items() if isinstance(entries, dict) else []:
        if key == str(name):
            return value
        rest = key.removeprefix(f"{name}.")
        if rest != key and (found := _value_at(value, rest)) is not ABSENT:
            return found
    return ABSENT


def _lookup(name: str, own: Mapping[str, str], config: dict[str, Any]) -> Any:
    name = name.lstrip("*")
    if name.removeprefix("evolve.") in own:
        return own[name.removeprefix("evolve.")]
    found = _value_at(config, name)
    return _value_at({"config": config}, name) if found is ABSENT else found


def _spelled(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(None if value is ABSENT else value, separators=(",", ":"), ensure_ascii=False)


def fill(command: Sequence[str], own: Mapping[str, str], config: dict[str, Any]) -> list[str]:
    """Values are put in once and never split, so they stay text whatever they hold."""

    def replacement(match: re.Match[str]) -> str:
        return match["escaped"] or _spelled(_lookup(match["name"], own, config))

    words: list[str] = []
    for previous, word in zip(["", *command], command, strict=False):
        assignment = _ASSIGNMENT.match(word)
        whole = _PLACEHOLDER.fullmatch(word, assignment.end() if assignment else 0)
        name = whole["name"] if whole else None
        value = _lookup(name, own, config) if name else None
        if value is ABSENT and assignment:
            continue
        if name and name.startswith("*"):
            items = [] if value is ABSENT else value if isinstance(value, list) else [value]
            words += map(_spelled, items)
        elif value is ABSENT and _OPTION.fullmatch(previous):
            words.pop()
        else:
            words.append(_PLACEHOLDER.sub(replacement, word))
    return words


def _keys(value: Any, key: str = "") -> list[str]:
    entries = dict(enumerate(value)) if isinstance(value, list) else value
    inner = entries.items() if isinstance(entries, dict) else []
    return [key, *(found for name, item in inner for found in _keys(item, join(key, name)))]


def check_placeholders(command: Sequence[str], space: Space) -> None:
    own, unknown = dict.fromkeys([*OWN_NAMES, *FOLD_NAMES], ""), {}
    evolved = {gene.place.key.partition(".")[0] for gene in space.genes}
    for word in command:
        for name, spec in re.findall(rf"(?<![${{])\{{({_NAME})([:!][^{{}}]*)\}}", word):
            if name.partition(".")[0] in evolved:
                raise ConfigError(
                    f"evolve.command cannot format {{{name}{spec}}}. Write {{{name}}}."
                )
        for name in filter(None, (match["name"] for match in _PLACEHOLDER.finditer(word))):
            if name.startswith("*") and word != f"{{{name}}}":
                problem = f"but {{{name}}} gives several arguments. Make it one of its own."
                raise bad_value("a word of evolve.command", word, problem)
            if (name := name.lstrip("*")) in evolved.intersection(own):
                raise ConfigError(
                    f"{{{name}}} in evolve.command could be evolve's or the config's. "
                    f"Write {{evolve.{name}}} or {{config.{name}}}."
                )
            unknown[name] = word
    for probe in space.probes():
        unknown = {n: word for n, word in unknown.items() if _lookup(n, own, probe) is ABSENT}
        if not unknown:
            return
    name = next(iter(unknown))
    keys = [*own, *(gene.place.key for gene in space.genes)]
    keys += _keys(space.config(space.baseline()))[1:]
    raise ConfigError(
        f"evolve.command has {{{name}}}, but the config has no such key. {nearest(name, keys)} "
        f"To pass the braces themselves, write {{{{{name}}}}}."
    )


def _python(name: str) -> str:
    """That of the active environment or, as under cron or in a notebook, evolve's own."""
    found = shutil.which(name) or ""
    marks = (Path(found).parent.parent / mark for mark in ("pyvenv.cfg", "conda-meta"))
    return found if found and any(mark.exists() for mark in marks) else sys.executable


def located(command: Sequence[str], folders: Sequence[Path]) -> list[str]:
    """The command with a program that exists. It runs in the last of `folders`.

    A program or script that is not found from there may lie beside the config.
    """
    words = list(command)
    for index, word in enumerate(command[:2]):
        if index == 0 and "/" not in word and shutil.which(word):
            continue
        path = Path(word).expanduser() if word.startswith("~/") else Path(word)
        # A long word, such as a script given inline, is no file name.
        files = [f / path for f in reversed(folders) if len(word) < 255 and (f / path).is_file()]
        if files and (index == 0 or files[0] != folders[-1] / word):
            words[index] = str(files[0])
    if command[0] in ("python", "python3"):
        words[0] = _python(command[0])
    if not _PLACEHOLDER.search(words[0]) and not shutil.which(words[0]):
        problem = "which is not a program that can be found. Check its name, or give its path."
        if Path(words[0]).is_file():
            problem = "which is not executable. Put its interpreter first, such as python or sh."
        raise bad_value("the program in evolve.command", command[0], problem)
    script = words[1] if words[1:] and re.fullmatch(r"[\w./~][\w./-]*\.py", words[1]) else None
    if script and Path(words[0]).name.startswith("python") and not (folders[-1] / script).exists():
        raise bad_value("the script in evolve.command", script, "but there is no such file.")
    return words
