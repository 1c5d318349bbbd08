"""MLflow's model registry, kept in step with the versions on disk."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.entities import Run as StoredRun
from mlflow.entities import ViewType
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.utils.file_utils import local_file_uri_to_path

from okaeri.files import remove
from okaeri.serving.release_state import (
    Upload,
    editing_release_state,
    read_release_state,
    stored_versions,
)
from okaeri.tasks.runtime.locks import locked
from okaeri.tasks.runtime.servers import name_on
from okaeri.tasks.tracking.champion import place_champion
from okaeri.tasks.tracking.lifecycle import Run, open_run
from okaeri.tasks.tracking.packaging import VERSION_PATH, save_wrapper
from okaeri.tasks.tracking.store import connect, database_file, explained, own_store, team_address
from okaeri.workspace import Workspace

ARTIFACT = "model"
HOLDS = "holds_version"
"""The tag of a run whose artifacts hold a copy of a version, whole or in part."""


@explained()
def register_version(workspace: Workspace, run: Run, version: str) -> ModelVersion:
    """Log a version to its run as a pyfunc model, and add that model to the registry."""
    name = name_on(workspace, "mlflow")
    run.client.set_tag(run.id, HOLDS, version)
    if server := team_address():
        with editing_release_state(workspace) as release_state:
            release_state.uploads.append(
                Upload(server=server, experiment=run.experiment, run_id=run.id, version=version)
            )
    with TemporaryDirectory() as scratch:
        save_wrapper(workspace, wrapper := Path(scratch, ARTIFACT))
        run.client.log_artifacts(run.id, str(wrapper), ARTIFACT)
    source = f"{run.client.get_run(run.id).info.artifact_uri}/{ARTIFACT}"
    # The version may be large, so it goes straight from its own folder.
    folder = workspace.versions / version
    if server or not _linked(folder, Path(local_file_uri_to_path(source), VERSION_PATH)):
        run.client.log_artifacts(run.id, str(folder), f"{ARTIFACT}/{VERSION_PATH}")
    try:
        run.client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    return run.client.create_model_version(name, source, run.id, tags={"version": version})


def _linked(version: Path, copy: Path) -> bool:
    """Give a version's files, which never change, a second name. Not every disk allows it."""
    try:
        shutil.copytree(version, copy, copy_function=os.link, dirs_exist_ok=True)
    except OSError:
        remove(copy)
        return False
    return True


def update_registry(workspace: Workspace, erasing: bool = False) -> None:
    """Point `champion` at the serving version, and delete the copies of pruned versions."""
    client, experiment = connect(workspace)
    name = name_on(workspace, "mlflow")
    with explained(), locked(workspace, "registry"):
        release_state = read_release_state(workspace)
        if (serving := release_state.serving) and serving in stored_versions(workspace):
            entries = client.search_model_versions(f"name = '{name}'", order_by=["version_number"])
            by_version = {entry.tags.get("version"): entry for entry in entries}
            if serving not in by_version:
                # It was published before this store was in use.
                with open_run(workspace, "registered", {}) as run:
                    run.rename(serving)
                    by_version[serving] = register_version(workspace, run, serving)
            place_champion(client, by_version[serving])
        if server := team_address():
            _prune_uploads(workspace, client, server, experiment, erasing)
        if database_file(workspace).exists():
            with locked(workspace, "mlflow"):
                own = own_store(workspace)
            experiments = {one.experiment_id for one in own.search_experiments(ViewType.ALL)}
            for holder in _holders(own, experiments, release_state.deleted):
                _delete_copy(own, holder)


def _prune_uploads(
    workspace: Workspace, client: MlflowClient, server: str, experiment: str, erasing: bool
) -> None:
    """Delete the copies of pruned versions from a team's server.

    What was uploaded from another path is deleted only to erase a user. This workspace may have
    been moved since, but it may also be a copy of one that still runs.
    """
    release_state = read_release_state(workspace)
    due = [
        one
        for one in release_state.uploads
        if one.server == server and one.version in release_state.deleted
    ]
    left = set()
    # The experiment is named for the workspace's folder, which may have been renamed.
    for holder in _holders(
        client, {experiment, *(one.experiment for one in due)}, release_state.deleted
    ):
        inherited = any(holder.info.run_id == one.run_id for one in due)
        if holder.data.tags.get("workspace") == str(workspace.root) or (erasing and inherited):
            _delete_copy(client, holder)
        else:
            left.add(holder.info.run_id)
    with editing_release_state(workspace) as release_state:
        release_state.uploads = [
            one for one in release_state.uploads if one not in due or one.run_id in left
        ]


def _holders(client: MlflowClient, experiments: set[str], versions: list[str]) -> list[StoredRun]:
    """Return the runs whose artifacts hold one of these versions."""
    runs = client.search_runs(list(experiments), f"tags.{HOLDS} != ''", ViewType.ALL)
    return [run for run in runs if run.data.tags[HOLDS] in versions]


def _delete_copy(client: MlflowClient, run: StoredRun) -> None:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    for entry in client.search_model_versions(f"run_id = '{run.info.run_id}'"):
        client.delete_model_version(entry.name, entry.version)
    get_artifact_repository(run.info.artifact_uri, client.tracking_uri).delete_artifacts(ARTIFACT)
    if run.info.lifecycle_stage == "active":
        client.delete_tag(run.info.run_id, HOLDS)
