"""What an objective knows about the individual that it trains."""

from pathlib import Path
from typing import Any

from .ensemble import HeldOut
from .records import Ranking
from .stopping import Watch
from .store import ModelFolder
from .store.files import write_arrays


class Trial:
    """`device` is "cpu" or "cuda"; a worker sees only its own GPU. Save weights in `weights`.

    `parent` is the folder of weights to go on from, if there is one, and `steps_done` is how many
    steps they have been trained for. With `folds`, `fold` is the one to hold out, counted from 0.
    """

    def __init__(
        self,
        folder: Path,
        seed: int,
        generation: int,
        device: str,
        metric: str | None = None,
        watch: Watch | None = None,
        parent: Path | None = None,
        steps_done: int = 0,
        keeps_weights: bool = False,
        fold: int | None = None,
        folds: int | None = None,
    ) -> None:
        self.folder = folder
        self.weights = ModelFolder(folder).weights
        self.parent = parent
        self.steps_done = steps_done
        self.keeps_weights = keeps_weights
        self.fold, self.folds = fold, folds
        self.seed = seed
        self.generation = generation
        self.device = device
        self.metric = metric
        self.curves: list[dict[str, float]] = []
        self._watch = watch or Watch(Ranking(None), None)

    def report(self, step: int, score: float, **others: float) -> None:
        """Add a point to the learning curves, which are saved as curves.json."""
        values = {name: float(value) for name, value in {"score": score, **others}.items()}
        self.curves.append({"step": int(step), **values})
        self._watch.add(int(step), values["score"])

    def should_stop(self, total_steps: int | None = None) -> bool:
        """Whether the reports so far are hopeless. If so, return the score as it stands.

        Give `total_steps` if it differs between individuals, so that they are compared at the
        same share of their training.
        """
        return self._watch.should_stop(None if total_steps is None else int(total_steps))

    def save_predictions(
        self, y: Any, mean: Any = None, std: Any = None, proba: Any = None, classes: Any = None
    ) -> None:
        """Enter the ensemble with predictions for held-out rows, the same for all individuals.

        Give `mean`, `mean` and `std`, or `proba`. The columns of `proba` are the classes 0, 1, ...
        or the sorted labels of `y`, unless `classes` names them.
        """
        held_out = HeldOut.of(y, mean, std, proba, classes)
        write_arrays(ModelFolder(self.folder).predictions, held_out.arrays())
