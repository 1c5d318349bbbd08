"""Registers the deployments, and runs what the UI and the schedule ask of them."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn
from uuid import UUID

import httpx
from prefect import Flow, get_client
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.states import Scheduled
from prefect.types.entrypoint import EntrypointType
from prefect.utilities.callables import parameter_schema

from okaeri.flows.backtest import backtest
from okaeri.flows.daily import daily_retrain
from okaeri.flows.deployments import learned_models
from okaeri.flows.recording import close_dead_runs
from okaeri.flows.train import train
from okaeri.plugins import load_plugins
from okaeri.tasks.runtime.failures import in_one_line
from okaeri.tasks.runtime.schedule import missed_run
from okaeri.tasks.runtime.servers import name_on
from okaeri.workspace import Workspace

# Runs take turns on the training lock. More than one slot lets a run from the UI go ahead while
# the scheduled one waits for its export.
SLOTS = 3
POLL_SECONDS = 2


def serve_deployments(workspace: Workspace, ready: Callable[[], None]) -> None:
    """Register the three deployments, call `ready`, and then start their runs for ever."""
    runner = Runner(
        name_on(workspace, "prefect"),
        query_seconds=POLL_SECONDS,
        prefetch_seconds=POLL_SECONDS,
        limit=SLOTS,
        pause_on_shutdown=False,
    )
    with in_one_line():
        close_dead_runs(workspace)
        load_plugins(workspace.settings)
        for flow in (train, backtest):
            # The form is drawn up again, now that the plugins have added their models.
            flow.parameters = parameter_schema(flow.fn)
            runner.add_deployment(
                _deployment(workspace, flow, parameters={"models": learned_models()})
            )
        _add_daily(workspace, runner)
    ready()
    threading.Thread(target=_resume_after_pauses, args=[workspace], daemon=True).start()
    asyncio.run(runner.start())


def _resume_after_pauses(workspace: Workspace) -> NoReturn:
    """Resume a suspended run when its time is up, as the UI promises. The server would fail it."""
    ours = FlowFilter(name={"any_": [name_on(workspace, "prefect")]})
    suspended = FlowRunFilter(state={"name": {"any_": ["Suspended"]}})
    while True:
        time.sleep(POLL_SECONDS)
        soon = datetime.now(UTC) + timedelta(seconds=3 * POLL_SECONDS)
        with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
            for run in client.read_flow_runs(flow_filter=ours, flow_run_filter=suspended):
                if (end := run.state and run.state.state_details.pause_timeout) and end < soon:
                    client.resume_flow_run(run.id)


def _add_daily(workspace: Workspace, runner: Runner) -> None:
    """Register the schedule as it was left in the UI, and make up for a missed run."""
    settings = workspace.settings
    with get_client(sync_client=True) as client:
        try:
            name = f"{name_on(workspace, 'prefect')}/{daily_retrain.name}"
            known = client.read_deployment_by_name(name)
            # The UI has one switch for the deployment, and one for its schedule.
            paused, active = known.paused, all(one.active for one in known.schedules)
        except ObjectNotFound:
            paused, active = False, True
        cron = settings.operations.schedule
        nightly = Cron(cron, timezone=settings.timezone, slug="nightly", active=active)
        deployment = _deployment(workspace, daily_retrain, schedule=nightly, paused=paused)
        daily_id = runner.add_deployment(deployment)
        assert isinstance(daily_id, UUID)
        if due := missed_run(workspace, paused or not active):
            client.create_flow_run_from_deployment(
                daily_id, name=f"daily {due.date()}", state=Scheduled(scheduled_time=due)
            )


def _deployment(workspace: Workspace, flow: Flow[..., Any], **options: Any) -> RunnerDeployment:
    deployment = RunnerDeployment.from_flow(
        flow,
        name=flow.name,
        description=(flow.description or "").partition("\n\n")[0],
        entrypoint_type=EntrypointType.MODULE_PATH,
        **options,
    )
    # All runs of a workspace, those of commands too, are listed under one flow.
    deployment.flow_name = name_on(workspace, "prefect")
    return deployment
