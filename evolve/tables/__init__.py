"""Reading tables as people save them."""

from .reader import is_table, open_table, read_typed
from .table import Reading, Table

__all__ = ["Reading", "Table", "is_table", "open_table", "read_typed"]
