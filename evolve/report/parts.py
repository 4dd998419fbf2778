"""What a report is made of. Charts are plotly.js's JSON, which is quick to build without Plotly."""

import html
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Spec = dict[str, Any]
# Okabe and Ito's colours, which the colour-blind can tell apart.
BLUE, ORANGE, RED, GREEN, PURPLE, SKY = (
    "#0072b2",
    "#e69f00",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
)
INK, GREY = "#1c2530", "#98a2ae"
_AXIS = {"automargin": True, "gridcolor": "#eceff3", "zeroline": False, "exponentformat": "e"}


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    columns: list[str]
    rows: list[list[Any]]
    caption: str = ""


@dataclass(frozen=True)
class Chart:
    """A trace's `individuals` are the rows of the study that hovering over its points names."""

    key: str
    title: str
    caption: str
    traces: list[Spec]
    x: Spec
    y: Spec
    is_wide: bool = False
    height: int = 320

    def figure(self) -> Spec:
        traces = [trace for trace in self.traces if len(trace["x"])]
        layout = {
            "xaxis": _AXIS | self.x,
            "yaxis": _AXIS | self.y,
            "height": self.height,
            "margin": {"l": 10, "r": 12, "t": 10, "b": 10},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
            "plot_bgcolor": "white",
            "hovermode": "closest",
            "hoverlabel": {"bgcolor": "white", "align": "left", "font": {"color": INK}},
            "barmode": "overlay",
            "showlegend": sum(trace.get("showlegend", True) for trace in traces) > 1,
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        }
        return {"data": traces, "layout": layout}


@dataclass(frozen=True)
class Section:
    title: str
    charts: Sequence[Chart] = field(default_factory=list)
    caption: str = ""

    def layout(self) -> Iterator[tuple[Chart, bool]]:
        """Each chart, and whether it has a row to itself. Others stand in pairs."""
        for is_wide, run in itertools.groupby(self.charts, lambda chart: chart.is_wide):
            charts = list(run)
            for count, chart in enumerate(charts, 1):
                yield chart, is_wide or (count == len(charts) and count % 2 == 1)


def short(text: str, length: int = 60) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def literal(text: str, length: int = 60) -> str:
    """Plotly reads tags in its labels, so users' text must be escaped to stay text."""
    return html.escape(short(text, length), quote=False)


def number(value: Any) -> str:
    if isinstance(value, float):
        # 0.99995 must not read as 1.
        return (
            f"{value:.{7 if 0.999 < abs(value) < 1 else 4}g}"
            if abs(value) < 1e4
            else f"{value:.6g}"
        )
    return "" if value is None else str(value)


def rounded(values: Iterable[Any]) -> list[Any]:
    """Short in JSON. None leaves a gap in a line."""
    listed = values.tolist() if isinstance(values, np.ndarray) else values
    return [
        (float(f"{value:.7g}") if math.isfinite(value) else None)
        if isinstance(value, float)
        else value
        for value in listed
    ]


def titled(title: str, **more: Any) -> Spec:
    return {"title": {"text": literal(title), "standoff": 8}, **more}


def counting(title: str, span: float) -> Spec:
    """An axis with no ticks between whole numbers."""
    return titled(title, **({"dtick": 1} if span < 9 else {}))


def points(name: str, x: Iterable[Any], y: Iterable[Any], colour: Any, **marker: Any) -> Spec:
    marker = {"color": colour, "size": 6, "opacity": 0.75} | marker
    return {"mode": "markers", "name": name, "x": rounded(x), "y": rounded(y), "marker": marker}


def line(name: str, x: Iterable[Any], y: Iterable[Any], colour: str, **style: Any) -> Spec:
    style = {"color": colour, "width": 2} | style
    return {"mode": "lines", "name": name, "x": rounded(x), "y": rounded(y), "line": style}


def band(
    name: str, x: Iterable[float], low: Iterable[float], high: Iterable[float], colour: str
) -> Spec:
    along = list(x)
    outline = line(name, [*along, *along[::-1]], [*low, *list(high)[::-1]], colour, width=0)
    return outline | {"fill": "toself", "fillcolor": colour, "opacity": 0.35, "hoverinfo": "skip"}


def bars(labels: Sequence[str], shares: Iterable[float]) -> tuple[list[Spec], Spec]:
    """Shares, from the top down, and their axis of labels."""
    places, values = list(range(len(labels))), rounded(shares)
    trace = {"type": "bar", "orientation": "h", "x": values, "y": places, "marker": {"color": BLUE}}
    texts = {"text": [f"{value:.0%}" for value in values], "hoverinfo": "skip", "cliponaxis": False}
    return [trace | texts], listed_axis(labels, 30) | {"autorange": "reversed", "showgrid": False}


def listed_axis(labels: Sequence[str], length: int = 20) -> Spec:
    """Labels at 0, 1, 2 and so on. Two labels may be equal, or look like numbers."""
    ticks = {"tickvals": list(range(len(labels))), "ticklabelstandoff": 4}
    return ticks | {"ticktext": [literal(label, length) for label in labels]}


def time_unit(seconds: float) -> tuple[str, float]:
    return (
        ("hours", 3600)
        if seconds > 10_800
        else ("minutes", 60)
        if seconds > 300
        else ("seconds", 1)
    )


def evenly(count: int, most: int) -> list[int]:
    """At most `most` of the positions below `count`, with both ends."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
