"""Telling apart two Python objectives of one name, as in a loop over data sets."""

import dis
import inspect
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

SHAPE_ONLY = "data of shape"


def is_data(value: Any) -> bool:
    shape = getattr(value, "shape", None)
    return isinstance(shape, tuple) and bool(shape)


def fingerprint(data: Any) -> str:
    import joblib

    # Equal frames and tensors can differ in their pickles, so hash what they hold.
    if hasattr(data, "iloc"):
        from pandas.util import hash_pandas_object

        with suppress(TypeError):
            return f"data {joblib.hash(np.asarray(hash_pandas_object(data)))[:12]}"
    if isinstance(data, np.ndarray) and not data.dtype.hasobject:
        return f"data {joblib.hash(np.ascontiguousarray(data))[:12]}"
    if hasattr(data, "detach") and not data.requires_grad and not data.is_sparse:
        return fingerprint(data.cpu().float().numpy())
    if hasattr(data, "tocsr"):
        rows = data.tocsr().sorted_indices()
        return f"data {joblib.hash([rows.shape, rows.indptr, rows.indices, rows.data])[:12]}"
    if isinstance(data, np.ndarray) and all(isinstance(item, str) for item in data.flat):
        return f"data {joblib.hash(repr(data.tolist()))[:12]}"
    return f"{SHAPE_ONLY} {tuple(data.shape)}"


def _carried(function: Any) -> dict[str, Any]:
    if isinstance(function, partial):
        given = {**{str(i): value for i, value in enumerate(function.args)}, **function.keywords}
        kept = {k: v for k, v in given.items() if is_data(v) or type(v) in (int, float, str)}
        return _carried(function.func) | kept
    if not inspect.isfunction(function):
        owner = getattr(function, "__self__", function)
        return {k: v for k, v in getattr(owner, "__dict__", {}).items() if is_data(v)}
    try:
        scope = inspect.getclosurevars(function)
    except ValueError:  # it refers to a variable that is not set yet
        return {}
    counters = {op.argval for op in dis.get_instructions(function) if op.opname == "STORE_DEREF"}
    numbers = {k for k, v in scope.nonlocals.items() if type(v) in (int, float)} - counters
    visible = {**scope.globals, **scope.nonlocals}
    return {k: v for k, v in visible.items() if k in numbers or is_data(v)}


def bound_values(function: Any) -> dict[str, Any]:
    """The data and numbers that a partial, a closure or an object carries, by name.

    What may change while the objective stays the same, such as a flag or a counter, is left out.
    """
    return {k: fingerprint(v) if is_data(v) else v for k, v in _carried(function).items()}
