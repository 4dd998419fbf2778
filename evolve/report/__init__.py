"""A run in one page, and the same tables and figures for a notebook."""

from .report import Report

__all__ = ["Report"]
