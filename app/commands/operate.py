"""The commands `up`, `status` and `rollback`."""

from typing import Annotated

import typer

from okaeri.app.terminal import AsJson, open_workspace, print_json, progress
from okaeri.errors import InputError, OkaeriError

app = typer.Typer()


@app.command()
def up(context: typer.Context) -> None:
    """Run the Prefect and MLflow UIs, the daily schedule and the service.

    It goes on until Ctrl-C or SIGTERM. With PREFECT_API_URL or MLFLOW_TRACKING_URI set, it uses
    that server in place of its own.

    \b
    Examples:
      okaeri up
      MLFLOW_TRACKING_URI=https://mlflow.example.com okaeri -C site up
    """
    from okaeri.app.launcher.up import run_up

    run_up(open_workspace(context))


@app.command()
def status(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the problems, the versions, the last run, and the links while up.

    \b
    Examples:
      okaeri status
      okaeri status --json | jq -r .serving
    """
    from okaeri.app.status import print_status, status_of_folder

    found = status_of_folder(context.obj or ".")
    if as_json:
        print_json(found)
    else:
        print_status(found)


@app.command()
def rollback(
    context: typer.Context,
    version: Annotated[
        str | None, typer.Argument(help="The version to serve; the previous one if unset.")
    ] = None,
    release: Annotated[
        bool, typer.Option("--release", help="End the hold, and serve the newest version.")
    ] = False,
) -> None:
    """Serve an earlier version, and hold it until released.

    While it is held, runs go on making versions, but none replaces it.

    \b
    Examples:
      okaeri rollback
      okaeri rollback 2026-03-01.1
      okaeri rollback --release
    """
    from okaeri.tasks.release import publishing

    if release and version:
        raise InputError("Give a version or --release, not both.")
    workspace = open_workspace(context)
    if release:
        print(f"Serving {publishing.release(workspace)}. New versions will be served again.")
    else:
        held = publishing.roll_back(workspace, version)
        print(f"Serving {held}, and holding it until `okaeri rollback --release`.")

    from okaeri.tasks.tracking.registry import update_registry

    try:
        update_registry(workspace)
    except OkaeriError as error:
        progress(f"MLflow's champion alias will follow at the next run. {error}")
