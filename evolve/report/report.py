"""Putting a report together, and writing it as one HTML file."""

import os
import time
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

from ..errors import EvolveError
from ..results_table import data_frame
from ..saved_run import SavedRun
from ..store.files import replacing
from ..units import span
from ..watching.summary import ending, next_steps
from . import tables
from .ensemble_charts import ensemble_charts
from .family_tree import family_tree
from .findings import Finding, findings
from .parts import Chart, Section, Spec, Table, literal, number
from .search_charts import MOST_GENES, gene_charts, progress_charts, schedule_charts
from .study import Study
from .training_charts import curve_charts, scheduling_charts

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

_HERE = Path(__file__).parent


@cache
def _page() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(_HERE)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"number": number, "span": span}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("page.html")


def _plotly_js() -> str:
    """What plotly.offline.get_plotlyjs reads, without the time that importing it takes."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return (Path(spec.origin).parent / "package_data/plotly.min.js").read_text(encoding="utf-8")


class Report:
    """`findings`, `tables` and `figures` are those of the page. What does not apply is absent."""

    def __init__(self, run: SavedRun) -> None:
        self._run, self._study = run, Study(run)

    @cached_property
    def findings(self) -> list[Finding]:
        return findings(self._study)

    @cached_property
    def _tables(self) -> dict[str, Table]:
        makers = (
            tables.scores,
            tables.best_config,
            tables.members,
            tables.failures,
            tables.individuals,
        )
        return {table.key: table for make in makers for table in make(self._study)}

    def _ensemble_section(self) -> Section:
        try:
            charts = list(ensemble_charts(self._study))
        except EvolveError as damage:  # the rest of the page does not hang on these files
            return Section("The ensemble", [], str(damage))
        ensemble = self._run.ensemble
        alone = ensemble and len(ensemble.members) == 1 and ensemble.members[0].name
        return Section("The ensemble", charts, f"No mixture beat {alone} alone." if alone else "")

    @cached_property
    def _sections(self) -> list[Section]:
        study = self._study
        genes = "Where good scores lie, and where the search went. An axis spans the whole range."
        genes += (
            f" It shows {MOST_GENES} of {len(study.genes):,} genes."
            if len(study.genes) > MOST_GENES
            else ""
        )
        schedules = (
            "The genes with which the best individual's weights were trained, step by step. "
            "A warm-up or decay in the training itself comes on top."
        )
        sections = [
            Section("The search", [*progress_charts(study), *family_tree(study)]),
            Section("Schedules", list(schedule_charts(study)), schedules),
            Section("Training", list(curve_charts(study))),
            Section("Genes", list(gene_charts(study)), genes + study.thinning),
            Section("Scheduling", list(scheduling_charts(study))),
        ]
        first, *others = [section for section in sections if section.charts] or [Section("")]
        ordered = [first, self._ensemble_section(), *others]
        return [section for section in ordered if section.charts or section.caption]

    @property
    def _charts(self) -> list[Chart]:
        return [chart for section in self._sections for chart in section.charts]

    @cached_property
    def _labels(self) -> dict[int, str]:
        traces = (trace for chart in self._charts for trace in chart.traces)
        rows = {row for trace in traces for row in trace.get("individuals", [])}
        return {row: self._study.label(row) for row in sorted(rows)}

    @cached_property
    def tables(self) -> dict[str, "pd.DataFrame"]:
        return {key: data_frame(t.columns, t.rows) for key, t in self._tables.items()}

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        from plotly.graph_objects import Figure

        def labelled(trace: Spec) -> Spec:
            texts = [self._labels[row] for row in trace.get("individuals", [])]
            rest = {name: value for name, value in trace.items() if name != "individuals"}
            return rest | ({"hovertext": texts, "hoverinfo": "text"} if texts else {})

        def figure(chart: Chart) -> Figure:
            spec = chart.figure()
            heading = {
                "title": literal(chart.title),
                "height": chart.height + 80,
                "margin": {"t": 90},
            }
            return Figure(list(map(labelled, spec["data"])), spec["layout"] | heading)

        return {chart.key: figure(chart) for chart in self._charts}

    def html(self) -> str:
        run, everyone = self._run, self._tables.get("individuals")
        return _page().render(
            name=run.folder.name,
            run=run,
            view=self._study.overview,
            ending=ending(run),
            written=time.strftime("%Y-%m-%d %H:%M %Z"),
            steps=next_steps(run)
            if not self._study.overview["process"]
            else {"Watch": run.store.command("status")},
            findings=self.findings,
            tables=self._tables,
            sections=self._sections,
            data={
                "figures": [chart.figure() for chart in self._charts],
                "labels": self._labels,
                "rows": everyone.rows if everyone else [],
            },
            plotly=_plotly_js() if self._charts else "",
        )

    def save(self, path: str | os.PathLike[str] | None = None) -> Path:
        """By default it becomes the run's report.html."""
        target, page = Path(path) if path else self._run.store.report, self.html()
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target, durable=False) as file:
            file.write(page)
        return target
