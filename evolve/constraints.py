"""The `constraint` setting: a user's function that says which configs may be trained."""

from typing import Any

import numpy as np

from .errors import InputError
from .functions import Function, describe, load_function
from .store import Manifest
from .strategies import Constraint


def constraint_of(manifest: Manifest, given: Function | None) -> Constraint:
    spec = manifest.settings.constraint
    if not spec:
        return lambda config: True
    function = given or load_function("evolve.constraint", spec, manifest.folders)

    def allows(config: dict[str, Any]) -> bool:
        try:
            verdict = function(config)
        except Exception as error:
            problem = f"raised {describe(error)}"
        else:
            if isinstance(verdict, bool | np.bool_):
                return bool(verdict)
            problem = f"returned {verdict!r:.80}"
        raise InputError(
            f"The constraint {problem} for {config!r:.500}. "
            "Make it return True for a config that may be trained, and False for any other."
        )

    return allows
