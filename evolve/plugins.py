"""The contract of a built-in model, which the engine finds through the `evolve.models` group."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from numpy.typing import NDArray

from .ensemble import HeldOut, Prediction
from .errors import bad_value, nearest
from .store.files import Arrays as Arrays
from .trial import Trial

Facts = dict[str, Any]


@dataclass(frozen=True)
class Data:
    """A config's `data` section, read once at the start and kept in the run folder.

    `facts` is JSON and goes to every later call. `test` holds `inputs` and `y`, and never reaches
    a worker. `metrics` maps each metric to its direction, the default first. `sources` are the
    files read, and `suited_config` is the bundled config that `evolve fit` should take. With a
    `guess`, a constant prediction for the held-out rows, the metric may be any scikit-learn scorer.
    """

    facts: Facts
    training: Arrays
    test: Arrays | None
    metrics: dict[str, str]
    sources: list[Path]
    summary: list[str]
    suited_config: str
    guess: HeldOut | None = None


class Inputs(NamedTuple):
    """Rows for a restored model. `files` names them if the user cannot know their order."""

    values: NDArray[Any]
    files: list[str] | None = None


class Model(Protocol):
    """Importing a model must be quick: only `warm_up`, `train` and `restore` may need torch.

    One that cannot go on from `trial.parent` sets `KEEPS_WEIGHTS = False`. One that `evolve fit`
    should pick for other data than tables has `suits(path) -> bool`.
    """

    def read(self, section: Any, folders: Sequence[Path], seed: int) -> Data:
        """Relative paths in `section` start from one of `folders`."""

    def check(self, config: dict[str, Any]) -> None:
        """Raise ConfigError if a concrete config cannot be trained."""

    def cost(self, config: dict[str, Any], facts: Facts) -> float:
        """Anything that grows with training time; the costliest job starts first."""

    def warm_up(self) -> None:
        """Import what training needs. Called once in each worker."""

    def train(
        self, config: dict[str, Any], trial: Trial, training: Arrays, facts: Facts
    ) -> Mapping[str, float]:
        """Save weights and held-out predictions, and return the metrics."""

    def encode(
        self, data: Any, facts: Facts, reading: Mapping[str, Any]
    ) -> Inputs | Iterator[Inputs]:
        """New rows, from a path or from Python, as the input of a restored model.

        `reading` holds what the user says of this file, such as its encoding. Yielding the rows
        part by part keeps a long file out of memory.
        """

    def restore(
        self, config: dict[str, Any], weights: Path, facts: Facts
    ) -> Callable[[NDArray[Any]], Prediction]: ...


@runtime_checkable
class Stacking(Protocol):
    """A model of networks that can train together. It needs no `train`."""

    def shape(self, config: dict[str, Any]) -> Hashable:
        """Equal for configs whose weights fit each other."""

    def stack_key(self, config: dict[str, Any]) -> Hashable:
        """Equal for configs that can share a stack."""

    def train_stack(
        self,
        configs: Sequence[dict[str, Any]],
        trials: Sequence[Trial],
        training: Arrays,
        facts: Facts,
    ) -> Sequence[Mapping[str, float] | Exception]:
        """As `train` for each. One that fails alone gets its exception in place of metrics."""


@runtime_checkable
class Tabular(Protocol):
    """A model whose `training` has the `inputs` as columns, and `y`."""

    def lone_input(self, facts: Facts) -> tuple[str, str] | None:
        """The names of the input and the target, if the only input is a number."""


@runtime_checkable
class Ragged(Protocol):
    """A model whose rows differ in size, so that its `test` has other arrays than `inputs`."""

    def unpack(self, test: Arrays) -> NDArray[Any]:
        """An array with an object for each row, as `encode` gives."""


def find_model(name: str) -> Model:
    installed = entry_points(group="evolve.models")
    if name not in installed.names:
        advice = nearest(name, sorted(installed.names))
        raise bad_value("evolve.model", name, f"but no such model is installed. {advice}")
    return installed[name].load()
