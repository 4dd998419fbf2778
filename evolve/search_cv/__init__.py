"""A search with the interface of scikit-learn's."""

from .search import EvolutionSearchCV

__all__ = ["EvolutionSearchCV"]
