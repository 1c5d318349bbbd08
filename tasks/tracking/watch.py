"""What `up` does for MLflow between runs: it follows `champion`, and ends runs that have died."""

import logging
import threading
import time

from okaeri.errors import OkaeriError
from okaeri.tasks.runtime.servers import name_on
from okaeri.tasks.tracking.champion import follow_champion
from okaeri.tasks.tracking.lifecycle import close_dead_runs
from okaeri.tasks.tracking.pages import Pages
from okaeri.tasks.tracking.store import connect
from okaeri.workspace import Workspace

log = logging.getLogger(__name__)

POLL_SECONDS = 5


def start_watching(workspace: Workspace, ui: str) -> dict[str, str]:
    """Watch until the process ends. Return the pages of the runs and the registry in `ui`."""
    client, experiment = connect(workspace)
    # Read it now: MLflow's server sets MLFLOW_TRACKING_URI in its own process when it is called.
    name = name_on(workspace, "mlflow")

    def watch() -> None:
        last_failure = None
        while True:
            try:
                close_dead_runs(workspace, client, experiment)
                follow_champion(workspace, client, name)
            except OkaeriError as error:
                if str(error) != last_failure:
                    log.warning("%s It is tried again every few seconds.", error)
                last_failure = str(error)
            time.sleep(POLL_SECONDS)

    threading.Thread(target=watch, daemon=True).start()
    pages = Pages(ui, experiment)
    return {"mlflow_runs": pages.runs(), "mlflow_registry": pages.registry()}
