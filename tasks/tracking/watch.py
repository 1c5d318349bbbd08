"""What `up` does for MLflow between runs: it follows `champion`, and ends runs that have died."""

import threading
import time
from contextlib import suppress

from okaeri.errors import OkaeriError
from okaeri.tasks.tracking.champion import follow_champion
from okaeri.tasks.tracking.lifecycle import close_dead_runs
from okaeri.tasks.tracking.pages import Pages
from okaeri.tasks.tracking.store import connect
from okaeri.workspace import Workspace

POLL_SECONDS = 5


def start_watching(workspace: Workspace, ui: str) -> dict[str, str]:
    """Watch until the process ends. Return the pages of the runs and the registry in `ui`."""
    client, experiment = connect(workspace)

    def watch() -> None:
        while True:
            # A server that is down now is tried again, and the next run reports it.
            with suppress(OkaeriError):
                close_dead_runs(workspace, client, experiment)
                follow_champion(workspace, client)
            time.sleep(POLL_SECONDS)

    threading.Thread(target=watch, daemon=True).start()
    pages = Pages(ui, experiment)
    return {"mlflow_runs": pages.runs(), "mlflow_registry": pages.registry()}
