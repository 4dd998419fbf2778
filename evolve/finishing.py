"""The files that are derived from a run when it stops."""

from .errors import Notify
from .functions import describe
from .run import Run


def save_test_outcome(run: Run) -> None:
    if run.tested:
        run.store.write_tested(run.tested)


def save_report(run: Run, notify: Notify) -> bool:
    """The results are safe by now, so nothing that goes wrong here may fail the run."""
    try:
        run.report().save()
    except Exception as error:
        notify(
            f"The report was not written ({describe(error)}). Try: {run.store.command('report')}"
        )
        return False
    return True
