"""From a `data` section to arrays of training and test rows, and new rows to more of the same."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolve.config import locate
from evolve.errors import ConfigError, InputError
from evolve.plugins import Arrays, Data, Facts, Inputs
from evolve.schema import checked, parse
from evolve.tables import Reading, Table, Wanted, open_table

from ..classes import MIN_ROWS
from ..splits import (
    CLASSIFICATION_METRICS,
    guess_of,
    is_held_out,
    with_parts,
    with_valid,
)
from ..synthetic import TABLES
from . import cautions, choice, columns, targets
from .section import DataSection
from .spellings import merged
from .splitting import Splitter

METRICS = {
    "regression": {"nll": "minimize", "rmse": "minimize", "mae": "minimize"},
    "classification": CLASSIFICATION_METRICS,
}


@dataclass(frozen=True)
class Encoding:
    """How a model picks its inputs among a table's columns, and turns rows into an array."""

    choose: Callable[[Table, choice.Kinds, list[str]], list[columns.Column]] = choice.choose
    encode: Callable[[Table, list[columns.Column]], NDArray[Any]] = columns.encode


AS_NUMBERS = Encoding()


def _located(section: DataSection, folders: Sequence[Path]) -> tuple[DataSection, list[Path]]:
    """The section with paths for its names of files, and those paths."""

    def found(key: str, source: Any) -> Any:
        return locate(f"data.{key}", source, folders) if isinstance(source, str) else source

    train = tuple(found("train", source) for source in section.train)
    valid, test = found("valid", section.valid), found("test", section.test)
    sources = [source for source in (*train, valid, test) if source is not None]
    if len({s if isinstance(s, Path) else id(s) for s in sources}) < len(sources):
        raise ConfigError(
            "train, valid and test share a file, which flatters the scores. Give each its own rows."
        )
    paths = [source for source in sources if isinstance(source, Path)]
    return replace(section, train=train, valid=valid, test=test), paths


def _open_parts(section: DataSection, sources: Sequence[Any], notes: list[str]) -> list[Table]:
    """The rows of each that have a target."""
    if not sources or not (target := section.target):
        raise ConfigError(
            "data.train and data.target must name a table and the column to predict. Add them, "
            "or give --set data.train=FILE --set data.target=COLUMN. To try it on generated rows, "
            f"give --set data.synthetic=NAME, one of {', '.join(TABLES)}."
        )
    texts = [target, *section.categorical, *section.text, *filter(None, [section.group])]
    tables = (open_table(source, Wanted([target], texts), section) for source in sources)
    parts = [targets.labelled(table, table.choose(target), notes) for table in tables]
    for part in (part for part in parts[: len(section.train)] if len(part) < MIN_ROWS):
        raise InputError(
            f"{part.source} has {len(part)} row(s) with a value of '{part.choose(target)}'. "
            f"Give at least {MIN_ROWS}."
        )
    return parts


def _wanted(facts: Facts, also: Sequence[str] = ()) -> Wanted:
    names = [*dict.fromkeys(column["name"] for column in facts["columns"]), *also]
    layout = facts.get("layout", [])
    without_target = [name for name in layout if name != facts["target"]]
    texts = [*columns.as_written(facts["columns"]), *also]
    return Wanted(names, texts, [layout, without_target, names])


def _open_new_rows(data: Any, facts: Facts, reading: Reading) -> Table:
    """Under no header, a lone text input is the whole line, unless each line has its class too."""
    wanted = _wanted(facts)
    kinds = {columns.kind_of_input(column) for column in facts["columns"]}
    if reading.header != "no" or kinds != {"text"} or len(wanted.names) > 1:
        return open_table(data, wanted, reading)
    with suppress(InputError):
        if len((table := open_table(data, wanted, reading)).names) > 1:
            targets.values_of(table, table.find(facts["target"]), facts["classes"])
            return table
    return open_table(data, replace(wanted, layouts=[list(wanted.names)]), reading)


def encode(
    data: Any, facts: Facts, reading: Mapping[str, Any], encoding: Encoding = AS_NUMBERS
) -> Inputs:
    said = Reading(**facts["reading"] | checked(Reading, "data", reading))
    table = _open_new_rows(data, facts, said)
    table.warn_of_gaps()
    return Inputs(encoding.encode(table, facts["columns"]))


def _labelled_rows(table: Table, facts: Facts, encoding: Encoding) -> Arrays:
    y = targets.values_of(table, table.find(facts["target"]), facts["classes"])
    return {"inputs": encoding.encode(table, facts["columns"]), "y": y}


def _open_labelled(source: Any, facts: Facts, section: DataSection, notes: list[str]) -> Table:
    reading = Reading(**facts["reading"], sheet=section.sheet)
    table = open_table(source, _wanted(facts, [facts["target"]]), reading)
    target = table.find(facts["target"])
    if not len(table := targets.labelled(table, target, notes)):
        raise InputError(f"{table.source} has no row with a value of '{target}'. Fill that column.")
    return table


def _reading_of_new_rows(section: DataSection, table: Table) -> dict[str, Any]:
    usual = {"encoding": section.encoding, "decimal": section.decimal}
    rare = {"dates": section.dates, "header": None if table.has_header else "no"}
    return usual | {"missing": list(section.missing)} | {k: v for k, v in rare.items() if v}


def _split_in_words(training: Arrays, test: Arrays | None, manner: str) -> str:
    count, held_out = training["fold"].max() + 1, is_held_out(training).sum()
    split = f"{count} folds" if count > 1 else f"{held_out:,} rows held out"
    return f"{split}, {manner}" + (f"; {len(test['y']):,} test rows" if test else "")


def read(written: Any, folders: Sequence[Path], seed: int, encoding: Encoding = AS_NUMBERS) -> Data:
    section, notes = parse(DataSection, "data", written or {}), list[str]()
    name = next((source for source in section.train if isinstance(source, str)), None)
    if section.synthetic and not section.train:
        name, generated = section.synthetic, TABLES[section.synthetic]()
        section = replace(section, train=(generated,), target=list(generated)[-1])
    section, paths = _located(section, folders)
    joins_valid = section.valid is not None and section.folds not in (None, 1)
    parts = _open_parts(section, [*section.train, *[section.valid] * joins_valid], notes)
    whole, target = parts[0].followed_by(parts[1:]), parts[0].choose(section.target or "")

    task = section.task or targets.task_of(whole, target)
    classes = targets.classes_of(whole, target) if task == "classification" else None
    y = targets.values_of(whole, target, classes)
    splitter, has_share = Splitter.of(whole, y, section, seed), isinstance(section.test, float)
    is_test = splitter.share(section.test) if has_share else np.zeros(len(y), bool)
    table, splitter = whole.rows(~is_test), splitter.rows(~is_test)
    if len(table) < MIN_ROWS:
        raise ConfigError(f"data.test leaves only {len(table)} row(s) to train on. Lower it.")
    if (splitter.y == splitter.y[0]).all():
        raise InputError(
            f"{table.source}: '{target}' is the same in every row{' to train on' * has_share}, "
            "apart from case and spacing. Name another target."
        )
    if classes:
        notes += merged(target, targets.labels_of(table, target)[1])

    kinds = choice.kinds_of(table, target, section)
    facts: Facts = {
        "task": task,
        "target": target,
        "classes": classes,
        "columns": encoding.choose(table, kinds, notes),
        "reading": _reading_of_new_rows(section, table),
        "rows": len(table),
        "layout": table.names,
    }
    training, manner = _labelled_rows(table, facts, encoding), splitter.manner
    if encoding is AS_NUMBERS:
        notes += cautions.about_values(training, facts)
    if section.valid is None and not (section.group or section.order):
        notes += cautions.about_random_folds(table, kinds)

    def set_aside(part: str, source: Any) -> Arrays:
        other = _open_labelled(source, facts, section, notes)
        rows = _labelled_rows(other, facts, encoding)
        notes.extend(cautions.about_overlap(part, (table, training), (other, rows), section))
        return rows

    test = _labelled_rows(whole.rows(is_test), facts, encoding) if has_share else None
    if section.test is not None and not has_share:
        test = set_aside("test", section.test)
    if section.valid is None or joins_valid:
        training["fold"] = splitter.folds(section.folds)
    else:
        training, manner = with_valid(training, set_aside("valid", section.valid)), "those of valid"
    if not joins_valid:
        ends = np.cumsum(list(map(len, parts)))[:-1]
        training = with_parts(training, [int(own.sum()) for own in np.split(~is_test, ends)])

    name = (name or "the DataFrame") + (f" and {len(parts) - 1} more" if parts[1:] else "")
    header = "" if table.has_header else ", with no header line"
    summary = [
        f"Data      {name}: {len(whole):,} rows of {len(whole.names):,} columns{header}",
        f"Task      {task} of '{target}'" + (f", {len(classes)} classes" if classes else ""),
        *notes,
        f"Split     {_split_in_words(training, test, manner)}",
    ]
    is_text = classes and [kind for kind in kinds.values() if isinstance(kind, str)] == ["text"]
    suited = "intents" if is_text else task
    guess = guess_of(training, classes)
    return Data(facts, training, test, METRICS[task], paths, summary, suited, guess)


def lone_input(facts: Facts) -> tuple[str, str] | None:
    first, *others = facts["columns"]
    is_lone = not others and columns.kind_of_input(first) == "numbers"
    return (first["name"], facts["target"]) if is_lone else None
