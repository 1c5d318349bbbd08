"""The flows that the Prefect UI and the schedule start. Their parameters are the UI's forms."""

import logging
import os
from collections.abc import Callable
from datetime import date
from typing import Annotated, Any

from prefect import State, flow
from prefect.context import FlowRunContext
from prefect.runtime import flow_run
from pydantic import Field

from okaeri.errors import InputError
from okaeri.flows.backtest import run_backtest
from okaeri.flows.daily import run_daily
from okaeri.flows.recording import recorded
from okaeri.flows.train import TrainParameters, run_training
from okaeri.models.registry import MODELS
from okaeri.tasks.runtime.progress import progress_to
from okaeri.workspace import Workspace

WORKSPACE_VARIABLE = "OKAERI_WORKSPACE"
LEARNED = [name for name, model in MODELS.items() if not model.baseline]

# Text, because the form for `date | None` makes one choose a type before a date.
Day = Annotated[str, Field(pattern=r"^(\d{4}-\d{2}-\d{2})?$")]
Model = Annotated[str, Field(json_schema_extra={"enum": [*LEARNED]})]


@flow(persist_result=False)
def train(as_of: Day = "", models: list[Model] = LEARNED, force: bool = False) -> State[Any]:
    """Train, compare the models, and publish a version if it passes the gate.

    Args:
        as_of: Learn from the days before this one, as YYYY-MM-DD. Leave it empty for the day
            after the newest event. A version older than the serving one is kept, but not served.
        models: The models to train. The baselines are always scored too.
        force: Publish even if the gate objects, or the serving version is newer.
    """
    return _run(
        lambda workspace: run_training(workspace, TrainParameters(_day(as_of), (*models,), force))
    )


@flow(persist_result=False)
def daily_retrain() -> State[Any]:
    """Train every model for the scheduled day, waiting for a late export if need be."""
    context = FlowRunContext.get()
    by_schedule = bool(context and context.flow_run and context.flow_run.auto_scheduled)
    return _run(lambda workspace: run_daily(workspace, flow_run.scheduled_start_time, by_schedule))


@flow(persist_result=False)
def backtest(
    first: Day = "",
    last: Day = "",
    every_days: Annotated[int, Field(ge=1, le=365)] = 1,
    models: list[Model] = LEARNED,
) -> State[Any]:
    """Score the models on a range of past dates, to see them over time. Publishes nothing.

    Args:
        first: The first as-of date, as YYYY-MM-DD. Leave it empty for seven dates in all.
        last: The last as-of date. Leave it empty for the day after the newest event.
        every_days: Days between dates. Each date costs one fit.
        models: The models to train. The baselines are always scored too.
    """
    return _run(
        lambda workspace: run_backtest(workspace, _day(first), _day(last), every_days, models)
    )


def _run(work: Callable[[Workspace], object]) -> State[Any]:
    # Each run is a new process, and reads the settings afresh.
    workspace = Workspace.open(os.environ[WORKSPACE_VARIABLE])
    stderr = logging.StreamHandler()
    stderr.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    with progress_to(stderr):
        state = recorded(workspace, lambda: work(workspace))
        logging.getLogger(__name__).info(state.message or "Done.")
    return state


def _day(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise InputError(f"{text} is not a date.") from None
