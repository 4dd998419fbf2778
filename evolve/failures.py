"""Failures by cause, and when there are so many that a run gives up."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from .errors import EvolveError
from .records import Result
from .settings import Settings, is_from_python
from .store import RunFolder

# A run gives up when this many generations and individuals in a row have all failed.
FAILED_GENERATIONS, FAILED_INDIVIDUALS = 3, 12
# Numbers within a message, such as sizes and shapes, differ for one cause. An exit status does not.
_NUMBER = re.compile(r"(?<!status )(?<![\w.])\d+(\.\d+)?(e[-+]?\d+)?")


def cause(result: Result) -> str:
    return _NUMBER.sub("#", result.error or "")


def by_cause(results: Iterable[Result]) -> list[list[Result]]:
    """The failed ones in groups, the largest first."""
    groups = defaultdict(list)
    for result in results:
        if result.has_failed:
            groups[cause(result)].append(result)
    return sorted(groups.values(), key=len, reverse=True)


class Streak:
    """The results of the latest generations, if all of them failed."""

    def __init__(self) -> None:
        self.results: list[Result] = []

    def add(self, generation: Sequence[Result]) -> None:
        failed = all(result.has_failed for result in generation)
        self.results = [*self.results, *generation] if failed else []

    @property
    def is_long(self) -> bool:
        generations = {result.population for result in self.results}
        return len(generations) >= FAILED_GENERATIONS and len(self.results) >= FAILED_INDIVIDUALS


def giving_up(folder: RunFolder, settings: Settings, failed: Sequence[Result]) -> EvolveError:
    commonest = by_cause(failed)[0]
    again = f"{folder.command('resume')} --retry-failed"
    if is_from_python(settings.function):  # resuming would use the saved, unmended one
        again = f"evolve.search(..., out={folder.shown!r})"
    return EvolveError(
        f"The last {len(failed)} individuals all failed, {len(commonest)} of them with: "
        f"{commonest[0].error}\nSee {folder.model(commonest[0].name).err}\n"
        f"Once the cause is mended, go on with: {again}\n"
        "To name another command, function or metric, repeat 'evolve run' with it. "
        "If the config or a search setting must change, give a new --out too."
    )
