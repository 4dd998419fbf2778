"""The few lines that tell what a run found."""

from .progress import Status, span
from .run import Run
from .settings import flag

_ENDINGS = {
    "exhausted": "the space is exhausted: every possible config has been trained",
    "signal": "it was interrupted",
    "target_score": "the target score was reached",
}


def _scores(scores: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.4g}" for name, value in scores.items())


def ensemble_lines(run: Run) -> list[str]:
    ensemble = run.ensemble
    if ensemble is None:
        return []
    return [
        f"Ensemble  {ensemble.method} of {len(ensemble.members)}: "
        f"{_scores(ensemble.selection_scores)} on the selection rows, which is optimistic"
    ]


def test_lines(run: Run) -> list[str]:
    return [f"Test      {label}: {_scores(scores)}" for label, scores in run.test_scores.items()]


def summary(run: Run) -> list[str]:
    ended_by, store = run.state.ended_by or "signal", run.store
    ending = _ENDINGS.get(ended_by, f"the {ended_by} limit was reached")
    if ended_by == "exhausted" and run.settings.constraint:
        ending = "no untried config that meets the constraint " + (
            "is left" if run.settings.strategy == "grid" else "was found"
        )
    status = Status()
    for result in run.records.values():
        status.count(result)
    lines = [
        f"Ended after {status.evaluations} evaluations{status.remarks} "
        f"in {span(run.state.seconds)}: {ending}."
    ]
    if any(result.status == "ok" for result in run.records.values()):
        metric = run.settings.metric or "score"
        for label, trained in [("Baseline", run.baseline), ("Best", run.best)]:
            if trained:
                lines.append(f"{label:<10}{metric} {trained.score:.6g} ({trained.name})")
        lines += ensemble_lines(run)
        if ended_by != "signal":
            lines += test_lines(run)
    lines.append(f"Results   {store.shown} (best_config.json, results.csv)")
    if run.ensemble and (run.settings.model or run.settings.predict):
        lines.append(f"Predict   {store.command('predict')} DATA --out predictions.csv")
    if ended_by != "exhausted":
        more = "" if ended_by == "signal" else f" {flag(ended_by)} ..."
        lines.append(f"Go on     {store.command('resume')}{more}")
    return lines
