import math
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import conftest
import numpy as np
import pytest
from conftest import EVOLVE, PLANE, ROOT, bowl, cli, wait_until
from playwright.sync_api import sync_playwright

import evolve
from evolve import Choice, Range

SEARCH = {"score_by_evaluations", "score_by_time", "spread", "family_tree"}
SCHEDULING = {"timeline", "utilization"}
search, choose = (partial(each, report=True) for each in (conftest.search, conftest.choose))
MARKUP = "</script><img src=x onerror=alert(1)><b>&amp;"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND"
        yield playwright.chromium.launch(executable_path=program, args=[offline])


@pytest.fixture
def opened(browser):
    """Opens a run's report, and checks what must hold for every one."""
    page, complaints = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("console", lambda message: complaints.append(message.text))
    for event in ("pageerror", "dialog"):
        page.on(event, lambda what: complaints.append(what))
    page.on("request", lambda r: r.is_navigation_request() or complaints.append(r.url))

    def open_report(run):
        alone = shutil.copy(Path(run, "report.html"), "mailed.html")
        page.goto(Path(alone).absolute().as_uri())
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        marks = ".point, .js-line, .js-fill, .hm image"
        drawn = page.eval_on_selector_all(
            ".chart", f"all => all.map(c => !!c.querySelector('{marks}'))"
        )
        assert drawn == [True] * len(evolve.load(run).report().figures)
        return page

    yield open_report
    page.close()
    assert complaints == []


def hovered(page, chart=0):
    point = page.locator(".chart").nth(chart).locator(".scatterlayer .point").last
    point.scroll_into_view_if_needed()
    box = point.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return page.wait_for_selector(".hovertext").text_content()


def small_mlp(**settings):
    config = {"data": {"synthetic": "two_bands"}, "steps": 60, "checks": 10}
    config["optimizer"] = {"learning_rate": Range(1e-5, 3e-2, scale="log")}
    return evolve.run_config(config, model="mlp", workers=0, progress=False, **settings)


def test_a_regression_run(opened):
    run = small_mlp(generations=3)
    report, page = run.report(), opened(run)
    own = {"predicted", "coverage", "fitted_curve", "curves", "baseline_training", "best_training"}
    assert report.figures.keys() >= SEARCH | SCHEDULING | own
    assert "stopped early" in {trace.name for trace in report.figures["curves"].data}
    curve = report.figures["fitted_curve"].data[-1]
    assert min(curve.x) < -45 < 45 < max(curve.x)
    np.testing.assert_allclose(curve.y, run.predict({"x": list(curve.x)}).prediction, atol=1e-4)
    first_screen = page.locator(".first")
    assert first_screen.bounding_box()["y"] + first_screen.bounding_box()["height"] < 900
    for words in ("Baseline", "Ensemble", "optimistic", f"{run.best.score:.4g}", "evolve predict"):
        assert words in first_screen.inner_text()
    assert "the generations limit was reached" in page.inner_text("header")
    assert run.best.name in (label := hovered(page))
    assert f"optimizer.learning_rate = {run.best.params['optimizer.learning_rate']:.4g}" in label
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360")


def test_a_pbt_run_with_classes_and_test_rows(opened, monkeypatch):
    small = ["stages=[[8]]", "steps=10", "checks=3"]
    options = {"population": 4, "generations": 3, "workers": 0, "progress": False}
    run = evolve.run_config("digits", assignments=small, **options)
    assert "test" in opened(run).inner_text(".headline")
    monkeypatch.setattr("evolve_models.cnn.restore", None)  # the test rows are not predicted again
    report = evolve.load(run).report()
    assert report.figures.keys() >= SEARCH | {"confusion", "reliability", "curves"}
    assert not report.figures.keys() & {"predicted", "fitted_curve", "importance"}
    winner = report.figures["schedule of optimizer.learning_rate"].data[1]
    assert winner.y[1:] == pytest.approx(
        [s.params["optimizer.learning_rate"] for s in run.schedule]
    )
    counts = np.array(
        [[int(n or 0) for n in row] for row in report.figures["confusion"].data[0].text]
    )
    assert counts.trace() / counts.sum() == run.test_scores["ensemble"]["accuracy"]
    assert report.tables["scores"].best[0] == run.test_scores["best"]["log_loss"]
    assert "weights kept" in {trace.name for trace in report.figures["family_tree"].data}


def test_users_text_stays_text(opened):
    def objective(config, trial):
        print(MARKUP, file=sys.stderr)
        if config["n"] > 0.8:
            raise ValueError(MARKUP)
        trial.save_predictions([MARKUP, "b"], proba=[[0.9, 0.1], [0.3, 0.7]])
        return {MARKUP: config["n"], "note": MARKUP}

    config = {MARKUP: Choice([MARKUP, "<a href='//example.com'>x</a>"]), "n": Range(0, 1)}
    page = opened(search(objective, config, metric=MARKUP, generations=2, out="<i>run"))
    page.click("summary")
    for place in ("#scores", "#config", "#failures summary", "#failures pre", "#individuals thead"):
        assert MARKUP in page.inner_text(place)
    assert page.inner_text("h1") == "<i>run"
    assert MARKUP[:35] in hovered(page)
    assert MARKUP in page.locator(".xtitle").all_text_contents()
    assert page.locator("main img, main i, .chart a[href]").count() == 0


def test_the_table_of_individuals_sorts(opened):
    run = search(evaluations=30)
    page = opened(run)
    page.click("#more")
    for ascending in (True, False):
        page.click("#individuals th:has-text('y') >> nth=-1")
        column = list(run.report().tables["individuals"].columns).index("y") + 1
        cells = page.locator(f"#individuals td:nth-child({column})").all_text_contents()
        expected = run.results["params.y"].sort_values(ascending=ascending)
        np.testing.assert_allclose(list(map(float, cells)), expected, rtol=1e-4)


def test_a_run_that_failed_wholly(opened):
    with pytest.raises(evolve.EvolveError):
        search(lambda config: 1 / 0, out="run")
    text = opened("run").inner_text("body")
    assert all(words in text for words in ("No result", "8 \u00d7 ZeroDivisionError", "Traceback"))
    assert "ensemble" not in text.lower()


def test_a_live_a_killed_and_an_empty_run(opened):
    Path("c.yaml").write_text("x: {evolve_range: [0, 1], default: 0}")
    script = "until [ -e go -a {x} = 0.0 ]; do sleep 0.1; done; echo 1"
    flags = ["--direction", "minimize", "--out", "run", "--", "sh", "-c", script]
    process = subprocess.Popen([*EVOLVE, "run", "c.yaml", *flags])
    try:
        wait_until(Path("run/population_0/population.json").exists)
        subprocess.run([sys.executable, "-m", "evolve.report", "run"], check=True)
        assert "No individual has finished" in opened("run").inner_text("main")
        Path("go").touch()
        wait_until(lambda: evolve.load("run").has_winner)
        cli("report", "run")
        assert "still going" in opened("run").inner_text("header")
    finally:
        process.kill()
        process.wait()
    cli("report", "run", "--out", "mail/report.html")
    assert "evolve resume run" in Path("mail/report.html").read_text()
    assert 'class="state killed"' in Path("mail/report.html").read_text()


def findings(*arguments, **settings):
    run = search(*arguments, **{"evaluations": 70} | settings)
    return {
        finding.kind: f"{finding.headline} {finding.detail}" for finding in run.report().findings
    }


def test_findings_name_the_edge_the_idle_gene_and_the_failing_region():
    def objective(config):
        return 1 + bowl(config) - 4 * config["more"] if config["y"] < 1 else None

    config = {"x": Range(-5, 5), "y": Range(-5, 5), "more": Range(0, 9), "spare": Range(0, 1)}
    found = findings(objective, config)
    assert "have more at its upper bound of 9." in found["edge"]
    assert found["no difference"].startswith("spare made")
    assert "where y is 1." in findings(objective, config, strategy="random")["failures"]


@pytest.mark.parametrize("seed", range(3))
def test_noise_gives_no_findings_about_genes(seed):
    def noise(config):
        return np.random.rand() if np.random.rand() > 0.2 else None

    assert findings(noise, seed=seed).keys() <= {"rising", "level"}


def test_findings_say_whether_to_go_on():
    assert findings(lambda config, trial: bowl(config) / 100 - trial.generation).keys() >= {
        "rising"
    }
    assert findings(lambda config: max(5, bowl(config))).keys() == {"level"}
    assert findings(lambda config: 1).keys() == {"same"}
    assert not findings(evaluations=5)


def test_idle_slots_are_found():
    run = choose(
        lambda c: time.sleep(4 * (c["case"] == 0)) or c["case"], range(4), workers=4, population=4
    )
    (finding,) = run.report().findings
    assert "slots were idle" in finding.headline


def test_importance_follows_the_true_effects():
    def objective(config):
        return config["x"] + 0.3 * config["y"]

    figure = (
        search(objective, PLANE | {"z": Range(0, 1)}, evaluations=40, strategy="random")
        .report()
        .figures["importance"]
    )
    assert figure.layout.yaxis.ticktext == ("x", "y", "z")
    assert figure.data[0].x == pytest.approx([0.9, 0.1, 0], abs=0.08)


@pytest.mark.parametrize("scale", [0, 5e-324, -1e308, 1e308])
def test_extreme_scores_and_a_lone_gene_give_a_report(scale, recwarn):
    config = {"x": Range(0.9, 0.95, scale="reverse_log"), "fixed": Range(1, 1)}
    run = search(lambda c: scale * math.sin(100 * c["x"]), config, evaluations=24)
    assert (run.folder / "report.html").exists()
    assert not recwarn.list


@pytest.mark.parametrize(
    "saved", sorted((ROOT / "tests/saved_runs").iterdir()), ids=lambda p: p.name
)
def test_runs_of_every_format_have_a_report(saved):
    assert evolve.load(saved).report().save("report.html").stat().st_size > 1e6


def test_damaged_files_cost_only_their_part_of_the_page():
    run = small_mlp(generations=1)
    for name in ("curves.json", "predictions.npz"):
        Path(run.folder, run.ensemble.members[0].name, name).write_text("[{")
    assert "predictions.npz is missing or damaged" in (report := evolve.load(run).report()).html()
    assert "score_by_time" in report.figures


def test_a_report_that_cannot_be_written_does_not_fail_the_run(capsys):
    search(evaluations=2, out="run")
    Path("run/report.html").unlink()
    Path("run/report.html").mkdir()
    assert len(evolve.resume("run", evaluations=3).results) == 3
    assert "evolve report run" in capsys.readouterr().err
