"""MLflow's model registry, kept in step with the versions on disk."""

import json
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from okaeri.tasks.publishing import stored_versions
from okaeri.tasks.state import locked, name_on
from okaeri.tasks.tracking.runs import Run
from okaeri.tasks.tracking.store import connect, explained
from okaeri.tasks.versions import read_ledger
from okaeri.workspace import Workspace

ALIAS = "champion"
ARTIFACT = "model"


def register_version(workspace: Workspace, run: Run, version: str) -> ModelVersion:
    """Log the version to its run as a pyfunc model, and add that to the registry."""
    from mlflow.pyfunc import save_model

    name = name_on(workspace, "mlflow")
    with TemporaryDirectory(dir=workspace.cache) as scratch:
        # The wrapper is saved around an empty folder, so that the version is copied only once.
        empty, wrapper = Path(scratch, "version"), Path(scratch, ARTIFACT)
        empty.mkdir()
        save_model(
            wrapper,
            loader_module="okaeri.tasks.tracking.pyfunc",
            data_path=str(empty),
            pip_requirements=[_own_requirement()],
        )
        run.client.log_artifacts(run.id, str(wrapper), ARTIFACT)
    run.client.log_artifacts(run.id, str(workspace.versions / version), f"{ARTIFACT}/data/version")
    try:
        run.client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    source = f"{run.client.get_run(run.id).info.artifact_uri}/{ARTIFACT}"
    return run.client.create_model_version(name, source, run.id, tags={"version": version})


def update_registry(workspace: Workspace) -> None:
    """Point `champion` at the serving version, and drop what has been pruned here."""
    client, experiment = connect(workspace)
    name = name_on(workspace, "mlflow")
    with explained(), locked(workspace, "registry"):
        ledger, stored = read_ledger(workspace), stored_versions(workspace)
        entries = client.search_model_versions(f"name = '{name}'", order_by=["version_number"])
        by_version = {entry.tags.get("version"): entry for entry in entries}
        if ledger.serving in stored:
            if ledger.serving not in by_version:
                # It was published before this store was in use.
                run_id = client.create_run(experiment, run_name=ledger.serving).info.run_id
                run = Run(client, experiment, run_id)
                by_version[ledger.serving] = register_version(workspace, run, ledger.serving)
                client.set_terminated(run_id)
            client.set_registered_model_alias(name, ALIAS, by_version[ledger.serving].version)
        pruned = {happening.version for happening in ledger.history} - {None, *stored}
        for entry in entries:
            if entry.tags.get("version") in pruned and _is_ours(workspace, client, entry):
                _delete(client, entry)


def _is_ours(workspace: Workspace, client: MlflowClient, entry: ModelVersion) -> bool:
    """On a team's server, another workspace may go by the same name."""
    run = client.get_run(entry.run_id)
    root = workspace.root
    return run.data.tags.get("workspace") == str(root) or entry.source.startswith(root.as_uri())


def _delete(client: MlflowClient, entry: ModelVersion) -> None:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    artifacts = client.get_run(entry.run_id).info.artifact_uri
    get_artifact_repository(artifacts, client.tracking_uri).delete_artifacts(ARTIFACT)
    client.delete_model_version(entry.name, entry.version)


def _own_requirement() -> str:
    """Okaeri as it was installed: by name alone, an index could supply a stranger's package."""
    okaeri = distribution("okaeri")
    origin = json.loads(okaeri.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return f"okaeri @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"okaeri @ {origin['url']}" if origin else f"okaeri=={okaeri.version}"
