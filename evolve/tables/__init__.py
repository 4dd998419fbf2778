"""Reading tables as people save them."""

from .reader import Reading, Table, is_table, open_table, read_typed

__all__ = ["Reading", "Table", "is_table", "open_table", "read_typed"]
