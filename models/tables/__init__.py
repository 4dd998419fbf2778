"""The `data` section of the models for tables and texts."""
