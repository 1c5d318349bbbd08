"""The connection to MLflow's store, and its failures in one line."""

import logging
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from okaeri.errors import OkaeriError, UnreachableError, without_secrets
from okaeri.tasks.runtime.locks import locked
from okaeri.tasks.runtime.servers import creating_once, name_on, preferred_port, team_server
from okaeri.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from okaeri.tasks.tracking.metrics import Point

# MLflow stores absolute paths in these columns.
PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def database_file(workspace: Workspace) -> Path:
    return workspace.root / "mlflow" / "mlflow.db"


def database_uri(workspace: Workspace) -> str:
    return f"sqlite:///{quote(str(database_file(workspace)))}"


def artifact_root(workspace: Workspace) -> str:
    return database_file(workspace).with_name("artifacts").as_uri()


def connect(workspace: Workspace) -> tuple[MlflowClient, str]:
    """Return a client, and the id of the workspace's experiment."""
    # Left alone, MLflow retries an unreachable server for four minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    from mlflow import MlflowClient

    # It logs a traceback for each error that it then raises.
    logging.getLogger("mlflow.store").setLevel(logging.CRITICAL)
    logging.getLogger("mlflow").setLevel(logging.WARNING)
    for handler in logging.getLogger("mlflow").handlers:
        handler.addFilter(_remove_secrets)
    with explained(), locked(workspace, "mlflow"):
        team = team_server("mlflow")
        client = MlflowClient(team) if team else own_store(workspace)
        return client, open_experiment(workspace, client, name_on(workspace, "mlflow"))


def own_store(workspace: Workspace) -> MlflowClient:
    """Return a client of the store in the workspace. Call it with the `mlflow` lock held."""
    from mlflow import MlflowClient

    with creating_once(database_file(workspace)):
        client = MlflowClient(database_uri(workspace), database_uri(workspace))
        _follow_move(database_file(workspace), artifact_root(workspace))
    return client


def team_address() -> str | None:
    """Return the address of the team's server, without its login."""
    team = team_server("mlflow")
    return without_secrets(team).rstrip("/") if team else None


def ui_url(workspace: Workspace) -> str | None:
    """Return where the MLflow UI is, or will be when `up` runs."""
    if team := team_address():
        return team if team.startswith("http") else None
    return f"http://127.0.0.1:{preferred_port(workspace, 'mlflow')}"


def open_experiment(workspace: Workspace, client: MlflowClient, name: str) -> str:
    """Return an experiment's id. It is created or restored if need be."""
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        location = None if team_server("mlflow") else artifact_root(workspace)
        # The tag makes the UI open on the table of runs.
        tags = {"mlflow.experimentKind": "custom_model_development"}
        return client.create_experiment(name, location, tags)
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


def log_points(
    client: MlflowClient, run_id: str, params: Mapping[str, Any], points: Iterable[Point]
) -> None:
    """Log parameters and metrics in one batch."""
    from mlflow.entities import Metric, Param

    now = int(time.time() * 1000)
    metrics = [Metric(name, float(value), at or now, step) for name, value, step, at in points]
    client.log_batch(run_id, metrics, [Param(name, str(value)) for name, value in params.items()])


@contextmanager
def explained() -> Iterator[None]:
    """Turn any failure of the calls to MLflow into one line, which holds no password.

    MLflow passes on the errors of whichever library reaches the store, and those quote its URL.
    """
    try:
        yield
    except OkaeriError:
        raise
    except Exception as error:
        raise _in_one_line(error) from None


def _in_one_line(error: Exception) -> OkaeriError:
    import requests

    place = f"MLflow at {team}" if (team := team_address()) else "MLflow's store in the workspace"
    text = without_secrets(str(error)).strip().partition("\n")[0][:300].rstrip(".")
    if isinstance(error, ImportError):
        return OkaeriError(
            f"{place} needs a package that is not installed: {text}. "
            "Install it beside Okaeri. Artifacts on S3, for example, need boto3."
        )
    unreachable = (requests.ConnectionError, requests.Timeout, requests.exceptions.RetryError)
    if isinstance(error, unreachable) or isinstance(error.__context__, unreachable):
        return UnreachableError(f"{place} does not answer. Check it, and MLFLOW_TRACKING_URI.")
    advice = " Check the server, and MLFLOW_TRACKING_URI and its login." if team else ""
    return OkaeriError(f"{place} failed: {text or type(error).__name__}.{advice}")


def _remove_secrets(record: logging.LogRecord) -> bool:
    record.msg, record.args, record.exc_info = without_secrets(record.getMessage()), (), None
    return True


def _follow_move(file: Path, root: str) -> None:
    """Point the stored paths here, so that a copy never reads or prunes its original's files."""
    with closing(sqlite3.connect(file, timeout=30)) as database, database:
        locations = database.execute(
            "select distinct artifact_location from experiments "
            "where artifact_location like 'file://%/mlflow/artifacts' and artifact_location != ?",
            [root],
        )
        for (old,) in locations.fetchall():
            for table, column in PATH_COLUMNS:
                database.execute(
                    f"update {table} set {column} = :new || substr({column}, length(:old) + 1) "
                    f"where instr({column}, :old) = 1",
                    {"old": old, "new": root},
                )
