"""Makes a test's report, and keeps it beside the test and in MLflow."""

import re
import time
from contextlib import closing
from datetime import timedelta

from okaeri.errors import InputError
from okaeri.files import atomic
from okaeri.serving.ab_test import all_tests
from okaeri.serving.exposures import Exposures, Logins
from okaeri.serving.participants import Participants
from okaeri.serving.release_state import history
from okaeri.sql import connect
from okaeri.tasks import tracking
from okaeri.tasks.ab import report_page, stored_report
from okaeri.tasks.ab.measure import measure, new_logins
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
    """Give recent tests a new report, and delete the exposures of old ones."""
    for test in all_tests(workspace):
        age, exposures = workspace.now() - test.end, Exposures(workspace, test)
        if age < SETTLES_IN or (age > EXPOSURES_KEPT and exposures.exists()):
            track(workspace, make_report(workspace, test.number))
        if age > EXPOSURES_KEPT:
            for store in (exposures, Logins(workspace, test)):
                store.delete()


def make_report(workspace: Workspace, number: int | None = None) -> Report:
    """The report of this test, or of the latest. It is also stored as JSON and HTML."""
    tests = all_tests(workspace)
    if not tests:
        raise InputError("There has been no A/B test yet. Begin one with `okaeri ab start`.")
    if not 1 <= (number or 1) <= len(tests):
        raise InputError(f"There is no A/B test {number}; the latest is {len(tests)}.")
    test = tests[(number or 0) - 1]
    page, exposures = report_page(workspace, test), Exposures(workspace, test)
    kept = stored_report(workspace, test)
    is_old = workspace.now() - test.end > EXPOSURES_KEPT
    if kept and is_old and (kept.finished or not exposures.exists()):
        return kept

    logs = ingest(workspace)
    with connect(workspace) as db, closing(Participants(workspace, test)) as participants:
        measures = measure(db, logs, test, *participants.tables())
        if test.running(workspace.now()):
            # A login that only the exports show keeps its cookie's arm from now on.
            participants.link(new_logins(db, test))
    # Sites delete old exports, and a result must not be lost with them.
    if kept and measures.first_day > (test.started_at if kept.finished else test.end).date():
        return kept
    report = judge(test, measures, history(workspace), workspace.now())
    html = render(workspace, "report", **page_values(report))
    for file, text in ((page.with_suffix(".json"), report.model_dump_json(indent=1)), (page, html)):
        with atomic(file) as draft:
            draft.write_text(text, "utf-8")
    return report


@explained()
def track(workspace: Workspace, report: Report) -> None:
    """Log the report to the test's MLflow run, as the step of its last day."""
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
    design |= test.model_dump(
        include={"share", "days", "primary", "started_at", "placement"}, exclude_none=True
    )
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
