"""The flow `backtest`: fit and evaluate for a range of dates. It publishes nothing."""

import logging
import time
from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any

from prefect import State, flow
from pydantic import Field

from okaeri.errors import InputError
from okaeri.flows import steps
from okaeri.flows.deployments import FLOW_OPTIONS, LEARNED, Day, Models, day_in, run_deployed
from okaeri.flows.learn import fit_and_evaluate
from okaeri.flows.recording import name_run, show_on_run_page
from okaeri.tasks.evaluation.backtest import Backtest, dates_between
from okaeri.tasks.release.cleanup import run_lock
from okaeri.tasks.runtime import cache
from okaeri.tasks.tracking.runs import tracked_run
from okaeri.workspace import Workspace

log = logging.getLogger(__name__)


@flow(flow_run_name="backtest", **FLOW_OPTIONS)
def backtest(
    first: Day = "",
    last: Day = "",
    every_days: Annotated[int, Field(ge=1, le=365)] = 1,
    models: Models = LEARNED,
) -> State[Any]:
    """Score the models on a range of past dates, to see them over time. Publishes nothing.

    Args:
        first: The first as-of date, as YYYY-MM-DD. Leave it empty for seven dates in all.
        last: The last as-of date. Leave it empty for the day after the newest event.
        every_days: Days between dates. Each date costs one fit.
        models: The models to train. The baselines are always scored too.
    """
    return run_deployed(
        lambda workspace: run_backtest(workspace, day_in(first), day_in(last), every_days, models),
        is_night=False,
    )


def run_backtest(
    workspace: Workspace,
    first: date | None = None,
    last: date | None = None,
    every_days: int = 1,
    models: Sequence[str] | None = None,
) -> Backtest:
    """Score each date as a training run for that date would."""
    steps.reach_mlflow(workspace)
    with tracked_run(workspace, "backtest") as run:
        with run_lock(workspace):
            newest = steps.plan_run(workspace, steps.read_logs(workspace), None, models).final.day
        days = dates_between(first, last or newest, every_days)
        name_run(f"backtest {days[0]} to {days[-1]}")

        evaluations, scored_from = {}, {}
        skipped = {day: f"The log ends before {newest}." for day in days if day > newest}
        for day in (day for day in days if day <= newest):
            log.info("Backtesting %s", day)
            try:
                # The lock is taken for each date, so that the nightly run need not wait for all.
                with run_lock(workspace):
                    started = time.time()
                    logs = steps.read_logs(workspace)
                    plan = steps.plan_run(workspace, logs, day, models)
                    evaluations[day] = fit_and_evaluate(workspace, logs, plan).validation.evaluation
                    scored_from[day] = plan.trial.day
                    cache.prune(workspace, started)
            except InputError as error:
                log.info("Skipped %s: %s", day, error)
                skipped[day] = str(error)
        if not evaluations:
            raise InputError(f"No date in the range can be scored. {skipped[max(skipped)]}")

        skipped = dict(sorted(skipped.items()))
        result = Backtest(evaluations=evaluations, skipped=skipped, scored_from=scored_from)
        report = steps.write_backtest_report(workspace, result)
        steps.log_backtest(run, result, report)
        show_on_run_page([result.verdict()], result.table(), run.links())
    return result.model_copy(update={"report": report})
