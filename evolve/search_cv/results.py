"""A run's results in the form of `cv_results_`."""

import builtins
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn import exceptions

from ..records import Result

_PREFIX = "folds."


def _parameter_column(values: Mapping[int, Any], count: int) -> Any:
    """Masked where a candidate does not have the parameter."""
    are_numbers = all(isinstance(value, int | float | np.number) for value in values.values())
    kind = np.array([*values.values()]).dtype if are_numbers else object
    column = np.ma.array(np.empty(count, kind), mask=True)
    for row, value in values.items():
        column[row] = value
    return column


def cv_results(
    results: Sequence[Result], parameters: list[dict[str, Any]], splits: int, error_score: float
) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for name in dict.fromkeys(name for each in parameters for name in each):
        values = {row: each[name] for row, each in enumerate(parameters) if name in each}
        table[f"param_{name}"] = _parameter_column(values, len(parameters))
    table["params"] = parameters
    keys = (key for result in results for key in result.metrics if key.startswith(_PREFIX))
    for key in dict.fromkeys(keys):
        name = key.removeprefix(_PREFIX)
        is_time = name in ("fit_time", "score_time")
        missing = [0.0 if is_time else error_score] * splits
        scores = np.array([result.metrics.get(key, missing) for result in results], dtype=float)
        table |= {} if is_time else {f"split{i}_{name}": scores[:, i] for i in range(splits)}
        with np.errstate(invalid="ignore"):
            table[f"mean_{name}"], table[f"std_{name}"] = scores.mean(axis=1), scores.std(axis=1)
        if name.startswith("test_"):
            losses = np.nan_to_num(-table[f"mean_{name}"], nan=np.inf, posinf=np.inf)
            table[f"rank_{name}"] = rankdata(losses, method="min").astype(np.int32)
    return table


def errors_of(result: Result, splits: int) -> list[str]:
    """One for each fit that failed. A crash takes all of a candidate's fits with it."""
    return [result.error] * splits if result.error else result.metrics["errors"]


def pass_on_troubles(results: Sequence[Result], splits: int, error_score: float) -> None:
    """Raise or warn in the caller's process, each kind of trouble once."""
    errors = Counter(error for result in results for error in errors_of(result, splits))
    causes = "\n".join(f"{count} with {error}" for error, count in errors.most_common(10))
    if (failed := errors.total()) == (fits := len(results) * splits):
        raise ValueError(
            f"All the {fits} fits failed. Set error_score='raise' to see a traceback.\n{causes}"
        )
    if failed:
        message = f"{failed} fits failed out of a total of {fits}, and score {error_score}."
        warnings.warn(f"{message}\n{causes}", exceptions.FitFailedWarning, stacklevel=3)
    heard = Counter(text for result in results for text in result.metrics.get("warnings", []))
    for text, count in heard.most_common(5):
        name, _, message = text.partition(": ")
        category = getattr(exceptions, name, None) or getattr(builtins, name, UserWarning)
        warnings.warn(f"{message} ({count} of {len(results)} candidates)", category, stacklevel=3)
