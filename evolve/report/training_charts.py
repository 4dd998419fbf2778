"""Learning curves, and what the slots did."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..schedules import lineage
from ..space.genes import Values
from .parts import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    SKY,
    Chart,
    counting,
    evenly,
    line,
    listed_axis,
    points,
    rounded,
    time_unit,
    titled,
)
from .study import STATUSES, Study

MOST_CURVES, MOST_CURVE_POINTS, MOST_BARS, MOST_SLOTS, TIME_BINS = 80, 100, 1500, 32, 60


def _curve(study: Study, rows: Sequence[int]) -> tuple[Values, list[int]]:
    """(step, score, training score) for these trainings in turn, and the row behind each point."""
    found = []
    for row in rows:
        result = study.results[row]
        reports = study.run.store.model(result.name).read_curves()
        last = max((report["step"] for report in reports), default=0)
        offset = (result.steps_done or last) - last
        found += [(r["step"] + offset, r["score"], r.get("training"), row) for r in reports]
    kept = [found[index] for index in evenly(len(found), MOST_CURVE_POINTS)]
    return np.array([each[:3] for each in kept], float).reshape(-1, 3).T, [each[3] for each in kept]


def _line_of(study: Study, name: str) -> list[int]:
    line = lineage(study.run.records[name], study.run.records)
    return [study.row_of[line[index].name] for index in evenly(len(line), MOST_CURVE_POINTS)]


def curve_charts(study: Study) -> Iterator[Chart]:
    reported = [row for row, result in enumerate(study.results) if result.curve]
    if not reported or not len(study.ranked):
        return
    run = study.run
    named = {"baseline": run.baseline, "best": run.best}
    own = {label: _curve(study, _line_of(study, one.name)) for label, one in named.items() if one}
    sample = {
        row: _curve(study, [row])
        for row in (reported[i] for i in evenly(len(reported), MOST_CURVES))
    }
    axis = study.score_axis(np.concatenate([c[1] for c, _ in [*sample.values(), *own.values()]]))
    traces, seen = [], set()
    for row, (curve, rows) in sample.items():
        name, colour = (
            ("stopped early", ORANGE) if study.status[row] == "stopped" else ("others", GREY)
        )
        trace = line(name, curve[0], curve[1], colour, width=1) | {
            "individuals": rows,
            "opacity": 0.7,
        }
        traces.append(trace | {"legendgroup": name, "showlegend": name not in seen})
        seen.add(name)
    cut = {
        row: curve[:, -1]
        for row, (curve, rows) in sample.items()
        if rows and study.status[row] == "stopped"
    }
    ends = points(
        "",
        [end[0] for end in cut.values()],
        [end[1] for end in cut.values()],
        ORANGE,
        symbol="square",
    )
    traces.append(
        ends | {"individuals": list(cut), "legendgroup": "stopped early", "showlegend": False}
    )
    for label, (curve, rows) in own.items():
        colour = INK if label == "best" else BLUE
        traces.append(line(label, curve[0], curve[1], colour, width=3) | {"individuals": rows})
    caption = "The score that each individual reported while it trained."
    caption += " A square marks where one was stopped." if cut else ""
    caption += (
        f" It shows {len(sample)} of {len(reported):,}." if len(sample) < len(reported) else ""
    )
    yield Chart(
        "curves",
        "Learning curves",
        caption,
        traces,
        titled("step"),
        axis.spec,
        is_wide=True,
        height=360,
    )
    for label, (curve, _) in own.items():
        if np.isfinite(curve[2]).any():
            yield Chart(
                f"{label}_training",
                f"Training against validation: {label}",
                "If the training score goes on improving while validation does not, it overfits.",
                [
                    line("validation", curve[0], curve[1], BLUE),
                    line("training", curve[0], curve[2], ORANGE, dash="dash"),
                ],
                titled("step"),
                study.score_axis(np.concatenate([c[1:].ravel() for c, _ in own.values()])).spec,
            )


def scheduling_charts(study: Study) -> Iterator[Chart]:
    rows = [row for row, result in enumerate(study.results) if not result.reused_from]
    if not rows:
        return
    results = study.results
    ends = np.array([result.finished for result in results])
    starts = np.array([r.began for r in results])
    unit, seconds = time_unit(ends.max())
    slots = sorted({(results[row].slot, results[row].device) for row in rows})
    lanes = {slot: lane for lane, slot in enumerate(slots[:MOST_SLOTS])}
    drawn = [row for row in rows if (results[row].slot, results[row].device) in lanes][-MOST_BARS:]
    traces = []
    for status, (name, colour) in STATUSES.items():
        some = [row for row in drawn if study.status[row] == status]
        traces.append(
            {
                "type": "bar",
                "orientation": "h",
                "name": name,
                "base": rounded(starts[some] / seconds),
                "x": rounded((ends - starts)[some] / seconds),
                "y": [lanes[results[row].slot, results[row].device] for row in some],
                "width": 0.7,
                "marker": {
                    "color": colour,
                    "line": {
                        "color": colour if len(drawn) > 150 * len(lanes) else "white",
                        "width": 0.5,
                    },
                },
                "individuals": some,
            }
        )
    caption = "Each bar is one training. In the gaps the slot was starting or waiting."
    caption += (
        f" It shows the last {len(drawn):,} of {len(rows):,}." if len(drawn) < len(rows) else ""
    )
    axis = titled(f"running time, {unit}")
    labels = listed_axis([f"{slot}: {device}" for slot, device in lanes], 18)
    lane_axis = titled("slot", autorange="reversed", showgrid=False, **labels)
    yield Chart(
        "timeline",
        "Timeline",
        caption,
        traces,
        axis,
        lane_axis,
        height=max(240, 20 * len(lanes) + 90),
    )

    edges = np.linspace(0, ends.max() or 1, TIME_BINS + 1)
    jobs = np.unique(
        [(results[row].slot, starts[row], ends[row]) for row in rows], axis=0
    )  # stacks once
    busy = (
        np.diff([(np.clip(edge, jobs[:, 1], jobs[:, 2]) - jobs[:, 1]).sum() for edge in edges])
        / edges[1]
    )
    most = max(study.overview["slot_count"], busy.max())
    area = line("busy", edges / seconds, np.r_[busy, busy[-1]], BLUE, shape="hv", width=1)
    yield Chart(
        "utilization",
        f"Utilization: {study.overview['utilization']:.0%}",
        "How many slots were training. The dashed line is all of them.",
        [
            area | {"fill": "tozeroy", "fillcolor": SKY, "showlegend": False},
            line("slots", [0, edges[-1] / seconds], [most, most], INK, dash="dash", width=1),
        ],
        axis,
        counting("busy slots", most) | {"range": [0, 1.05 * most]},
        height=240,
    )
