"""Markers <-> genes <-> concrete configs."""

from .genes import Genomes
from .space import Space

__all__ = ["Genomes", "Space"]
