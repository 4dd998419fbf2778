"""The built-in models, their data readers and the one stacked trainer."""
