"""Small flows for test_tasks, which runs this file as a process with its own Prefect server."""

import sys
import threading
import time
from datetime import datetime, timedelta
from functools import partial

from okaeri.app.launcher.prefect_server import prefect_for_command
from okaeri.errors import InputError, OkaeriError, UnreachableError
from okaeri.interrupts import stop_on_signals
from okaeri.workspace import Workspace
from tests.operations.helpers import AS_OF, DAY, configured, small_shop


def flows(workspace, shop):
    """Each flow by its name. Prefect is imported only once its server is known."""
    from prefect import get_client
    from prefect.runtime import flow_run
    from prefect.states import Cancelling

    from okaeri.flows import daily
    from okaeri.tasks.runtime.step import results, side_by_side, task

    attempts, both_running = [], threading.Barrier(2, timeout=60)

    @partial(task, retry_delay_seconds=0)
    def flaky():
        attempts.append(1)
        if len(attempts) < 3:
            raise UnreachableError("The server does not answer.")

    @task
    def convert():
        int("a cell of user " + "u7777")

    @task
    def endless():
        both_running.wait()
        while True:
            time.sleep(0.01)

    @task
    def broken():
        both_running.wait()
        raise InputError("The fit is broken.")

    @side_by_side(workspace)
    def cancelled():
        fit = endless.submit()
        both_running.wait()
        with get_client(sync_client=True) as client:
            client.set_flow_run_state(flow_run.id, Cancelling(), force=True)
        results({"fit": fit})

    @task
    def after(result):
        return result

    @side_by_side(workspace)
    def failing():
        return results({"a": endless.submit(), "b": after.submit(broken.submit())})

    def late_export():
        def export_after_a_look(*arguments):
            if lacking := awaited(*arguments):
                shop.export(workspace.root / "logs")
            return lacking

        awaited, daily.awaited = daily.awaited, export_after_a_look
        daily.LOOK_EVERY = timedelta(seconds=0.1)
        daily.TrainParameters = partial(daily.TrainParameters, models=("revisit",))
        return daily.run_daily(workspace, datetime.fromisoformat(f"{AS_OF}T03:00Z"), False)

    return {
        "flaky": flaky,
        "unforeseen": convert,
        "failing": failing,
        "late export": late_export,
        "cancelled": cancelled,
    }


def main(workspace: Workspace, shop) -> None:
    stop_on_signals()
    with prefect_for_command(workspace) as connect:
        connect(lambda: None)
        from okaeri.flows.here import run_here

        for name, flow in flows(workspace, shop).items():
            try:
                run_here(workspace, name, flow)
            except (OkaeriError, KeyboardInterrupt) as error:
                print(name, repr(error), getattr(error, "excerpt", ""))


if __name__ == "__main__":
    from pathlib import Path

    root = Path(sys.argv[1])
    _, shop = small_shop(root, until=AS_OF - DAY)
    main(configured(root, schedule="0 3 29 2 *"), shop)
