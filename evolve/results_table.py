"""The table with a row per evaluation: `results.csv` and `run.results`."""

from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from .records import Result
from .space import Space

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ["population", "model", "status", "score", "parents", "operator", "device", "seconds"]


def results_table(
    space: Space, results: Collection[Result]
) -> tuple[list[str], Iterator[dict[str, Any]]]:
    """The column names and the rows. A row lacks the genes that were not active."""
    ordered = sorted(results, key=lambda result: (result.population, result.model))
    rows = (
        {
            **{name: getattr(result, name) for name in [*COLUMNS, "error", "reused_from"]},
            "parents": " ".join(result.parents),
            **{f"params.{k}": v for k, v in space.params(space.genome(result.genes)).items()},
            **{f"metrics.{name}": value for name, value in result.metrics.items()},
        }
        for result in ordered
    )
    params = dict.fromkeys(f"params.{gene.place.key}" for gene in space.genes)
    metrics = dict.fromkeys(f"metrics.{name}" for result in ordered for name in result.metrics)
    reused = ["reused_from"] if any(result.reused_from for result in ordered) else []
    return [*COLUMNS, *params, *metrics, "error", *reused], rows


def data_frame(columns: list[str], rows: Iterable[Any]) -> "pd.DataFrame":
    import pandas as pd

    # Arrow's strings refuse what is not UTF-8, such as a file name in an error.
    with pd.option_context("mode.string_storage", "python"):
        return pd.DataFrame(list(rows), columns=columns)
