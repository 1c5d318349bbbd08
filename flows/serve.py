"""Registers the deployments, and runs what the UI and the schedule ask of them."""

import asyncio
from collections.abc import Callable
from typing import Any
from uuid import UUID

from prefect import Flow, get_client
from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.states import Scheduled
from prefect.types.entrypoint import EntrypointType

from okaeri.flows import deployments
from okaeri.flows.recording import close_dead_runs
from okaeri.tasks.runtime.schedule import missed_run
from okaeri.tasks.runtime.servers import name_on
from okaeri.workspace import Workspace

# Runs take turns on the training lock. More than one slot lets a run from the UI go ahead while
# the scheduled one waits for its export.
SLOTS = 3
POLL_SECONDS = 2


def serve_deployments(workspace: Workspace, ready: Callable[[], None]) -> None:
    close_dead_runs(workspace)
    runner = Runner(
        name_on(workspace, "prefect"),
        query_seconds=POLL_SECONDS,
        prefetch_seconds=POLL_SECONDS,
        limit=SLOTS,
        pause_on_shutdown=False,
    )
    settings = workspace.settings
    daily = Cron(settings.operations.schedule, timezone=settings.timezone, slug="nightly")
    runner.add_deployment(_deployment(workspace, deployments.train))
    runner.add_deployment(_deployment(workspace, deployments.backtest))
    daily_id = runner.add_deployment(_deployment(workspace, deployments.daily_retrain, daily))
    assert isinstance(daily_id, UUID)
    if due := missed_run(workspace):
        with get_client(sync_client=True) as client:
            client.create_flow_run_from_deployment(
                daily_id, name=f"missed {due:%Y-%m-%d %H:%M}", state=Scheduled(scheduled_time=due)
            )
    ready()
    asyncio.run(runner.start())


def _deployment(
    workspace: Workspace, flow: Flow[..., Any], schedule: Any = None
) -> RunnerDeployment:
    deployment = RunnerDeployment.from_flow(
        flow,
        name=flow.name,
        description=(flow.description or "").partition("\n\n")[0],
        schedule=schedule,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    # All runs of a workspace, those of commands too, are listed under one flow.
    deployment.flow_name = name_on(workspace, "prefect")
    return deployment
