"""Which spellings in a column of categories or labels mean the same."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evolve.tables.cells import folded, to_number

_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def _forms(cell: str) -> tuple[str, str]:
    """Its exact form, and a loose one in which `03` from a file meets `3.0` from a DataFrame."""
    name = folded(cell).removesuffix(".")
    if (value := to_number(name, ".")) is None:
        return (_TRUTHS.get(name, name),) * 2
    return name.removesuffix(".0"), f"{value:.15g}"


def categories_of(cells: Sequence[str]) -> list[str]:
    """A name for each. Where a column has both, `3.1` and `3.10` are two codes, not one number."""
    forms = list(map(_forms, cells))
    written = {cell for cell in cells if cell}
    if len(written) > 2 and len({cell.casefold() for cell in written}) == 1:
        return list(cells)  # as in the genotypes AA, Aa and aa, case is all there is
    spellings = Counter(loose for _, loose in set(forms))
    return [exact if spellings[loose] > 1 else loose for exact, loose in forms]


def positions_in(categories: Sequence[str], cells: Sequence[str]) -> NDArray[np.intp]:
    """-1 for a cell of none of them."""
    position = {category: index for index, category in enumerate(categories)}
    forms = ((cell, *_forms(cell)) for cell in cells)
    return np.array([next((position[f] for f in own if f in position), -1) for own in forms])


def merged(name: str, cells: Sequence[str]) -> list[str]:
    """A line on two of a column's cells that count as one category, if there are any."""
    first: dict[str, str] = {}
    for cell, category in zip(cells, categories_of(cells), strict=True):
        if first.setdefault(category, cell) != cell:
            return [f"Merged    spellings in '{name}', such as {first[category]} and {cell}"]
    return []
