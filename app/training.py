"""Training from a command: a Prefect server for as long as it is needed, and the results."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from typing import TYPE_CHECKING

from okaeri.app.launcher.prefect_server import Connect, prefect_for_command
from okaeri.app.terminal import print_table, printable
from okaeri.tasks.runtime.progress import progress_to
from okaeri.workspace import Workspace

if TYPE_CHECKING:
    from okaeri.tasks.evaluation.backtest import Backtest
    from okaeri.tasks.release.outcome import Outcome


@contextmanager
def training(workspace: Workspace) -> Iterator[Callable[..., Outcome]]:
    """Yields `train(as_of, models, force)`, to be called for any number of dates."""
    with _session(workspace) as connect:

        def train(
            as_of: date | None = None, models: Sequence[str] | None = None, force: bool = False
        ) -> Outcome:
            from okaeri.flows.here import run_here
            from okaeri.flows.train import TrainParameters, look_ahead, noting_failure, run_training

            order = TrainParameters(as_of, tuple(models or ()), force)
            with noting_failure(workspace, as_of):
                connect(lambda: look_ahead(workspace, order))
            title = f"train {as_of}" if as_of else "train"
            return run_here(workspace, title, lambda: run_training(workspace, order))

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
        from okaeri.flows.train import TrainParameters, look_ahead

        connect(lambda: look_ahead(workspace, TrainParameters(models=tuple(models or ()))))
        return run_here(
            workspace, "backtest", lambda: run_backtest(workspace, first, last, every_days, models)
        )


def print_outcome(outcome: Outcome) -> None:
    from okaeri.tasks.release.outcome import comparison, conclusions

    if outcome.validation and outcome.plan:
        evaluation = outcome.validation.evaluation
        print(
            f"Scored on {evaluation.requests:,} requests from {evaluation.users:,} users, "
            f"held out from {outcome.plan.trial.day}:"
        )
        print_table(*comparison(evaluation))
        print(*conclusions(evaluation), sep="\n")
    if outcome.result != "refused":
        print(*map(printable, [*outcome.waived(), outcome.verdict()]), sep="\n")
    if outcome.report:
        print(f"Report: {printable(outcome.report)}")


@contextmanager
def _session(workspace: Workspace) -> Iterator[Connect]:
    stderr = logging.StreamHandler()
    with progress_to(stderr), prefect_for_command(workspace) as connect:
        yield connect
