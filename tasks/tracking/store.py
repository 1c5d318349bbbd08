"""Opening the store, wherever the workspace has been moved to."""

from __future__ import annotations

import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from okaeri.errors import OkaeriError
from okaeri.tasks.runtime.locks import locked
from okaeri.tasks.runtime.servers import creating_once, name_on, preferred_port, team_server
from okaeri.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient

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
    """A client, and the id of the workspace's experiment."""
    # Left alone, MLflow retries an unreachable server for four minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    from mlflow import MlflowClient

    # It logs a traceback for each error that it then raises.
    logging.getLogger("mlflow.store").setLevel(logging.CRITICAL)
    logging.getLogger("mlflow").setLevel(logging.WARNING)
    name = name_on(workspace, "mlflow")
    with explained(), locked(workspace, "mlflow"):
        if team := team_server("mlflow"):
            client = MlflowClient(team)
            return client, _experiment(client, name, None)
        client = own_store(workspace)
        return client, _experiment(client, name, artifact_root(workspace))


def own_store(workspace: Workspace) -> MlflowClient:
    """The one in the workspace. Open it with the `mlflow` lock held."""
    from mlflow import MlflowClient

    with creating_once(database_file(workspace)):
        client = MlflowClient(database_uri(workspace), database_uri(workspace))
        _follow_move(database_file(workspace), artifact_root(workspace))
    return client


def team_address() -> str | None:
    """Of the team's server, as it may be shown and stored."""
    team = team_server("mlflow")
    return without_login(team).rstrip("/") if team else None


def ui_url(workspace: Workspace) -> str | None:
    """Where the MLflow UI is, or will be when `up` runs."""
    if team := team_address():
        return team if team.startswith("http") else None
    return f"http://127.0.0.1:{preferred_port(workspace, 'mlflow')}"


def without_login(url: str) -> str:
    scheme, separator, rest = url.partition("://")
    host, slash, path = rest.partition("/")
    return scheme + separator + host.rpartition("@")[2] + slash + path


@contextmanager
def explained() -> Iterator[None]:
    """Turn a failure of MLflow's into one line."""
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import OperationalError

    try:
        yield
    except (MlflowException, OperationalError, sqlite3.OperationalError) as error:
        cause = str(error).splitlines()[0]
        if team := team_server("mlflow"):
            cause = cause.replace(team, without_login(team))[:300]
            raise OkaeriError(f"MLflow failed: {cause} Check MLFLOW_TRACKING_URI.") from None
        raise OkaeriError(f"MLflow's store in the workspace failed: {cause}") from None


def _experiment(client: MlflowClient, name: str, artifact_location: str | None) -> str:
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        # The tag makes the UI open on the table of runs.
        tags = {"mlflow.experimentKind": "custom_model_development"}
        return client.create_experiment(name, artifact_location, tags)
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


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
