"""Trains and scores for a range of dates, as the night run would have. Publishes nothing."""

import logging
import time
from collections.abc import Sequence
from datetime import date

from okaeri.errors import InputError
from okaeri.flows.learn import fit_and_evaluate
from okaeri.flows.recording import show_on_run_page
from okaeri.flows.train import run_lock
from okaeri.tasks.evaluation.backtest import Backtest, dates_between
from okaeri.tasks.features.plan import plan_run
from okaeri.tasks.ingest import ingest
from okaeri.tasks.report import write_backtest_report
from okaeri.tasks.runtime import cache
from okaeri.tasks.runtime.step import step
from okaeri.tasks.tracking.runs import log_backtest, parent_run
from okaeri.workspace import Workspace

log = logging.getLogger(__name__)


def run_backtest(
    workspace: Workspace,
    first: date | None = None,
    last: date | None = None,
    every_days: int = 1,
    models: Sequence[str] | None = None,
) -> Backtest:
    with run_lock(workspace):
        logs = step(ingest)(workspace)
    newest = step(plan_run)(workspace, logs, None, models).final.day
    evaluations, skipped = {}, {}
    for day in dates_between(first, last or newest, every_days):
        if day > newest:
            skipped[day] = f"The log ends before {newest}."
            continue
        log.info("Backtesting %s", day)
        # The lock is taken date by date, so that the night run need not wait for them all.
        with run_lock(workspace):
            started = time.time()
            try:
                logs = step(ingest)(workspace)
                plan = step(plan_run)(workspace, logs, day, models)
                evaluations[day] = fit_and_evaluate(workspace, logs, plan).validation.evaluation
            except InputError as error:
                log.info("Skipped %s: %s", day, error)
                skipped[day] = str(error)
                continue
            cache.prune(workspace, started)
    if not evaluations:
        raise InputError(f"No date in the range can be scored. {skipped[max(skipped)]}")

    backtest = Backtest(evaluations=evaluations, skipped=skipped)
    name = f"backtest {min(evaluations)} to {max(evaluations)}"
    with run_lock(workspace), parent_run(workspace, name, result="backtest") as run:
        report = step(write_backtest_report)(workspace, backtest)
        step(log_backtest, "log to MLflow")(run, workspace, backtest, report)
    show_on_run_page([backtest.verdict()], backtest.table(), run.links(workspace))
    return backtest.model_copy(update={"report": report})
