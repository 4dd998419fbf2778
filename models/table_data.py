"""The `data` section of a model for tables: reading, the task and the folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolve.config import locate
from evolve.errors import ConfigError, InputError
from evolve.plugins import Data, Facts
from evolve.schema import checked, integer, list_of, one_of, option, parse, text
from evolve.tables import Reading, Table, open_table
from evolve.tables.cells import folded, to_number
from evolve.tables.reader import MAX_LABELS

from . import columns as inputs
from .splits import ALWAYS_TRAINED, CLASSIFICATION_METRICS, assign_folds, with_parts, with_valid
from .synthetic import PROBLEMS

MIN_ROWS = 10
# Above this, one hold-out measures well enough and costs a fifth as much.
MAX_ROWS_FOR_FOLDS = 20_000
METRICS = {
    "regression": {"nll": "minimize", "rmse": "minimize", "mae": "minimize"},
    "classification": CLASSIFICATION_METRICS,
}
_SUMMARY_WORDS = {"total", "totals", "grand total", "sum", "average", "mean"}
# A class may be called "-" or "?".
_NO_LABEL = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "<na>"])


@dataclass(frozen=True)
class DataSection(Reading):
    train: tuple[str, ...] = option(list_of(text), ())
    synthetic: str | None = option(one_of(*PROBLEMS), None)
    valid: str | None = option(text, None)
    test: str | None = option(text, None)
    target: str | None = option(text, None)
    task: str | None = option(one_of(*METRICS), None)
    folds: int | None = option(integer(1, 100), None)
    drop: tuple[str, ...] = option(list_of(text), ())
    categorical: tuple[str, ...] = option(list_of(text), ())


def _task_of(table: Table, target: str) -> str:
    values, junk = table.try_numbers(target)
    if not inputs.mostly_numbers(values, junk):
        return "classification"
    levels = np.unique(values[np.isfinite(values)])
    # Codes count from 0 or 1. Other whole numbers, such as grades from 3 to 8, are amounts.
    are_codes = len(levels) <= 20 and (levels - np.arange(len(levels)) == levels[:1]).all()
    return (
        "classification"
        if len(levels) == 2 or (are_codes and levels[0] in (0, 1))
        else "regression"
    )


def _is_summary(table: Table) -> bool:
    """Whether the last row is a spreadsheet's total. A word that other rows have is a category."""
    return any(
        folded(cell).rstrip(":") in _SUMMARY_WORDS and (table.frame[name] == cell).sum() == 1
        for name, cell in table.frame.iloc[-1].items()
    )


def _labelled(table: Table, target: str, notes: list[str]) -> Table:
    if len(table) and _is_summary(table):
        notes.append(f"Left out  the summary row at the end ({table.place(-1)})")
        table = table.rows(np.arange(len(table)) < len(table) - 1)
    values, junk = table.try_numbers(target)
    if inputs.mostly_numbers(values, junk):  # among numbers, "?" or -200.0 is no label
        labelled = junk | ~np.isnan(values)
    else:
        labelled = table.text(target, _NO_LABEL) != ""
    if not labelled.all():
        first = table.place(int(labelled.argmin()))
        notes.append(f"Left out  {(~labelled).sum():,} row(s) with no '{target}' (first: {first})")
    return table.rows(labelled)


def _classes_of(table: Table, target: str) -> list[Any]:
    """The labels as first written, in order; as integers if they all are."""
    first_written: dict[str, str] = {}
    for label in table.distinct(target, _NO_LABEL)[1][:-1]:
        first_written.setdefault(inputs.category_of(label), label)
    labels = list(first_written.values())
    if len(labels) > min(MAX_LABELS, max(2, len(table) / 2)):
        raise InputError(
            f"{table.source}: '{target}' has {len(labels):,} different labels in {len(table):,} "
            "rows, too many to learn. Name another target or, for amounts, --task regression."
        )
    if any(to_number(label, ".") is None for label in labels):
        return sorted(labels)
    labels.sort(key=lambda label: to_number(label, ".") or 0.0)
    as_integers = [round(to_number(label, ".") or 0) for label in labels]
    return as_integers if list(map(str, as_integers)) == labels else list(labels)


def _target_values(table: Table, target: str, classes: list[Any] | None) -> NDArray[Any]:
    if classes is None:
        return table.numbers(target, ", or give --task classification")
    position = {inputs.category_of(str(label)): index for index, label in enumerate(classes)}
    codes, labels = table.distinct(target, _NO_LABEL)
    found = np.array([position.get(inputs.category_of(label), -1) for label in labels])[codes]
    if (found < 0).any():
        row = int(found.argmin())
        raise InputError(
            f"{table.place(row)}: the class '{labels[codes[row]]}' is not in the training rows. "
            "Correct it, or add rows of that class to them."
        )
    return found


def _open_training_tables(section: DataSection, paths: Sequence[Path]) -> list[tuple[Table, str]]:
    """Each with its own spelling of the target."""
    if section.synthetic and not paths:
        x, y = PROBLEMS[section.synthetic]()
        return [(Table(pd.DataFrame({"x": x, "y": y}), section.synthetic, Reading(), "row"), "y")]
    if not paths or not (target := section.target):
        raise ConfigError(
            "data.train and data.target must name a table and the column to predict. "
            "Add them, or give --set data.train=FILE --set data.target=COLUMN."
        )
    tables = (open_table(path, [target], [target, *section.categorical], section) for path in paths)
    return [(table, table.find(target)) for table in tables]


def _choose_columns(
    table: Table, target: str, has_classes: bool, section: DataSection, notes: list[str]
) -> list[inputs.Column]:
    dropped, categorical = (set(map(table.find, n)) for n in (section.drop, section.categorical))
    found = {
        name: "as asked" if name in dropped else inputs.describe(table, name, name in categorical)
        for name in table.names
        if name != target
    }
    columns = [column for column in found.values() if not isinstance(column, str)]
    left_out = ", ".join(f"{name} ({why})" for name, why in found.items() if isinstance(why, str))
    if not columns:
        raise InputError(
            f"{table.source} has no column to predict '{target}' from; left out: "
            f"{left_out or 'none'}. Add columns of numbers or categories."
        )
    texts = inputs.text_columns(columns)
    listed = f" ({', '.join(texts[:12])}{', ...' if len(texts) > 12 else ''})" if texts else ""
    notes.append(
        f"Inputs    {len(columns) - len(texts)} of numbers, {len(texts)} of categories{listed}"
    )
    if left_out:
        notes.append(f"Left out  {left_out}")
    for name in [*texts, *([target] if has_classes else [])]:
        if spellings := inputs.merged_spellings(table, name):
            notes.append(f"Merged    spellings in '{name}', such as {' and '.join(spellings)}")
    return columns


def _open_like_training(data: Any, facts: Facts, also: Sequence[str] = ()) -> Table:
    names = [column["name"] for column in facts["columns"]]
    texts = [*inputs.text_columns(facts["columns"]), *also]
    return open_table(data, [*names, *also], texts, Reading(**facts["reading"]))


def encode_rows(data: Any, facts: Facts, **reading: Any) -> NDArray[np.float64]:
    facts = {**facts, "reading": facts["reading"] | checked(Reading, "data", reading)}
    table = _open_like_training(data, facts)
    table.warn_of_gaps()
    return inputs.encode(table, facts["columns"])


def _read_labelled(path: Path, facts: Facts, notes: list[str]) -> dict[str, NDArray[Any]]:
    table = _open_like_training(path, facts, [facts["target"]])
    target = table.find(facts["target"])
    table = _labelled(table, target, notes)
    if not len(table):
        raise InputError(f"{path} has no row with a value of '{target}'. Fill that column.")
    y = _target_values(table, target, facts["classes"])
    return {"inputs": inputs.encode(table, facts["columns"]), "y": y}


def read(written: Any, folders: Sequence[Path], seed: int) -> Data:
    section = parse(DataSection, "data", written or {})
    train_paths = [locate("data.train", name, folders) for name in section.train]
    opened, notes = _open_training_tables(section, train_paths), list[str]()
    target, parts = opened[0][1], [_labelled(table, name, notes) for table, name in opened]
    for part in (part for part in parts if len(part) < MIN_ROWS):
        raise InputError(
            f"{part.source} has {len(part)} row(s) with a value of '{target}'. "
            f"Give at least {MIN_ROWS}."
        )
    table = parts[0].followed_by(parts[1:])
    task = section.task or _task_of(table, target)
    classes = _classes_of(table, target) if task == "classification" else None
    y = _target_values(table, target, classes)
    if (y == y[0]).all():
        raise InputError(
            f"{table.source}: '{target}' is the same in every row, apart from case and spacing. "
            "Name another target."
        )
    facts: Facts = {
        "task": task,
        "target": target,
        "classes": classes,
        "columns": _choose_columns(table, target, bool(classes), section, notes),
        "reading": {
            "encoding": section.encoding,
            "decimal": section.decimal,
            "missing": list(section.missing),
        },
        "rows": len(table),
    }
    training = {"inputs": inputs.encode(table, facts["columns"]), "y": y}
    paths = {
        part: locate(f"data.{part}", name, folders)
        for part in ("valid", "test")
        if (name := getattr(section, part))
    }
    sources = [*train_paths, *paths.values()]
    if len(set(sources)) < len(sources):
        raise ConfigError(
            "train, valid and test share a file, which flatters the scores. Give each its own rows."
        )
    if "valid" in paths:
        training = with_valid(training, _read_labelled(paths["valid"], facts, notes))
    else:
        folds = section.folds or (5 if len(y) <= MAX_ROWS_FOR_FOLDS else 1)
        training["fold"] = assign_folds(y, folds, seed)
    training = with_parts(training, list(map(len, parts)))
    test = _read_labelled(paths["test"], facts, notes) if "test" in paths else None

    count, held_out = training["fold"].max() + 1, (training["fold"] != ALWAYS_TRAINED).sum()
    split = f"{count} folds" if count > 1 else f"{held_out:,} rows held out"
    name = section.train[0] if section.train else table.source
    name += f" and {len(parts) - 1} more" if parts[1:] else ""
    summary = [
        f"Data      {name}: {len(y):,} rows; {split}"
        + (f"; {len(test['y']):,} test rows" if test else ""),
        f"Task      {task} of '{target}'" + (f", {len(classes)} classes" if classes else ""),
        *notes,
    ]
    return Data(facts, training, test, METRICS[task], sources, summary, task)
