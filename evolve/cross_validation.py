"""What `evolve paramsearch` adds to a run: its folds, and the file of the winning config."""

import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from . import deeppavlov
from .commands.arguments import located
from .config import Config, bundled_configs, locate
from .errors import ConfigError, InputError, in_file, one_line
from .run import Run
from .schema import LEAVE_ONE_OUT, parse
from .settings import Settings
from .space import Space
from .store.files import config_json, to_json, write_json


def _rows_of_pipeline(config: Config, settings: Settings) -> int:
    space = Space(config.body)
    python = located(settings.command or [], config.folders)[0]
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "config.json")).write_text(to_json(space.config(space.baseline())))
        command = [python, deeppavlov.FOLD_SCRIPT, str(path)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = one_line(done.stderr.strip().rpartition("\n")[2])
        raise ConfigError(f"DeepPavlov cannot read its data ({cause}). Mend that first.")
    return int(done.stdout.split()[-1])


def _rows_of_tables(config: Config) -> int:
    from .tables import Reading, Wanted, open_table

    section = config.body.get("data")
    if not isinstance(section, dict) or not isinstance(section.get("train"), str):
        raise ConfigError(
            "--folds loo needs the number of rows, but there is no table under data.train to "
            "count them in. Give that number as --folds N."
        )
    keys = [key for key in ("train", "valid") if section.get(key)]
    paths = [locate(f"data.{key}", section[key], config.folders) for key in keys]
    said = {item.name: section[item.name] for item in fields(Reading) if item.name in section}
    return sum(len(open_table(path, Wanted(), parse(Reading, "data", said))) for path in paths)


def with_folds(config: Config, settings: Settings, folds: int | str) -> Config:
    """A built-in model makes the folds itself. Any other objective is told which to hold out."""
    if str(folds) == "1":
        raise InputError("--folds is 1, but it takes 2 or more, or loo. Without it, valid is used.")
    if settings.model:
        if not isinstance(data := config.body.get("data") or {}, dict):
            return config  # the model says what is wrong with it
        return replace(config, body=config.body | {"data": data | {"folds": folds}})
    if str(folds).lower() == LEAVE_ONE_OUT:
        is_pipeline = deeppavlov.is_pipeline(config.body) and settings.command
        with in_file(config.source):
            folds = _rows_of_pipeline(config, settings) if is_pipeline else _rows_of_tables(config)
    return replace(config, settings={**config.settings, "folds": folds})


def _is_cut_short(run: Run) -> bool:
    return (
        run.settings.strategy == "grid"
        and len(run.records) < run.space.size
        and run.state.ended_by != "exhausted"
    )


def save_winner(run: Run, config: Config, is_file: bool) -> Path:
    """In `config`'s own form, so without the folds. Only a whole grid replaces an earlier one."""
    space = Space(config.body)
    winner = space.config_of(run.records[run.best.name].genes)
    is_own = is_file and config.folder not in {
        p.resolve().parent for p in bundled_configs().values()
    }
    folder = config.folder if is_own and not _is_cut_short(run) else run.folder
    path = folder / f"{Path(config.source).stem}_cvbest.json"
    write_json(path, winner, config_json)
    return path


def verdict(run: Run, path: Path) -> Iterator[str]:
    def spelled(value: Any) -> str:
        return one_line(to_json(value))

    best = run.best
    label = "So far" if _is_cut_short(run) else "Winner"
    yield f"{label:<10}{run.settings.metric or 'score'} {best.score:.6g}, with"
    yield from (f"          {key} = {spelled(value)}" for key, value in best.params.items())
    yield f"Wrote     {path}"
    scores = [result.scores for result in run.best_first if result.scores]
    if run.settings.folds and all(min(each) == max(each) for each in scores):
        yield "Caution   all folds of a config scored alike. Does it read trial.fold, or {fold}?"
