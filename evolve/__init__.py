"""An evolutionary hyperparameter optimizer that hands back a calibrated ensemble."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import fit as fit
    from .api import paramsearch as paramsearch
    from .api import replay as replay
    from .api import resume as resume
    from .api import run_config as run_config
    from .api import search as search
    from .api import select_ensemble as select_ensemble
    from .errors import EvolveError as EvolveError
    from .errors import InputError as InputError
    from .errors import Interrupted as Interrupted
    from .run import Run as Run
    from .run import load as load
    from .search_cv import EvolutionSearchCV as EvolutionSearchCV
    from .space.helpers import Bool as Bool
    from .space.helpers import Choice as Choice
    from .space.helpers import List as List
    from .space.helpers import Range as Range
    from .trial import Trial as Trial
    from .watching.overview import status as status

# Names load on first use, so that `import evolve` and `evolve --help` need not wait for NumPy.
_MODULES = {
    ".api": ["fit", "paramsearch", "replay", "resume", "run_config", "search", "select_ensemble"],
    ".errors": ["EvolveError", "InputError", "Interrupted"],
    ".watching.overview": ["status"],
    ".run": ["Run", "load"],
    ".search_cv": ["EvolutionSearchCV"],
    ".space.helpers": ["Bool", "Choice", "List", "Range"],
    ".trial": ["Trial"],
}
__all__ = [name for names in _MODULES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(module, __name__), name)
    raise AttributeError(f"module 'evolve' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
