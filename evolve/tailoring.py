"""What an individual's config gets besides its genes: its part of the data, and its own paths."""

import re
from collections.abc import Sequence
from pathlib import Path

from . import deeppavlov
from .config import Concrete
from .errors import ConfigError, bad_value
from .settings import Settings

_FIRST_PART = re.compile(r"(.*_)0(\.[^/_]*)?", re.DOTALL)


def _data_section(config: Concrete) -> str:
    for name in ("dataset_reader", "data"):
        if isinstance(config.get(name), dict) and "train" in config[name]:
            return name
    raise ConfigError(
        "train_partition needs the first train file, such as train_0.csv, as data.train or "
        "dataset_reader.train. Add it."
    )


def train_files(config: Concrete, count: int) -> list[str]:
    section = _data_section(config)
    first = config[section]["train"]
    if not isinstance(first, str) or not (match := _FIRST_PART.fullmatch(first)):
        raise bad_value(
            f"{section}.train",
            first,
            f"but train_partition needs files from name_0.ext to name_{count - 1}.ext. "
            "Split the data so, and name the first.",
        )
    return [f"{match[1]}{part}{match[2] or ''}" for part in range(count)]


def check(config: Concrete, settings: Settings, folders: Sequence[Path]) -> None:
    """Only the objective knows where it reads from, so parts are looked for beside the first."""
    deeppavlov.check(config, settings)
    if settings.train_partition == 1:
        return
    first, *others = train_files(config, settings.train_partition)
    base = deeppavlov.expanded(str(config[_data_section(config)].get("data_path", "")), config)
    for folder in (folder / base for folder in folders if (folder / base / first).exists()):
        for name in (name for name in others if not (folder / name).exists()):
            problem = f"but there is no file {folder / name}. Add it, or lower the number."
            raise bad_value("evolve.train_partition", settings.train_partition, problem)


def saves_beside_weights(config: Concrete) -> bool:
    return bool(deeppavlov.is_pipeline(config) or deeppavlov.folder_variable(config))


def tailored(
    config: Concrete, settings: Settings, generation: int, folder: Path, parent: Path | None = None
) -> Concrete:
    """`folder` and `parent` are those of individuals."""
    if (parts := settings.train_partition) > 1:
        section, file = _data_section(config), train_files(config, parts)[generation % parts]
        config = config | {section: config[section] | {"train": file}}
    if saves_beside_weights(config):
        return deeppavlov.placed(config, settings, folder, parent)
    return config
