"""`evolve status`: where a run stands, as data and as text."""

import os
import time
from collections import Counter
from pathlib import Path
from typing import Any

from ..failures import by_cause
from ..saved_run import SavedRun, Trained
from ..store import RunFolder
from ..units import span
from .heartbeat import is_alive
from .idleness import Idleness, idleness
from .progress import Status, doing_in_words
from .summary import ending, in_columns, next_steps, result_lines

MOST_CAUSES_SHOWN = 10


def status(run: str | os.PathLike[str]) -> dict[str, Any]:
    """What `evolve status --json` prints, for a live, stopped or finished run."""
    return overview(SavedRun(RunFolder(Path(run))))


def _individual(trained: Trained | None) -> dict[str, Any] | None:
    return {key: getattr(trained, key) for key in ("name", "score", "params")} if trained else None


def _has_ended(slot: dict[str, Any], run: SavedRun) -> bool:
    return (slot["individual"] or "").partition(" ")[0] in run.records


def _slots(run: SavedRun, live: dict[str, Any] | None, age: float) -> list[dict[str, Any]]:
    """Those of a live run, or else those that it has used."""
    trained = [result for result in run.records.values() if not result.reused_from]
    counts = Counter((result.slot, result.device) for result in trained)
    busy: dict[tuple[int, str], float] = dict.fromkeys(counts, 0.0)
    for result in trained:
        busy[result.slot, result.device] += result.seconds
    if live:  # a job may have ended since the last sign of life
        ended = {"doing": "between jobs", "individual": None}
        slots = [s | (ended if _has_ended(s, run) else {}) for s in live["slots"]]
    else:
        unused = {"doing": "stopped", "individual": None, "seconds": 0.0, "memory": 0}
        slots = [{"slot": slot, "device": device, **unused} for slot, device in sorted(counts)]
    return [
        slot
        | {
            "seconds": round(slot["seconds"] + age, 1) if slot["individual"] else 0.0,
            "trained": counts[slot["slot"], slot["device"]],
            "busy_seconds": round(busy.get((slot["slot"], slot["device"]), 0.0), 3),
        }
        for slot in slots
    ]


def overview(run: SavedRun) -> dict[str, Any]:
    state, results = run.state, run.records.values()
    live = state.live if is_alive(run.store, state) else None
    age = max(0.0, time.time() - live["at"]) if live else 0.0
    slots, counts = _slots(run, live, age), Status.of(results)
    seconds = max([state.seconds + age, *(result.finished for result in results)])
    busy = sum(result.seconds for result in results if not result.reused_from)
    busy += sum(slot["seconds"] for slot in slots)
    offered = state.slot_seconds + len(slots) * (seconds - state.seconds)
    offered = offered if state.slot_seconds else len(slots) * seconds  # earlier formats lack it
    share, ensemble = live["share"] if live else 0, run.ensemble
    states = {None: "killed", "signal": "interrupted", "failures": "failed", "error": "failed"}
    return {
        "run": run.store.shown,
        "state": "running" if live else states.get(state.ended_by, "finished"),
        "ended_by": state.ended_by,
        "process": {"host": live["host"], "pid": live["pid"]} if live else None,
        "generation": max(run.store.populations(), default=None),
        "evaluations": counts.evaluations,
        "failed": counts.failures,
        "stopped": counts.stopped,
        "reused": counts.reused,
        "limits": {name: v for name, v in run.settings.limits.items() if v != float("inf")},
        "seconds": round(seconds, 1),
        "seconds_left": round(seconds * (1 / share - 1)) if 0 < share < 1 else None,
        "metric": run.settings.metric or "score",
        "direction": run.settings.direction,
        "baseline": _individual(run.baseline),
        "best": _individual(run.best if run.has_winner else None),
        "ensemble": ensemble
        and {
            "members": list(map(vars, ensemble.members)),
            "selection_scores": ensemble.selection_scores,
        },
        "failures": [
            {"count": len(group), "error": first.error, "log": str(run.store.model(first.name).err)}
            for group in by_cause(results)
            for first in group[:1]
        ],
        "setbacks": dict(Counter(s for result in results for s in result.setbacks).most_common()),
        "slots": slots,
        "slot_count": len(slots) if live else round(offered / seconds) if seconds else 0,
        "utilization": round(min(1.0, busy / offered), 3) if offered else 0.0,
    }


def idleness_of(run: SavedRun, view: dict[str, Any]) -> Idleness | None:
    """`view` is its overview."""
    has_ended = run.state.has_finished and run.state.ended_by != "time"
    return idleness(run.settings, run.records.values(), view["slot_count"], has_ended)


def _slot_line(slot: dict[str, Any]) -> str:
    parts = [f"{slot['trained']} trained in {span(slot['busy_seconds'])}"]
    if slot["doing"] != "stopped":
        parts.insert(
            0, doing_in_words(*map(slot.__getitem__, ("doing", "individual", "seconds", "memory")))
        )
    return f"  {slot['slot']:<3} {slot['device']}  {'; '.join(parts)}"


def status_lines(run: SavedRun) -> list[str]:
    view = overview(run)
    process, left = view["process"], view["seconds_left"]
    where = f"process {process['pid']} on {process['host']}" if process else ending(run)
    lines = [
        f"Run       {view['run']}",
        f"State     {view['state']}" + ("" if view["state"] == "interrupted" else f": {where}"),
        f"Progress  generation {view['generation'] or 0}, {view['evaluations']} evaluations"
        f"{Status.of(run.records.values()).remarks} in {span(view['seconds'])}"
        + (f", about {span(left)} left" if left else ""),
        f"Limits    {run.settings.limits_in_words or 'the end of the grid'}",
        *result_lines(run),
    ]
    if best := view["best"]:
        lines.append("Genes     " + ", ".join(f"{k}={v!r}" for k, v in best["params"].items()))
    if failures := view["failures"]:
        lines.append(f"Failures  {view['failed']}, of {len(failures)} cause(s)")
    for failure in failures[:MOST_CAUSES_SHOWN]:
        lines += [f"  {failure['count']:<3} {failure['error']}", f"      {failure['log']}"]
    if setbacks := view["setbacks"]:
        lines.append(f"Retried   {sum(setbacks.values())} attempt(s) did not count")
    lines += [f"  {count:<3} {cause}" for cause, count in setbacks.items()][:MOST_CAUSES_SHOWN]
    lines.append(f"Slots     {view['utilization']:.0%} of their time went to training")
    if idle := idleness_of(run, view):
        lines.append(f"          {idle.advice}")
    return [
        *lines,
        *map(_slot_line, view["slots"]),
        *([] if process else in_columns(next_steps(run))),
    ]
