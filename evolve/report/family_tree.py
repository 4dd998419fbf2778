"""Who descends from whom."""

from collections import defaultdict
from collections.abc import Iterator

from ..errors import silent
from ..records import Individual, Ranking
from .parts import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    RED,
    Chart,
    Spec,
    counting,
    line,
    points,
    titled,
)
from .study import Study

MOST_GENERATIONS, MOST_RANKS = 25, 24
LINKS = {
    "crossover": (PURPLE, "solid"),
    "mutation": (ORANGE, "solid"),
    "elite carried over": (GREY, "dot"),
    "weights kept": (BLUE, "solid"),
    "weights copied": (GREEN, "solid"),
}
_KINDS = {
    "crossover+mutation": "crossover",
    "elite": "elite carried over",
    "retrained": "elite carried over",
    "continued": "weights kept",
    "copied": "weights copied",
}
Place = tuple[int, int]


def _members(study: Study, generations: range) -> Iterator[tuple[Individual, Place]]:
    """Each with its generation and its rank in it. Carried elites have no result of their own."""
    run, key = study.run, Ranking(study.run.settings.direction).key
    for generation in generations:
        population = run.store.population(generation).read(silent)
        known = [m for m in population.members if m.trained_in in run.records] if population else []
        known.sort(key=lambda member: key(run.records[member.trained_in]))
        for rank, member in enumerate(known[:MOST_RANKS], 1):
            yield member, (generation, rank)


def family_tree(study: Study) -> Iterator[Chart]:
    if not len(study.ranked):
        return
    best, first, last = study.run.best_first[0], study.generations.min(), study.generations.max()
    start = max(first, min(best.population + 3, last) - MOST_GENERATIONS + 1)
    shown = range(start, min(start + MOST_GENERATIONS, last + 1))
    members = list(_members(study, shown))
    # A link starts where its parent was last seen, which for an elite is a later generation.
    latest: dict[str, Place] = {}
    links: dict[Place, list[tuple[Place, str]]] = defaultdict(list)
    for generation in shown:
        now = [(member, place) for member, place in members if place[0] == generation]
        for member, place in now:
            kind = _KINDS.get(member.operator, member.operator)
            links[place] = [(latest[name], kind) for name in member.parents if name in latest]
        latest |= {member.trained_in: place for member, place in now}
    if not any(links.values()):
        return
    ancestry = {place for member, place in members if member.name == best.name}
    for place in sorted(links, reverse=True):
        ancestry |= {origin for origin, _ in links[place] if place in ancestry}
    window = "" if len(shown) > last - first else f" It shows generations {start} to {shown[-1]}."
    yield Chart(
        "family_tree",
        "Family tree",
        "Each column is a generation with its best on top, and each line leads from a parent to "
        "its child. The bold lines lead to the best individual." + window,
        [*_lines(links, ancestry), *_nodes(study, members)],
        counting("generation", len(shown) / 2),
        titled("rank in its generation", autorange="reversed", showgrid=False, tick0=1, dtick=1),
        is_wide=True,
        height=420,
    )


def _lines(links: dict[Place, list[tuple[Place, str]]], ancestry: set[Place]) -> Iterator[Spec]:
    for kind, (colour, dash) in LINKS.items():
        pairs = [(a, b) for b, origins in links.items() for a, own in origins if own == kind]
        bold = [(a, b) for a, b in pairs if b in ancestry]
        for some, width in [([pair for pair in pairs if pair[1] not in ancestry], 1), (bold, 3)]:
            x, y = ([v for a, b in some for v in (a[axis], b[axis], None)] for axis in (0, 1))
            yield line(kind, x, y, colour, width=width, dash=dash) | {
                "opacity": 1 if width > 1 else 0.35,
                "legendgroup": kind,
                "showlegend": width > 1 or not bold,
                "hoverinfo": "skip",
            }


def _nodes(study: Study, members: list[tuple[Individual, Place]]) -> Iterator[Spec]:
    groups: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
    for member, place in members:
        row = study.row_of[member.trained_in]
        kind = "failed" if study.status[row] == "failed" else "individual"
        groups["best" if member.name == study.run.best.name else kind].append((row, *place))
    styles = {"individual": (INK, "circle", 6), "failed": (RED, "x", 7), "best": (INK, "star", 16)}
    for name, found in groups.items():
        (colour, symbol, size), (rows, x, y) = styles[name], zip(*found, strict=True)
        trace = points(name, x, y, colour, symbol=symbol, size=size, opacity=1)
        yield trace | {"individuals": list(rows), "showlegend": name != "individual"}
