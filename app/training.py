"""Training from a command: a Prefect server for as long as it is needed, and the results."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from typing import TYPE_CHECKING, Any

from okaeri.app.launcher.prefect_server import Connect, prefect_for_command
from okaeri.app.terminal import print_table, printable
from okaeri.tasks.runtime.progress import progress_to
from okaeri.workspace import Workspace

if TYPE_CHECKING:
    from okaeri.tasks.evaluation.backtest import Backtest
    from okaeri.tasks.release.outcome import Outcome, TrainParameters


@contextmanager
def training(workspace: Workspace) -> Iterator[Callable[..., Outcome]]:
    """Yield a function that does a training run. It takes the fields of `TrainParameters`."""
    with _session(workspace) as connect:

        def train(
            as_of: date | None = None,
            models: Sequence[str] | None = None,
            force: bool = False,
            **options: Any,
        ) -> Outcome:
            from okaeri.flows.here import run_here
            from okaeri.flows.train import run_training
            from okaeri.tasks.release.nights import reporting_failure
            from okaeri.tasks.release.outcome import TrainParameters

            parameters = TrainParameters(as_of, tuple(models or ()), force, **options)
            with reporting_failure(workspace, parameters):
                connect(lambda: _look_ahead(workspace, parameters))
                title = f"{parameters.title} {as_of or ''}".strip()
                return run_here(workspace, title, lambda: run_training(workspace, parameters))

        yield train


def backtest(
    workspace: Workspace,
    first: date | None,
    last: date | None,
    every_days: int,
    models: Sequence[str] | None,
) -> Backtest:
    with _session(workspace) as connect:
        from okaeri.flows.backtest import run_backtest
        from okaeri.flows.here import run_here
        from okaeri.tasks.release.outcome import TrainParameters

        parameters = TrainParameters(models=tuple(models or ()), publish=False)
        connect(lambda: _look_ahead(workspace, parameters))
        return run_here(
            workspace, "backtest", lambda: run_backtest(workspace, first, last, every_days, models)
        )


def print_outcome(outcome: Outcome) -> None:
    from okaeri.tasks.report.summary import comparison, findings

    if outcome.validation and outcome.plan:
        evaluation = outcome.validation.evaluation
        print(
            f"Scored on {evaluation.requests:,} requests from {evaluation.users:,} users, "
            f"held out from {outcome.plan.trial.day}:"
        )
        print_table(*comparison(evaluation))
        print(*findings(outcome.validation), sep="\n")
    if outcome.result != "refused":
        print(*map(printable, [*outcome.waived(), outcome.verdict()]), sep="\n")
    if outcome.report:
        print(f"Report: {printable(outcome.report)}")


def _look_ahead(workspace: Workspace, parameters: TrainParameters) -> None:
    """While Prefect's server starts, fill the cache and find any bad input."""
    from okaeri.tasks.ingest import ingest
    from okaeri.tasks.release.gate import check_logs
    from okaeri.tasks.release.making import plan_training
    from okaeri.tasks.runtime.failures import in_one_line
    from okaeri.tasks.tracking import connect

    with in_one_line():
        logs = ingest(workspace)
        if (outcome := check_logs(workspace, logs, parameters)).running:
            plan_training(workspace, logs, outcome, parameters)
        connect(workspace)


@contextmanager
def _session(workspace: Workspace) -> Iterator[Connect]:
    stderr = logging.StreamHandler()
    with progress_to(stderr), prefect_for_command(workspace) as connect:
        yield connect
