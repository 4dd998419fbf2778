"""Further rows, read as the training table was: to predict, to validate or to test."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from evolve.errors import InputError
from evolve.plugins import Arrays, Facts, Inputs
from evolve.schema import checked
from evolve.tables import Reading, Table, Wanted, open_table, rows_to_predict

from . import columns, moments, targets
from .encoding import AS_NUMBERS, Encoding
from .section import DataSection


def _wanted(facts: Facts, also: Sequence[str] = ()) -> Wanted:
    names = [*dict.fromkeys(column["name"] for column in facts["columns"]), *also]
    layout = facts.get("layout", [])
    without_target = [name for name in layout if name != facts["target"]]
    texts = [*columns.as_written(facts["columns"]), *also]
    return Wanted(names, texts, [layout, without_target, names], "decimal_comma" in facts)


def _wanted_to_predict(data: Any, facts: Facts, reading: Reading) -> Wanted:
    """Under no header, a lone text input is the whole line, unless each line has its class too."""
    wanted = _wanted(facts)
    kinds = {columns.kind_of_input(column) for column in facts["columns"]}
    if reading.header != "no" or kinds != {"text"} or len(wanted.names) > 1:
        return wanted
    with suppress(InputError):
        if len((table := next(rows_to_predict(data, wanted, reading))).names) > 1:
            targets.values_of(table, table.find(facts["target"]), facts["classes"])
            return wanted
    return replace(wanted, layouts=[list(wanted.names)])


def encode(
    data: Any, facts: Facts, reading: Mapping[str, Any], encoding: Encoding = AS_NUMBERS
) -> Iterator[Inputs]:
    said = Reading(**facts["reading"] | checked(Reading, "data", reading))
    usual = {column["name"]: column["order"] for column in facts["columns"] if "order" in column}
    orders: dict[str, str] = {}
    for table in rows_to_predict(data, _wanted_to_predict(data, facts, said), said):
        for name in usual:  # all parts must be read alike
            order = moments.date_order(table, table.find(name), orders.get(name, usual[name]))
            if order and orders.setdefault(name, order) != order:
                subject = f"{table.source}: the dates of '{name}'"
                raise moments.AmbiguousDates(subject, [orders[name], order])
        described = [
            column | {"order": orders[column["name"]]} if column["name"] in orders else column
            for column in facts["columns"]
        ]
        yield Inputs(encoding.encode(table, described))


def labelled_rows(table: Table, facts: Facts, encoding: Encoding) -> Arrays:
    y = targets.values_of(table, table.find(facts["target"]), facts["classes"])
    return {"inputs": encoding.encode(table, facts["columns"]), "y": y}


def open_labelled(source: Any, facts: Facts, section: DataSection, notes: list[str]) -> Table:
    reading = Reading(**facts["reading"], sheet=section.sheet)
    table = open_table(source, _wanted(facts, [facts["target"]]), reading)
    target = table.find(facts["target"])
    if not len(table := targets.labelled(table, target, notes)):
        raise InputError(f"{table.source} has no row with a value of '{target}'. Fill that column.")
    return table


def reading_of_new_rows(section: DataSection, table: Table) -> dict[str, Any]:
    usual = {"encoding": section.encoding, "decimal": section.decimal}
    rare = {"dates": section.dates, "header": None if table.has_header else "no"}
    return usual | {"missing": list(section.missing)} | {k: v for k, v in rare.items() if v}
