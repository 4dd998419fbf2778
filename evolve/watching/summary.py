"""The few lines that tell what a run found."""

import shlex

from ..deeppavlov import is_pipeline
from ..saved_run import SavedRun
from ..settings import flag, names_in
from ..store import Manifest
from ..survivors import scorer_of
from ..units import span
from .progress import Status

_ENDINGS: dict[str | None, str] = {
    "exhausted": "the space is exhausted: every possible config has been trained",
    "signal": "it was interrupted",
    "failures": "too many individuals failed in a row",
    "error": "an error stopped it, such as a full disk",
    None: "its process is gone, and left no word",
    "target_score": "the target score was reached",
}


def _scores(scores: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.4g}" for name, value in scores.items())


def ensemble_lines(run: SavedRun) -> list[str]:
    ensemble = run.ensemble
    if ensemble is None:
        return []
    return [
        f"Ensemble  {ensemble.method} of {len(ensemble.members)}: "
        f"{_scores(ensemble.selection_scores)} on the selection rows, which is optimistic"
    ]


def guess_lines(manifest: Manifest) -> list[str]:
    guess = manifest.facts.get("guess") if manifest.settings.model else None
    return [f"Guess     always {guess['always']}: {_scores(guess['scores'])}"] if guess else []


def test_lines(run: SavedRun) -> list[str]:
    tested, metric = run.test_scores, scorer_of(run.settings)
    lines = [f"Test      {label}: {_scores(scores)}" for label, scores in tested.items()]
    if metric and any(metric not in scores for scores in tested.values()):
        lines.append(f"Test      has no {metric}, as when its rows lack a class")
    return lines


def ending(run: SavedRun) -> str:
    ended_by = run.state.ended_by
    if ended_by in ("exhausted", "generations") and run.settings.strategy == "replay":
        return "the schedule was replayed" if ended_by == "generations" else "it cannot go further"
    if ended_by == "exhausted" and run.settings.constraint:
        outcome = "is left" if run.settings.strategy == "grid" else "was found"
        return f"no untried config that meets the constraint {outcome}"
    return _ENDINGS.get(ended_by, f"the {ended_by} limit was reached")


def result_lines(run: SavedRun) -> list[str]:
    if not run.has_winner:
        return []
    metric = run.settings.metric or "score"
    named = [("Baseline", run.baseline), ("Best", run.best)]
    lines = [f"{label:<10}{metric} {one.score:.6g} ({one.name})" for label, one in named if one]
    if run.baseline and run.settings.inherits_weights:
        lines[0] += ", after its first training only"
    if len(stages := run.schedule) > 1:
        lines.append(
            f"Schedule  {len(stages)} trainings made it, not its last config: schedule.json"
        )
    return [*guess_lines(run.manifest), *lines, *ensemble_lines(run)]


def next_steps(run: SavedRun) -> dict[str, str]:
    """The commands that make sense now, by what they are for."""
    store, settings, ended_by = run.store, run.settings, run.state.ended_by
    steps = {}
    if run.ensemble and (settings.model or settings.predict):
        steps["Predict"] = f"{store.command('predict')} DATA --out predictions.csv"
    if run.has_winner and is_pipeline(run.best.config):
        steps["Use it"] = (
            f"python -m deeppavlov interact {shlex.quote(f'{store.shown}/{store.best_model.name}')}"
        )
    is_replay = settings.strategy == "replay"
    if run.has_winner and len(run.schedule) > 1 and not is_replay:
        steps["Retrain"] = store.command("replay")
    if ended_by != "exhausted" and not (is_replay and ended_by == "generations"):
        more = " --retry-failed" if ended_by == "failures" else ""
        if ended_by in names_in("limits"):
            more = f" {flag(ended_by)} {_more_of(run, ended_by)}"
        steps["Go on"] = store.command("resume") + more
    return steps


def _more_of(run: SavedRun, limit: str) -> str:
    """Twice the limit, as an example."""
    doubled = 2 * run.settings.limits.get(limit, 0)
    if limit == "target_score" or not 0 < doubled < 1e12:
        return "..."
    return span(doubled) if limit == "time" else str(doubled)


def in_columns(entries: dict[str, str]) -> list[str]:
    return [f"{label:<10}{text}" for label, text in entries.items()]


def summary(run: SavedRun) -> list[str]:
    status, store = Status.of(run.records.values()), run.store
    return [
        f"Ended after {status.evaluations} evaluations{status.remarks} "
        f"in {span(run.state.seconds)}: {ending(run)}.",
        *result_lines(run),
        *(test_lines(run) if run.state.has_finished else []),
        f"Results   {store.shown} (best_config.json, results.csv)",
        *([f"Failures  {store.command('status')}"] if status.failures else []),
        *in_columns(next_steps(run)),
    ]
