"""The `constraint` setting: a user's function that says which configs may be trained."""

from typing import Any

import numpy as np

from ..errors import InputError, silent
from ..functions import Function, describe, load_function
from ..space import Space
from ..store import Manifest, RunFolder
from ..strategies import Constraint, anything


def constraint_of(manifest: Manifest, given: Function | None) -> Constraint:
    spec = manifest.settings.constraint
    if not spec:
        return anything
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


def refuse_forbidden(folder: RunFolder, manifest: Manifest, allows: Constraint) -> None:
    """A constraint that was tightened would leave forbidden configs as the best, or in training."""
    if not manifest.settings.constraint:
        return
    space = Space(manifest.config)
    for population in (each.read(silent) for each in folder.populations().values()):
        for member in population.members if population else []:
            if not allows(space.config_of(member.genes)):
                raise InputError(
                    f"The constraint now forbids {member.name} of {folder.shown}. Undo the change, "
                    f"or give another --out with --initial {folder.shown} to keep what it allows."
                )
