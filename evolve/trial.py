"""What an objective knows about the individual that it trains."""

from pathlib import Path
from typing import Any

from .ensemble import HeldOut
from .store import ModelFolder
from .store.files import write_arrays


class Trial:
    """`device` is "cpu" or "cuda"; a worker sees only its own GPU. Save weights in `weights`."""

    def __init__(self, folder: Path, seed: int, generation: int, device: str) -> None:
        self.folder = folder
        self.weights = ModelFolder(folder).weights
        self.seed = seed
        self.generation = generation
        self.device = device
        self.curves: list[dict[str, float]] = []

    def report(self, step: int, score: float, **others: float) -> None:
        """Add a point to the learning curves, which are saved as curves.json."""
        values = {name: float(value) for name, value in {"score": score, **others}.items()}
        self.curves.append({"step": int(step), **values})

    def save_predictions(
        self, y: Any, mean: Any = None, std: Any = None, proba: Any = None, classes: Any = None
    ) -> None:
        """Enter the ensemble with predictions for held-out rows, the same for all individuals.

        Give `mean`, `mean` and `std`, or `proba`. The columns of `proba` are the classes 0, 1, ...
        or the sorted labels of `y`, unless `classes` names them.
        """
        held_out = HeldOut.of(y, mean, std, proba, classes)
        write_arrays(ModelFolder(self.folder).predictions, held_out.arrays())
