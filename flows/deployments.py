"""What the deployed flows share: the fields of their forms, and how they find their workspace."""

import logging
import os
from collections.abc import Callable
from datetime import date
from typing import Annotated, Any

from prefect import State
from prefect.context import FlowRunContext
from prefect.task_runners import ThreadPoolTaskRunner
from pydantic import Field

from okaeri.errors import InputError
from okaeri.flows.recording import recorded
from okaeri.models.registry import MODELS
from okaeri.tasks.release.nights import open_for_training, record_kill
from okaeri.tasks.release.salvage import salvaged_workspace
from okaeri.tasks.runtime.progress import progress_to
from okaeri.workspace import Workspace

WORKSPACE_VARIABLE = "OKAERI_WORKSPACE"
FITS_AT_ONCE = 2
"""Each fit uses every core for most of its time, so more at once would only take memory."""


def learned_models() -> list[str]:
    """The models that a run can be asked for, with those of the plugins that are loaded."""
    return [name for name, model in MODELS.items() if not model.baseline]


def _offer_models(schema: dict[str, Any]) -> None:
    schema["enum"] = learned_models()


def _report_kill(*_: object, **__: object) -> None:
    """The runner calls this when a run's process has died."""
    if workspace := salvaged_workspace(os.environ[WORKSPACE_VARIABLE]):
        record_kill(workspace)


LEARNED = learned_models()
# Text, because the form for `date | None` makes one choose a type before a date.
Day = str
Models = Annotated[
    list[Annotated[str, Field(json_schema_extra=_offer_models)]], Field(min_length=1)
]
FLOW_OPTIONS: dict[str, Any] = {
    "persist_result": False,
    "task_runner": ThreadPoolTaskRunner(max_workers=FITS_AT_ONCE),
    "on_crashed": [_report_kill],
}


def run_deployed(work: Callable[[Workspace], object], is_night: bool = True) -> State[Any]:
    """Do a deployed flow's work in the workspace of `up`, whose settings are read afresh."""
    folder = os.environ[WORKSPACE_VARIABLE]
    stderr = logging.StreamHandler()
    stderr.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    with progress_to(stderr):
        state = recorded(
            salvaged_workspace(folder) or Workspace.open(folder),
            lambda: work(open_for_training(folder, is_night=is_night)),
        )
        logging.getLogger(__name__).info(state.message or "Done.")
    return state


def was_scheduled() -> bool:
    """Whether the schedule started this run, and not a person."""
    context = FlowRunContext.get()
    return bool(context and context.flow_run and context.flow_run.auto_scheduled)


def day_in(field: Day) -> date | None:
    """The date in a form's field, or None if the field is empty."""
    try:
        return date.fromisoformat(field.strip()) if field.strip() else None
    except ValueError:
        raise InputError(
            f"{field!r} is not a date. Write the year, the month and the day, as in 2026-03-01."
        ) from None
