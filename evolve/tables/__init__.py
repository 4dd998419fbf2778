"""Reading tables as people save them."""

from .header import Wanted
from .reader import is_table, open_table, read_typed, rows_to_predict
from .table import Reading, Table

__all__ = ["Reading", "Table", "Wanted", "is_table", "open_table", "read_typed", "rows_to_predict"]
