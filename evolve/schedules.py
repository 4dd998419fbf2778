"""The genes that a model's weights were trained with, through all its ancestors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from .errors import InputError
from .records import Result, Start
from .settings import names_in
from .space import Space
from .store import Manifest


@dataclass(frozen=True)
class Stage:
    """One training in a line of descent. `steps` counts from the start of that line."""

    individual: str
    steps: int | None
    score: float | None
    seed: int
    params: dict[str, Any]
    config: dict[str, Any]


def lineage(last: Result, results: Mapping[str, Result]) -> list[Result]:
    """Oldest first. If the first has `weights_from`, its ancestors are not in this run."""
    line = [last]
    while not line[-1].reused_from and line[-1].weights_from in results:
        line.append(results[line[-1].weights_from or ""])
    return line[::-1]


def schedule(last: Result, results: Mapping[str, Result], space: Space) -> list[Stage]:
    genomes = ((result, space.genome(result.genes)) for result in lineage(last, results))
    return [
        Stage(r.name, r.steps_done, r.score, r.seed, space.params(genome), space.config(genome))
        for r, genome in genomes
    ]


def replaying(manifest: Manifest, line: list[Result]) -> Manifest:
    """The manifest of a run that trains one model from scratch along `line`."""
    if line[0].weights_from:
        raise InputError(
            f"{line[0].name} went on from weights that were trained outside this run, so its "
            "schedule is not whole. Replay the run that it was restarted from."
        )
    limits: dict[str, Any] = dict.fromkeys(names_in("limits")) | {"generations": len(line)}
    settings = replace(
        manifest.settings,
        strategy="replay",
        population=1,
        elites=None,
        initial=None,
        constraint=None,
        path_to_population=None,
        start_from_population=line[0].population,
        **limits,
    )
    starts = [Start(result.genes, seeded_as=result.model) for result in line]
    return replace(manifest, settings=settings, starts=starts, defaulted=[])
