"""Strategies do no I/O, and what they propose depends on (space, settings, history, rng) alone."""

from .breeder import Breeder
from .candidates import Constraint, anything

__all__ = ["Breeder", "Constraint", "anything"]
