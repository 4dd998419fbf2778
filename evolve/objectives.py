"""Loading the objective in a worker, whichever of the three kinds it is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .commands.arguments import located
from .commands.runner import Command
from .config import Concrete
from .errors import in_file
from .functions import Function, load_function, takes_trial, unpickle
from .plugins import Facts, Stacking, find_model
from .pool.slots import Slot
from .settings import Settings
from .starting.code_prints import first_edit
from .starting.file_prints import CodePrints, as_now
from .store import RunFolder
from .store.files import Arrays
from .trial import Trial

# For each config, what its training returned, or the exception that ended it alone.
Objective = Callable[[Sequence[Concrete], Sequence[Trial], RunFolder], Sequence[Any]]


def _one_by_one(train: Callable[[Concrete, Trial], Any]) -> Objective:
    return lambda configs, trials, run: list(map(train, configs, trials))


@dataclass(frozen=True)
class Loader:
    """`given` is a function from Python, live or pickled, that the settings cannot name.

    `code` has the prints that the objective's scripts must keep.
    """

    source: str
    settings: Settings
    folders: list[Path]
    facts: Facts
    given: Function | bytes | None
    checks_predict: bool
    code: CodePrints

    def edit(self) -> str | None:
        return first_edit(self.code, self.code and as_now(self.code, self.settings, self.folders))

    def moved(self, paths: Mapping[Path, Path]) -> "Loader":
        """For a machine on which the code lies elsewhere."""

        def word(text: str) -> str:
            is_script = (path := Path(text)) in paths and paths[path].is_file()
            return str(paths[path]) if is_script else text

        def spec(text: str | None) -> str | None:
            file, colon, name = (text or "").rpartition(":")
            return text and word(file) + colon + name

        settings = self.settings
        settings = replace(
            settings,
            function=spec(settings.function),
            predict=spec(settings.predict),
            command=settings.command and list(map(word, settings.command)),
        )
        return replace(self, settings=settings, folders=[paths.get(f, f) for f in self.folders])

    def load(self, slot: Slot, own_process: bool) -> Objective:
        settings = self.settings
        with in_file(self.source):
            if settings.predict and self.checks_predict:  # found now, a mistake costs nothing
                load_function("evolve.predict", settings.predict, self.folders)
            if settings.command:
                words = located(settings.command, self.folders)
                return _one_by_one(Command(words, slot.environment(), own_process))
            return self._model(settings.model) if settings.model else self._function()

    def _model(self, name: str) -> Objective:
        model, training = find_model(name), Arrays()
        model.warm_up()
        stacking = model if isinstance(model, Stacking) else None

        def train(configs: Sequence[Concrete], trials: Sequence[Trial], run: RunFolder) -> Any:
            if not training:
                training.update(run.read_data())
            if stacking:
                return stacking.train_stack(configs, trials, training, self.facts)
            return [model.train(configs[0], trials[0], training, self.facts)]

        return train

    def _function(self) -> Objective:
        if isinstance(self.given, bytes):
            advice = (
                "Workers need it in a module that can be imported. "
                "Put it in one, or pass it to evolve.search with workers=0."
            )
            function = unpickle("objective", self.given, self.folders, advice)
        else:
            spec = self.settings.function or ""
            function = self.given or load_function("evolve.function", spec, self.folders)
        if takes_trial(function):
            return _one_by_one(function)
        return _one_by_one(lambda config, trial: function(config))
