"""The `gin` model: networks for graphs."""
