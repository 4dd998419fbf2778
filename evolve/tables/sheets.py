"""Tables in spreadsheets."""

from pathlib import Path

import pandas as pd

from ..errors import InputError, nearest, one_line
from .cells import folded
from .header import HEADER_WITHIN_LINES, Line, Wanted, find_header, matches
from .table import Reading, Table

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def _grids(path: Path, sheet: str | None) -> dict[str, pd.DataFrame]:
    """The sheets that hold anything, by name, without their empty rows and columns."""
    from python_calamine import CalamineError

    try:
        with pd.ExcelFile(path, engine="calamine") as book:
            names = [n for n in book.sheet_names if not sheet or folded(n) == folded(sheet)]
            if not names:
                advice = nearest(sheet, book.sheet_names)
                raise InputError(f"{path} has no sheet '{sheet}'. {advice}")
            grids = pd.read_excel(
                book, names, header=None, dtype=object, keep_default_na=False, na_values=[""]
            )
    except (CalamineError, OSError) as error:
        raise InputError(
            f"{path} cannot be read as a spreadsheet ({one_line(error)}). "
            "Save it again, without a password."
        ) from None
    filled = {
        name: grid.dropna(how="all").dropna(how="all", axis=1) for name, grid in grids.items()
    }
    return {name: grid for name, grid in filled.items() if grid.size}


def _first_lines(grid: pd.DataFrame) -> list[Line]:
    return [
        Line(row, "", ["" if pd.isna(cell) else str(cell).strip() for cell in cells])
        for row, *cells in grid.head(HEADER_WITHIN_LINES).itertuples()
    ]


def read_sheet(path: Path, wanted: Wanted, reading: Reading) -> Table:
    """Of several sheets, the one with the wanted columns."""
    grids = _grids(path, reading.sheet)
    if not grids:
        raise InputError(f"{path} is empty. It needs a header and rows.")
    fits = {
        name: max((len(matches(line, wanted)), line.filled > 1) for line in _first_lines(grid))
        for name, grid in grids.items()
    }
    name, *others = (name for name in fits if fits[name] == max(fits.values()))
    if others:
        raise InputError(
            f"{path} has the sheets {', '.join(map(repr, [name, *others]))}. "
            "Say which holds the table with --sheet."
        )
    grid, source = grids[name], f"{path}, sheet '{name}'" if len(grids) > 1 else str(path)
    header = find_header(source, _first_lines(grid), wanted, reading.header)
    beyond = [f"Unnamed: {index}" for index in range(len(header.names), grid.shape[1])]
    frame = grid.loc[header.start :].set_axis([*header.names, *beyond], axis=1).infer_objects()
    frame.index += 1
    return Table(frame, source, reading, "row", not header.is_absent)
