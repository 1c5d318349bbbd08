"""Makes a test's report, and keeps it beside the test and in MLflow."""

from __future__ import annotations

import re
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from okaeri.errors import InputError
from okaeri.files import atomic
from okaeri.serving.ab_test import ABTest, all_tests
from okaeri.serving.exposures import Exposures
from okaeri.serving.release_state import history
from okaeri.sql import connect
from okaeri.tasks import tracking
from okaeri.tasks.ab.measure import measure
from okaeri.tasks.ab.page import page_values
from okaeri.tasks.ab.verdict import Report, judge
from okaeri.tasks.ingest import ingest
from okaeri.tasks.report import render
from okaeri.tasks.tracking.store import explained
from okaeri.workspace import Workspace

SETTLES_IN = timedelta(days=7)
"""For this long after a test, the daily flow goes on adding late exports to its report."""
EXPOSURES_KEPT = timedelta(days=90)


def refresh(workspace: Workspace) -> None:
    """The daily chores: recent tests get a new report, and old ones lose their exposures."""
    for test in all_tests(workspace):
        age, exposures = workspace.now() - test.end, Exposures(workspace, test)
        if age < SETTLES_IN or (age > EXPOSURES_KEPT and exposures.exists()):
            track(workspace, make_report(workspace, test.number))
        if age > EXPOSURES_KEPT:
            for file in test.folder(workspace).glob(f"{exposures.file.stem}.*"):
                file.unlink()


def make_report(workspace: Workspace, number: int | None = None) -> Report:
    """The latest test's unless one is named. It is also written as JSON and HTML."""
    tests = all_tests(workspace)
    if not tests:
        raise InputError("There has been no A/B test yet. Begin one with `okaeri ab start`.")
    if not 1 <= (number or 1) <= len(tests):
        raise InputError(f"There is no A/B test {number}; the latest is {len(tests)}.")
    test = tests[(number or 0) - 1]
    page, exposures = report_page(workspace, test), Exposures(workspace, test)
    stored = page.with_suffix(".json")
    kept = _read(stored)
    is_old = workspace.now() - test.end > EXPOSURES_KEPT
    if kept and is_old and (kept.finished or not exposures.exists()):
        return kept

    events = ingest(workspace).events
    with connect(workspace) as db, closing(exposures):
        measures = measure(db, events, test, exposures.table())
    # Sites delete old exports, and a result must not be lost with them.
    if kept and measures.first_day > (test.started_at if kept.finished else test.end).date():
        return kept
    report = judge(test, measures, history(workspace), workspace.now())
    html = render(workspace, "report", **page_values(report))
    for file, text in ((stored, report.model_dump_json(indent=1)), (page, html)):
        with atomic(file) as draft:
            draft.write_text(text, "utf-8")
    return report


def _read(file: Path) -> Report | None:
    try:
        return Report.model_validate_json(file.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def report_page(workspace: Workspace, test: ABTest) -> Path:
    return test.folder(workspace) / "report.html"


@explained()
def track(workspace: Workspace, report: Report) -> None:
    """One MLflow run for each test, with a step for each day's reading."""
    from mlflow.entities import Metric, Param, RunTag

    client, experiment = tracking.connect(workspace)
    test = report.test
    identity = f"{test.number}-{test.started_at:%Y%m%d%H%M%S}"
    found = client.search_runs([experiment], f"tags.ab_test = '{identity}'")
    run = (
        found[0]
        if found
        else client.create_run(
            experiment, tags={"ab_test": identity}, run_name=f"A/B test {test.number}"
        )
    )

    figures = {f"users_{arm}": float(users) for arm, users in report.users.items()}
    names: set[str] = set()
    for row in report.metrics:
        name = row.metric + "_" + re.sub(r"[^\w-]", "_", row.slice)[:100]
        while name in names:
            name += "_"
        names.add(name)
        values = row.model_dump(exclude={"metric", "slice"}, exclude_none=True)
        figures |= {f"{name}_{figure}": value for figure, value in values.items()}
    step = (report.days[-1].day - test.started_at.date()).days + 1 if report.days else 0
    design = {"control": test.name("control"), "treatment": test.name("treatment")}
    design |= test.model_dump(include={"share", "days", "primary", "started_at"})
    client.log_batch(
        run.info.run_id,
        [Metric(name, value, int(time.time() * 1000), step) for name, value in figures.items()],
        [Param(name, str(value)) for name, value in design.items()],
        [RunTag("verdict", report.heading), RunTag("mlflow.note.content", report.summary)],
    )
    page = report_page(workspace, test)
    for file in (page, page.with_suffix(".json")):
        client.log_artifact(run.info.run_id, str(file))
    client.set_terminated(run.info.run_id)
