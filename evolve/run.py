"""What users get back: a saved run that can also make its report."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from .functions import Function
from .saved_run import SavedRun
from .store import RunFolder

if TYPE_CHECKING:
    from .report import Report


class Run(SavedRun):
    def report(self) -> "Report":
        from .report import Report

        return Report(self)


def load(run: str | os.PathLike[str], predict: Function | str | None = None) -> Run:
    """Open a run folder. `predict` takes the place of the run's own `predict` setting."""
    return Run(RunFolder(Path(run)), predict)
