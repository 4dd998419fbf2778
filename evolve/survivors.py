"""Which individuals may enter the ensemble, and whose weights must therefore stay."""

from collections.abc import Iterable, Mapping, Sequence

from .ensemble import Ensemble, HeldOut, build_ensemble
from .errors import EvolveError, Notify
from .records import Ranking, Result
from .settings import Settings
from .store import RunFolder
from .store.files import read_arrays
from .store.model_folder import has_predictions

BEST_KEPT = 50


def survivors(
    settings: Settings,
    best_first: Sequence[Result],
    members: Iterable[str],
    results: Mapping[str, Result],
) -> list[Result]:
    """The elites, the best of the whole run and the ensemble's `members`, best first."""
    count = max(BEST_KEPT, settings.elite_count, settings.ensemble_size)
    selected = (results[name] for name in members if name in results)
    unique = {result.name: result for result in [*best_first[:count], *selected]}
    return Ranking(settings.direction).best_first(unique.values())


def scorer_of(settings: Settings) -> str | None:
    """The metric of a user's objective may have a scorer's name and mean something else."""
    return settings.metric if settings.model else None


def read_held_out(folder: RunFolder, name: str) -> HeldOut:
    return HeldOut.of(**read_arrays(folder.model(name).predictions))


class Selector:
    """Selects ensembles, keeping the last candidates' predictions in memory."""

    def __init__(self, folder: RunFolder, settings: Settings, notify: Notify) -> None:
        self._folder, self._settings, self._notify = folder, settings, notify
        self._held_out: dict[str, HeldOut] = {}
        self._left_out: set[str] = set()
        self._last: Ensemble | None = None

    def select(self, candidates: Sequence[Result]) -> Ensemble | None:
        settings = self._settings
        if settings.ensemble == "off":
            return None
        usable: dict[str, HeldOut] = {}
        for result in filter(has_predictions, candidates):
            if held_out := self._read(result):
                if held_out.is_like(next(iter(usable.values()), held_out)):
                    usable[result.name] = held_out
                else:
                    self._leave_out(
                        result,
                        f"its y or kind of prediction differs from that of {next(iter(usable))}. "
                        "Give save_predictions the same held-out rows for every individual.",
                    )
        if usable and list(usable) != list(self._held_out):
            method, size = settings.ensemble, settings.ensemble_size
            self._last = build_ensemble(usable, method, size, scorer_of(settings))
        self._held_out = usable
        return self._last

    def _read(self, result: Result) -> HeldOut | None:
        if result.name in self._held_out:
            return self._held_out[result.name]
        model = self._folder.model(result.name)
        try:
            model.verify(result)
            return None if model.is_pruned else read_held_out(self._folder, result.name)
        except (EvolveError, TypeError) as error:
            self._leave_out(result, str(error))
            return None

    def _leave_out(self, result: Result, reason: str) -> None:
        # One example is enough where every individual makes the same mistake.
        if reason not in self._left_out:
            self._left_out.add(reason)
            self._notify(f"{result.name} is left out of the ensemble: {reason}")


class WeightKeeper:
    """Deletes the worst individuals' weights once all weights take more than `keep_disk`."""

    def __init__(self, folder: RunFolder, settings: Settings) -> None:
        self._folder, self._room = folder, settings.keep_disk
        self._ranking = Ranking(settings.direction)
        self._holders: list[Result] = []
        self._bytes = 0

    def add(self, result: Result) -> None:
        if result.weight_bytes and not self._folder.model(result.name).is_pruned:
            self._holders.append(result)
            self._bytes += result.weight_bytes

    def prune(self, needed: Iterable[Result]) -> None:
        if self._bytes <= self._room:
            return
        names, kept = {result.name for result in needed}, []
        for result in sorted(self._holders, key=self._ranking.key, reverse=True):
            if self._bytes <= self._room or result.name in names:
                kept.append(result)
            else:
                self._folder.model(result.name).prune(result)
                self._bytes -= result.weight_bytes
        self._holders = kept
