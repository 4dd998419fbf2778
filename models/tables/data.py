"""From a `data` section to arrays of training and test rows, and new rows to more of the same."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolve.config import locate
from evolve.errors import ConfigError, InputError
from evolve.plugins import Arrays, Data, Facts
from evolve.schema import parse
from evolve.tables import Table, Wanted, open_table

from ..classes import MIN_ROWS
from ..copies import drop_copies
from ..splits import (
    CLASSIFICATION_METRICS,
    guess_of,
    is_held_out,
    with_parts,
    with_valid,
)
from ..synthetic import TABLES
from . import cautions, choice, columns, new_rows, targets
from .encoding import AS_NUMBERS, Encoding
from .kinds import Kinds
from .section import DataSection
from .spellings import merged
from .splitting import AT_RANDOM, Splitter, is_keyword

METRICS = {
    "regression": {"nll": "minimize", "rmse": "minimize", "mae": "minimize"},
    "classification": CLASSIFICATION_METRICS,
}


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


def _split_in_words(training: Arrays, test: Arrays | None, manner: str) -> str:
    count, held_out = training["fold"].max() + 1, is_held_out(training).sum()
    split = f"{count} folds" if count > 1 else f"{held_out:,} rows held out"
    return f"{split}, {manner}" + (f"; {len(test['y']):,} test rows" if test else "")


class _Encoded(NamedTuple):
    kinds: Kinds
    columns: list[columns.Column]
    inputs: NDArray[Any]
    notes: list[str]

    @classmethod
    def of(cls, table: Table, target: str, section: DataSection, encoding: Encoding) -> "_Encoded":
        kinds, notes = choice.kinds_of(table, target, section), list[str]()
        chosen = encoding.choose(table, kinds, notes)
        return cls(kinds, chosen, encoding.encode(table, chosen), notes)


def _refuse_one_target(table: Table, target: str, y: NDArray[Any], rows: str) -> None:
    if (y == y[0]).all():
        raise InputError(
            f"{table.source}: '{target}' is the same in every {rows}, apart from case and spacing. "
            "Name another target."
        )


def _facts(
    table: Table, section: DataSection, target: str, classes: list[Any] | None, encoded: _Encoded
) -> Facts:
    amounts = [target, *(name for name, kind in encoded.kinds.items() if kind == "numbers")]
    has_comma = "," in map(table.decimal_marks.get, amounts) and table.common_mark == ","
    return {
        "task": "classification" if classes else "regression",
        "target": target,
        "classes": classes,
        "columns": encoded.columns,
        "reading": new_rows.reading_of_new_rows(section, table),
        "rows": len(table),
        "layout": table.names,
    } | ({"decimal_comma": True} if has_comma else {})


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
    _refuse_one_target(whole, target, y, "row")
    if not classes and target not in map(whole.choose, section.numeric):
        cautions.refuse_gap_code(whole, target, y)
    encoded = _Encoded.of(whole, target, section, encoding)
    splitter = Splitter.of(whole, y, section, seed, encoded.kinds, encoded.inputs)
    has_share = isinstance(section.test, float)
    is_test = splitter.share(section.test) if has_share else np.zeros(len(y), bool)
    table = whole.rows(~is_test)
    if has_share:
        if len(table) < MIN_ROWS:
            raise ConfigError(f"data.test leaves only {len(table)} row(s) to train on. Lower it.")
        _refuse_one_target(table, target, y[~is_test], "row to train on")
        encoded = _Encoded.of(table, target, section, encoding)  # test rows have no say in it
    facts = _facts(table, section, target, classes, encoded)
    rows = {
        "training": {"inputs": encoded.inputs, "y": y[~is_test], "row": np.flatnonzero(~is_test)}
    }

    notes += merged(target, targets.labels_of(table, target)[1]) if classes else []
    notes += encoded.notes
    if encoding is AS_NUMBERS:
        notes += cautions.about_values(rows["training"], facts)
    if section.valid is None and not (section.group or section.order):
        notes += cautions.about_split(table, encoded.kinds, splitter.tie)
    for part, source in {"valid": section.valid, "test": section.test}.items():
        if source is not None and not (joins_valid if part == "valid" else has_share):
            other = new_rows.open_labelled(source, facts, section, notes)
            rows[part] = new_rows.labelled_rows(other, facts, encoding)
            notes += cautions.about_overlap(part, table, other, section)
    if has_share:
        rows["test"] = new_rows.labelled_rows(whole.rows(is_test), facts, encoding)
    if len(rows) > 1 + has_share and not is_keyword(whole, section.group, AT_RANDOM):
        drop_copies(rows, "row", notes)

    training, test, manner = rows["training"], rows.get("test"), splitter.manner
    facts["rows"] = len(kept := training.pop("row"))
    if "valid" in rows:
        training, manner = with_valid(training, rows["valid"]), "those of valid"
    else:
        training["fold"] = splitter.rows(kept).folds(section.folds)
    if not joins_valid:
        ends = np.searchsorted(kept, np.cumsum(list(map(len, parts))))
        training = with_parts(training, np.diff(ends, prepend=0).tolist())

    name = (name or "the DataFrame") + (f" and {len(parts) - 1} more" if parts[1:] else "")
    header = "" if table.has_header else ", with no header line"
    summary = [
        f"Data      {name}: {len(whole):,} rows of {len(whole.names):,} columns{header}",
        f"Task      {task} of '{target}'" + (f", {len(classes)} classes" if classes else ""),
        *notes,
        f"Split     {_split_in_words(training, test, manner)}",
    ]
    if splitter.tie:
        summary.append(f"          To split at random instead, give --group {AT_RANDOM}")
    is_text = classes and [k for k in encoded.kinds.values() if isinstance(k, str)] == ["text"]
    suited = "intents" if is_text else task
    guess = guess_of(training, classes)
    return Data(facts, training, test, METRICS[task], paths, summary, suited, guess)


def lone_input(facts: Facts) -> tuple[str, str] | None:
    first, *others = facts["columns"]
    is_lone = not others and columns.kind_of_input(first) == "numbers"
    return (first["name"], facts["target"]) if is_lone else None
