"""The table with a row per evaluation: `results.csv` and `run.results`."""

from collections.abc import Iterable
from typing import Any

from .records import Result
from .space import Space

COLUMNS = ["population", "model", "status", "score", "parents", "operator", "device", "seconds"]


def results_table(
    space: Space, results: Iterable[Result]
) -> tuple[list[str], list[dict[str, Any]]]:
    """The column names and the rows. A row lacks the genes that were not active."""
    rows = [
        {
            **{name: getattr(result, name) for name in [*COLUMNS, "error", "reused_from"]},
            "parents": " ".join(result.parents),
            **{f"params.{k}": v for k, v in space.params(space.genome(result.genes)).items()},
            **{f"metrics.{name}": value for name, value in result.metrics.items()},
        }
        for result in sorted(results, key=lambda result: (result.population, result.model))
    ]
    params = [f"params.{gene.place.key}" for gene in space.genes]
    metrics = [name for row in rows for name in row if name.startswith("metrics.")]
    reused = ["reused_from" for row in rows if row["reused_from"]]
    return list(dict.fromkeys([*COLUMNS, *params, *metrics, "error", *reused])), rows
