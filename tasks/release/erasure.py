"""Erasing users from everything that a workspace holds."""

import time
from contextlib import closing, suppress

from okaeri.errors import InputError, OkaeriError
from okaeri.files import remove
from okaeri.models.core.state import State
from okaeri.serving.ab_test import all_tests
from okaeri.serving.event_store import EventStore
from okaeri.serving.exposures import Exposures
from okaeri.serving.release_state import editing_release_state, read_release_state, stored_versions
from okaeri.sql import connect
from okaeri.tasks.ingest import ingest
from okaeri.tasks.release.publishing import prune_versions, serving_manifest
from okaeri.tasks.runtime.locks import locked
from okaeri.workspace import Workspace

PATIENCE_SECONDS = 30
_WAITING = "Waiting for a run in this workspace to finish"


def check_erasable(workspace: Workspace, user_ids: list[str]) -> None:
    """Okaeri never changes the user's files, and the next run would learn from them again."""
    if read_release_state(workspace).held:
        raise InputError(
            "A version is held after a rollback, and erasing must replace it. "
            "Run `okaeri rollback --release` first."
        )
    logs = ingest(workspace)
    with connect(workspace) as db:
        for kind, files in (
            ("events", logs.events),
            ("searches", logs.searches),
            ("users", [logs.users] if logs.users else []),
        ):
            if not files:
                continue
            if found := db.run("rows_of_users", files=files, user_ids=user_ids).fetchall():
                user_id, rows = found[0]
                raise InputError(
                    f"{getattr(workspace.settings, kind).path} still has {rows:,} row(s) of user "
                    f"{user_id!r}. Okaeri never changes your files: delete the user from your "
                    "exports, then run this again. Nothing was erased."
                )


def in_no_version(workspace: Workspace, user_ids: list[str]) -> list[str]:
    """They may be misspelt, or known from posted events alone."""
    for version in stored_versions(workspace):
        # A damaged version is deleted like any other.
        with suppress(OSError, ValueError):
            state = State(workspace.versions / version / "state")
            user_ids = [user_id for user_id in user_ids if state.user_number(user_id) < 0]
    return user_ids


def erase_records(workspace: Workspace, user_ids: list[str]) -> tuple[int, int]:
    """Empty the cache, and delete and count their posted events and their exposures."""
    with closing(EventStore(workspace)) as posted:
        posts = posted.erase("posted", user_ids)
    exposed = 0
    for test in all_tests(workspace):
        with closing(Exposures(workspace, test)) as exposures:
            exposed += exposures.erase("exposures", user_ids)
    with locked(workspace, "training", _WAITING):
        for entry in workspace.cache.glob("*"):
            remove(entry)
    return posts, exposed


def serving_models(workspace: Workspace) -> list[str] | None:
    """Their names alone: to keep the manifest would keep its version from being deleted."""
    serving = serving_manifest(workspace)
    return (
        sorted({model_variant.model for model_variant in serving.model_variants})
        if serving
        else None
    )


def delete_versions(workspace: Workspace, versions: list[str]) -> None:
    """From the disk and from MLflow. A running service is given time to let go of them."""
    from okaeri.tasks.tracking.registry import update_registry

    deadline = time.monotonic() + PATIENCE_SECONDS
    with locked(workspace, "training", _WAITING):
        while True:
            prune_versions(workspace, keep=0)
            left = sorted(set(versions) & set(stored_versions(workspace)))
            if not left or time.monotonic() > deadline:
                break
            time.sleep(0.5)
        update_registry(workspace, erasing=True)
    if left:
        raise OkaeriError(
            f"Another program has version {', '.join(left)} open, so it still holds these users. "
            "Stop that program, and run this again."
        )


def check_uploads(workspace: Workspace, give_up: bool) -> None:
    """A team's MLflow that is not in use now still has the versions that it was sent."""
    with editing_release_state(workspace) as release_state:
        left = [
            upload for upload in release_state.uploads if upload.version in release_state.deleted
        ]
        if give_up:
            release_state.uploads = [
                upload for upload in release_state.uploads if upload not in left
            ]
        elif left:
            raise OkaeriError(
                f"The MLflow at {left[0].server} still has version {left[0].version}, and so these "
                "users. Run this again with MLFLOW_TRACKING_URI set to it or, if that server is "
                "gone, with --server-gone."
            )
