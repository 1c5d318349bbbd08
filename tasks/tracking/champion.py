"""The alias `champion` in MLflow's registry. It names the serving version, whichever one moves."""

import logging

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion

from okaeri.errors import OkaeriError
from okaeri.serving.release_state import read_release_state, stored_versions
from okaeri.tasks.release import publishing
from okaeri.tasks.runtime.locks import locked
from okaeri.tasks.tracking.store import explained
from okaeri.workspace import Workspace

log = logging.getLogger(__name__)

ALIAS = "champion"
PLACED = "champion_placed_on"
"""The registered model's tag for where Okaeri left the alias. A person moved it from there."""


def place_champion(client: MlflowClient, entry: ModelVersion) -> None:
    """Move the alias to a version in the registry. Call it with the `registry` lock held."""
    moved = _moved_champion(client, entry.name)
    if moved and moved.version != entry.version:
        log.warning(
            "Someone had moved `%s` in MLflow to version %s. It now follows the serving one, %s.",
            *(ALIAS, moved.tags.get("version", moved.version), entry.tags["version"]),
        )
    client.set_registered_model_alias(entry.name, ALIAS, entry.version)
    client.set_registered_model_tag(entry.name, PLACED, str(entry.version))


@explained()
def follow_champion(workspace: Workspace, client: MlflowClient, name: str) -> None:
    """If a person has moved a model's alias, serve that version, as `okaeri rollback` would."""
    with locked(workspace, "registry"):
        if not (moved := _moved_champion(client, name)):
            return
        version = moved.tags.get("version", "")
        try:
            _serve(workspace, version)
        except OkaeriError as error:
            log.warning("`%s` was moved in MLflow, but cannot be followed. %s", ALIAS, error)
            client.update_model_version(name, moved.version, f"It cannot be `{ALIAS}`. {error}")
            placed = client.get_registered_model(name).tags[PLACED]
            client.set_registered_model_alias(name, ALIAS, placed)
        else:
            log.info("Serving %s, because `%s` was moved to it in MLflow.", version, ALIAS)
            client.set_registered_model_tag(name, PLACED, str(moved.version))


def _serve(workspace: Workspace, version: str) -> None:
    """Hold an older version. The newest one needs no hold, so it ends any."""
    if version != read_release_state(workspace).serving:
        publishing.roll_back(workspace, version)
        if version == stored_versions(workspace)[-1]:
            publishing.release(workspace)


def _moved_champion(client: MlflowClient, name: str) -> ModelVersion | None:
    # A search finds nothing where a direct request would raise, and it leaves out the aliases.
    if not client.search_registered_models(f"name = '{name}'"):
        return None
    model = client.get_registered_model(name)
    number = model.aliases.get(ALIAS)
    if number is None or model.tags.get(PLACED) == str(number):
        return None
    if PLACED not in model.tags:
        # The first release kept no tag.
        client.set_registered_model_tag(name, PLACED, str(number))
        return None
    return client.get_model_version(name, number)
