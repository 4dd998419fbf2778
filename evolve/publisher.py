"""The files that follow from a run's results: the table, the winner, and elites' folders."""

import time
from collections.abc import Mapping, Sequence

from .config import Concrete
from .deeppavlov import is_pipeline
from .errors import Notify
from .records import Individual, Result
from .results_table import results_table
from .schedules import schedule
from .settings import Settings
from .space import Space
from .store import RunFolder
from .tailoring import tailored

# Rewriting a long table after every quick generation would take over the run.
TABLE_TIME_SHARE = 0.02


class Publisher:
    def __init__(self, folder: RunFolder, settings: Settings, space: Space) -> None:
        self._folder, self._settings, self._space = folder, settings, space
        self._table_due = 0.0
        self._best: str | None = None

    def saved_config(self, result: Result) -> Concrete:
        config, folder = self._space.config_of(result.genes), self._folder.model(result.name).path
        return tailored(config, self._settings, result.population, folder)

    def carry_elites(self, members: Sequence[Individual], results: Mapping[str, Result]) -> None:
        for elite in (member for member in members if member.is_elite):
            result = results[elite.trained_in]
            self._folder.model(elite.name).write_elite(elite, self.saved_config(result), result)

    def mend_configs(self, results: Mapping[str, Result], notify: Notify) -> None:
        for result in results.values():
            if (model := self._folder.model(result.name)).read_config() is None:
                notify(f"{model.config} is missing or damaged. Writing it again.")
                model.write_config(self.saved_config(result))

    def write_best(self, best: Result, results: Mapping[str, Result]) -> None:
        if best.name == self._best:
            return
        self._folder.write_best_config(self._space.config_of(best.genes))
        if self._settings.inherits_weights:
            self._folder.write_schedule(schedule(best, results, self._space))
        if is_pipeline(config := self.saved_config(best)):
            self._folder.write_best_model(config)
        self._best = best.name

    def write_table(self, results: Mapping[str, Result], is_final: bool) -> None:
        if (started := time.monotonic()) >= self._table_due or is_final:
            self._folder.write_table(*results_table(self._space, results.values()))
            self._table_due = started + (time.monotonic() - started) / TABLE_TIME_SHARE
