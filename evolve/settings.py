"""The settings of a run. One field here gives the config key, the keyword argument and the flag."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import PurePath
from typing import Any

from .errors import ConfigError, bad_value
from .schema import Check, boolean, duration, integer, list_of, number, one_of, option, size, text
from .units import span

DEFAULT_GENERATIONS = 20
# With two, a population of twice the slots left them idle a sixth of the time, and found no more.
OVERLAPPING_GENERATIONS = 3
# A copy needs to differ from its donor, and only a little.
PBT_DEFAULTS = {"mutation_probability": 1.0, "mutation_power": 0.2}
OBJECTIVES = ("function", "command", "model")
PROGRAMS = {".py", ".sh", ".bash", ".r", ".jl", ".pl", ".rb", ".js", ".lua", ".m"}
# If one of these differs between two runs, so may the score of one config.
SCORING = (*OBJECTIVES, "metric", "direction", "repeats", "folds", "train_partition")


def _setting(check: Check, default: Any, group: str, description: str, also: str = "") -> Any:
    """`also` is DeepPavlov's spelling of the flag."""
    return option(check, default, group=group, description=description, also=also)


def _word(key: str, value: Any) -> str:
    if isinstance(value, Mapping) and list(value.values()) == [None]:
        return f"{{{next(iter(value))}}}"  # what YAML makes of {config} without quotes
    if isinstance(value, Mapping | list | tuple):
        raise bad_value(key, value, "but it must be one word. Put it in quotes.")
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)


def _command(key: str, value: Any) -> list[str]:
    words = value
    if isinstance(value, str):
        try:
            words = shlex.split(value)
        except ValueError:
            raise bad_value(key, value, "which has a quote that is not closed.") from None
        if operators := {"|", "||", "&&", ";", "<", ">", ">>", "2>&1"}.intersection(words):
            problem = f"but no shell runs it, so {min(operators)} does nothing. Use a script."
            raise bad_value(key, value, problem)
    if not (clean := list(list_of(_word)(key, words))) or not clean[0]:
        raise bad_value(key, value, "but it must start with a program.")
    return clean


def _memory(key: str, value: Any) -> float:
    if (limit := size(key, value)) < 1e6:
        raise bad_value(key, value, "which is less than a megabyte. Give a unit, as in 4GB.")
    return limit


def _path_or_nothing(key: str, value: Any) -> str | None:
    return None if value == "" else text(key, value)


def _ordinals(key: str, value: Any) -> str:
    spelled = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    spelled = spelled.replace(" ", "") or "-1"
    if not re.fullmatch(r"-1|\d+(,\d+)*", spelled):
        raise bad_value(
            key, value, "but it must list GPU positions like 0,1, or be -1 for the CPU."
        )
    return spelled


def _cluster(key: str, value: Any) -> str | None:
    if value is False or str(value).lower() in ("off", "none"):
        return None
    match = re.fullmatch(r"auto|(\[[\da-fA-F:.]+\]|[\w.-]+):(?P<port>\d{1,5})", str(value))
    if not match or int(match["port"] or 0) > 65535:
        problem = "but it must be auto, or the HOST:PORT that 'ray start --head' has printed."
        raise bad_value(key, value, f"{problem} evolve never starts a cluster.")
    return str(value)


def _generations(key: str, value: Any) -> int:
    return -1 if str(value) == "-1" else integer(1)(key, value)


def _starting_point(key: str, value: Any) -> Any:
    from .config import plain

    value = getattr(value, "config", value)  # such as run.best
    if not isinstance(value, Mapping | str | os.PathLike) or value == "":
        raise bad_value(key, value, "but it must be a config, or the path of a config or a run.")
    return plain(value, key)


def _initial(key: str, value: Any) -> list[Any] | None:
    return list(list_of(_starting_point)(key, value)) or None


@dataclass(frozen=True)
class Settings:
    function: str | None = _setting(
        text, None, "objective", "your objective, as file.py:name or module:name"
    )
    command: list[str] | None = _setting(
        _command, None, "objective", "any program instead, with {config} or {dotted.key} in it"
    )
    model: str | None = _setting(
        text, None, "objective", "a built-in model, such as mlp or sklearn"
    )
    direction: str | None = _setting(
        one_of("minimize", "maximize"), None, "objective", "minimize or maximize"
    )
    metric: str | None = _setting(
        text, None, "objective", "which returned value counts, as a dotted path"
    )
    repeats: int = _setting(
        integer(1, 1000), 1, "objective", "trainings per individual, whose scores are averaged"
    )
    folds: int | None = _setting(
        integer(2, 100_000), None, "objective", "call it once for each fold, and average the scores"
    )
    train_partition: int = _setting(
        integer(1, 100_000),
        1,
        "objective",
        "generations take turns on so many train files, from name_0.ext on",
        "train_partition",
    )

    strategy: str = _setting(
        one_of("genetic", "pbt", "random", "grid"),
        "genetic",
        "search",
        "genetic, pbt, random or grid",
    )
    screening: str = _setting(
        one_of("gp", "trees", "off"), "gp", "search", "what picks the children: gp, trees or off"
    )
    early_stopping: str = _setting(one_of("median", "off"), "median", "search", "median or off")
    initial: list[Any] | None = _setting(
        _initial, None, "search", "a config file or an earlier run to start from"
    )
    start_from_population: int | None = _setting(
        integer(0), None, "search", "the saved population to go on from", "start_from_population"
    )
    path_to_population: str | None = _setting(
        _path_or_nothing, None, "search", "its folder, or that of its run", "path_to_population"
    )
    constraint: str | None = _setting(
        text, None, "search", "f(config) that says whether to train it, as file.py:name"
    )
    population: int = _setting(
        integer(1, 100_000), 8, "search", "individuals per generation, elites included", "p_size"
    )
    elites: int | None = _setting(
        integer(0), None, "search", "how many of the best are carried over (default: a quarter)"
    )
    overlap: bool = _setting(
        boolean, False, "search", "breed ahead, so that no slot waits for a generation to end"
    )
    keep_weights: bool = _setting(
        boolean, False, "search", "elites go on training from their weights", "elitism_with_weights"
    )
    key_main_model: str = _setting(
        text, "main", "search", "marks the DeepPavlov component that keeps them", "key_main_model"
    )
    crossover_probability: float = _setting(
        number(0, 1), 0.7, "search", "chance that a pair crosses", "p_cross"
    )
    crossover_power: float = _setting(
        number(0, 1), 0.25, "search", "share of the genes exchanged, at least one", "pow_cross"
    )
    mutation_probability: float = _setting(number(0, 1), 0.3, "search", "chance per gene", "p_mut")
    mutation_power: float = _setting(
        number(0, 1, "(]"), 0.5, "search", "largest step, as a share of the gene's range", "pow_mut"
    )
    exploit: str = _setting(
        one_of("ttest", "truncation", "off"),
        "ttest",
        "search",
        "how pbt replaces members: ttest, truncation or off",
    )
    confidence: float = _setting(
        number(0.5, 1, "[)"), 0.8, "search", "how sure the t-test must be that another is better"
    )
    window: int = _setting(integer(2, 1000), 10, "search", "the last reports that it compares")
    stack: int | None = _setting(
        integer(1, 1024),
        None,
        "search",
        "a built-in model's members that pbt trains as one (default: 16 on a GPU, else 1)",
    )
    seed: int = _setting(integer(0), 0, "search", "the source of every random draw")

    generations: int | None = _setting(
        _generations,
        None,
        "limits",
        "-1 never ends (default, if no limit is given: 20)",
        "iterations",
    )
    evaluations: int | None = _setting(integer(1), None, "limits", "individuals to train")
    time: float | None = _setting(
        duration, None, "limits", "running time over all resumes, like 90s, 10m or 2d"
    )
    target_score: float | None = _setting(number(), None, "limits", "a score that is good enough")
    patience: int | None = _setting(integer(1), None, "limits", "generations with no better score")
    patience_steps: int | None = _setting(
        integer(1), None, "limits", "under pbt, training steps with no better score"
    )
    min_gain: float = _setting(
        number(0), 0.0, "patience", "by how much a score must be better to count as better"
    )

    gpus: str | None = _setting(
        _ordinals, None, "slots", "positions in CUDA_VISIBLE_DEVICES, -1 for the CPU (default: all)"
    )
    per_gpu: int = _setting(integer(1, 1024), 1, "slots", "workers on each GPU")
    gpus_per_job: int = _setting(integer(1, 1024), 1, "slots", "GPUs that each worker sees")
    workers: int | None = _setting(
        integer(0, 4096),
        None,
        "slots",
        "0 trains in this process (default: fill the GPUs or cores)",
    )
    ray: str | None = _setting(
        _cluster,
        None,
        "slots",
        "train on the Ray cluster at HOST:PORT or auto; off for this machine",
    )
    threads: int = _setting(integer(1, 4096), 1, "slots", "threads of each worker")
    timeout: float | None = _setting(
        duration,
        None,
        "slots",
        "limit per individual (default: a day at first, then 20 times the longest)",
    )
    memory: float | None = _setting(
        _memory, None, "slots", "limit per individual with all its processes, like 4GB"
    )

    ensemble: str = _setting(
        one_of("greedy", "top_k", "off"), "greedy", "ensemble", "greedy, top_k or off"
    )
    ensemble_size: int = _setting(integer(1, 1000), 16, "ensemble", "most members")
    predict: str | None = _setting(
        text, None, "ensemble", "f(config, weights, data) of your own model, as file.py:name"
    )

    out: str | None = _setting(text, None, "folder", "the run folder (default: a new one in runs/)")
    keep_disk: float = _setting(
        size, 10e9, "folder", "room for weights, like 500MB (default: 10GB)"
    )

    @property
    def elite_count(self) -> int:
        if self.elites is not None or self.strategy != "genetic":
            return self.elites or 0
        return min(max(1, self.population // 4), self.population - 1)

    @property
    def stops_early(self) -> bool:
        """A grid compares every config in full, and curves on other data do not compare."""
        is_search = self.strategy in ("genetic", "random")
        return self.early_stopping != "off" and is_search and self.train_partition == 1

    @property
    def inherits_weights(self) -> bool:
        return self.keep_weights or self.strategy in ("pbt", "replay")

    @property
    def retrains_elites(self) -> bool:
        return self.inherits_weights or self.train_partition > 1

    @property
    def trained_per_generation(self) -> int:
        return self.population - (0 if self.retrains_elites else self.elite_count)

    @property
    def generations_at_once(self) -> int:
        return OVERLAPPING_GENERATIONS if self.overlap and not self.retrains_elites else 1

    @property
    def most_jobs(self) -> int:
        """No more slots than these can ever be busy."""
        return self.population * self.generations_at_once

    @property
    def scripts(self) -> list[str]:
        """The names that may be files with the objective's code."""
        file = (self.function or "").rpartition(":")[0]
        command = self.command or []
        later = [word for word in command[2:] if PurePath(word).suffix.lower() in PROGRAMS]
        words = [file] if file.endswith(".py") else command[:2] + later
        return [word for word in words if re.fullmatch(r"[^\n{]{1,250}\.\w{1,4}", word)]

    @property
    def limits(self) -> dict[str, float]:
        """The limits in force, by name. A grid needs none: it ends by itself."""
        given = {name: getattr(self, name) for name in names_in("limits")}
        given = {name: value for name, value in given.items() if value is not None}
        return given if given or self.strategy == "grid" else {"generations": DEFAULT_GENERATIONS}

    @property
    def limits_in_words(self) -> str:
        limits = self.limits.items()
        return ", ".join(f"{n} {span(v) if n == 'time' and v < 1e12 else v}" for n, v in limits)

    def check(self) -> None:
        """Refuse settings that are valid one by one but not together."""
        named = [f"evolve.{n} is {getattr(self, n)!r}" for n in OBJECTIVES if getattr(self, n)]
        if len(named) > 1:
            raise ConfigError(f"{' and '.join(named)}, but a run has one objective. Keep one.")
        if not named:
            raise ConfigError(
                "no objective is named. In the top-level 'evolve:' section, add "
                "'function: train.py:train', 'command: python train.py {config}' or 'model: mlp'."
            )
        if not self.model and not self.direction:
            raise ConfigError(
                "evolve.direction is missing. Set it to minimize if a lower score is better, "
                "or else to maximize." + (" Flags go before the --." if self.command else "")
            )
        if self.model and self.predict:
            raise bad_value(
                "evolve.predict",
                self.predict,
                "but built-in models predict by themselves. Remove it.",
            )
        if self.model and self.folds:
            raise bad_value("evolve.folds", self.folds, "but a built-in model takes data.folds.")
        if self.folds and self.inherits_weights:
            raise ConfigError("folds cannot share kept weights: they have seen every fold's rows.")
        if self.overlap and self.retrains_elites and self.strategy != "replay":
            other = "train_partition" if self.train_partition > 1 else "keep_weights"
            raise ConfigError(
                f"overlap does not go with {'pbt' if self.strategy == 'pbt' else other}, under "
                "which each generation goes on from the one before it. Turn overlap off."
            )
        if self.ray and self.workers == 0:
            raise ConfigError("workers 0 trains in this process, and ray on a cluster. Keep one.")
        if self.initial and self.path_to_population:
            raise ConfigError("initial and start_from_population both say how to begin. Keep one.")
        if self.strategy == "pbt" and (self.elites or self.population < 2):
            raise ConfigError("pbt needs a population of 2 or more, and no elites: all go on.")
        if self.patience_steps and self.strategy != "pbt":
            raise ConfigError("patience_steps is for the strategy pbt. Use patience instead.")
        if self.keep_weights and not self.elite_count and self.strategy not in ("pbt", "replay"):
            raise ConfigError(
                "keep_weights is on, but there are no elites. Set 'elites' to 1 or more."
            )
        if self.elite_count >= self.population:
            raise bad_value(
                "evolve.elites",
                self.elites,
                f"which leaves no room for children. Keep it below {self.population}.",
            )


def is_from_python(function: str | None) -> bool:
    """A function that was passed in Python has only a label as its setting, such as `<train>`."""
    return (function or "").startswith("<")


def names_in(*groups: str) -> list[str]:
    return [item.name for item in fields(Settings) if item.metadata["group"] in groups]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


# The other settings decide what is trained, so a run keeps them.
ADJUSTABLE = [
    name for name in names_in("limits", "patience", "slots", "ensemble", "folder") if name != "out"
]
