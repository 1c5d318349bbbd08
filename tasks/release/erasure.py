"""Erases people from everything that a workspace holds."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress

from okaeri.errors import InputError, OkaeriError, VersionError
from okaeri.files import remove
from okaeri.models.core.state import State
from okaeri.models.storage.version import open_artifacts
from okaeri.serving import erasure
from okaeri.serving.event_store import EventStore
from okaeri.serving.release_state import editing_release_state, read_release_state, stored_versions
from okaeri.serving.shared.replica import erase_everywhere
from okaeri.sql import connect
from okaeri.tasks.ingest import ingest
from okaeri.tasks.release.cleanup import run_lock
from okaeri.tasks.release.publishing import prune_versions, serving_manifest
from okaeri.workspace import Workspace

PATIENCE_SECONDS = 30
_PREFECT_ERRORS = (
    ("log", "message", "level >= 30"),
    ("flow_run_state", "message", "type != 'COMPLETED'"),
    ("task_run_state", "message", "type != 'COMPLETED'"),
    ("events", "payload", "event not like '%Completed'"),
    ("events", "resource", "event not like '%Completed'"),
    ("event_resources", "resource", "resource like '%state-message%'"),
)
"""Where Prefect's database keeps the text of errors: the table, the column, and which rows."""


def linked_ids(workspace: Workspace, ids: list[str]) -> list[str]:
    """These ids, and all logins and cookies that a version or a post knows as the same people."""
    states, found = list(_states(workspace)), set(ids)
    with closing(EventStore(workspace)) as posted:
        while True:
            more = set(posted.same_people(sorted(found)))
            for state in states:
                logins = set(map(state.person, found))
                more |= logins.union(*map(state.cookies_of, logins))
            if more <= found:
                return sorted(found)
            found |= more


def check_erasable(workspace: Workspace, named: list[str], ids: list[str]) -> None:
    """Refuse while the user's files hold any of `ids`, which the next run would learn again."""
    if read_release_state(workspace).held:
        raise InputError(
            "A version is held after a rollback, and erasing must replace it. "
            "Run `okaeri rollback --release` first."
        )
    logs = ingest(workspace)
    with connect(workspace) as db:
        for kind, query, files, wanted in (
            ("events", "rows_of_users", logs.events, ids),
            ("searches", "rows_of_users", logs.searches, ids),
            ("users", "rows_of_users", [logs.users] if logs.users else [], ids),
            ("events", "rows_of_users", [logs.links] if logs.links else [], ids),
            ("events", "ops/links_of_cookies", [logs.links] if logs.links else [], named),
        ):
            if files and (found := db.run(query, files=files, user_ids=wanted).fetchall()):
                user_id, rows = found[0]
                alias = "" if user_id in named else ", which is another id of the same person"
                raise InputError(
                    f"{workspace.settings.source_names(kind)} still has {rows:,} row(s) of "
                    f"{user_id!r}{alias}. Okaeri never changes your files: delete those rows "
                    "from your exports, then run this again. Nothing was erased."
                )


def in_no_version(workspace: Workspace, ids: list[str]) -> list[str]:
    """Those ids that no version knows. They may be misspelt, or known from posts alone."""
    states = list(_states(workspace))
    return [one for one in ids if all(state.user_number(one) < 0 for state in states)]


def erase_records(workspace: Workspace, ids: list[str]) -> erasure.Erased:
    """Erase what the service has stored of them, the errors that quote them, and the cache."""
    erased = erase_everywhere(workspace, ids)
    with run_lock(workspace):
        for entry in workspace.cache.glob("*"):
            remove(entry)
        _erase_from_prefect(workspace, ids)
    return erased


def serving_models(workspace: Workspace) -> list[str] | None:
    """The names of the serving version's models, or None if nothing serves."""
    serving = serving_manifest(workspace)
    return sorted({one.model for one in serving.model_variants}) if serving else None


def delete_versions(workspace: Workspace, versions: list[str]) -> None:
    """Delete all but the serving version, here and in MLflow. It waits for a service to let go."""
    from okaeri.tasks.tracking.registry import update_registry

    deadline = time.monotonic() + PATIENCE_SECONDS
    with run_lock(workspace):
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
    """Fail if a team's MLflow that is not in use now still has a deleted version."""
    with editing_release_state(workspace) as release_state:
        left = [one for one in release_state.uploads if one.version in release_state.deleted]
        if give_up:
            release_state.uploads = [one for one in release_state.uploads if one not in left]
        elif left:
            raise OkaeriError(
                f"The MLflow at {left[0].server} still has version {left[0].version}, and so these "
                "users. Run this again with MLFLOW_TRACKING_URI set to it or, if that server is "
                "gone, with --server-gone."
            )


def _states(workspace: Workspace) -> Iterator[State]:
    for version in stored_versions(workspace):
        # A damaged version is deleted like any other.
        with suppress(OSError, ValueError, VersionError):
            yield State(open_artifacts(workspace.versions / version)["state"])


def _erase_from_prefect(workspace: Workspace, ids: list[str]) -> None:
    """Blank the errors that quote these ids, as those of Okaeri's first release could."""
    if not (file := workspace.root / "prefect" / "prefect.db").exists():
        return
    with closing(sqlite3.connect(file, timeout=PATIENCE_SECONDS, isolation_level=None)) as database:
        for table, column, rows in _PREFECT_ERRORS:
            database.execute(
                f"update {table} set {column} = '{{}}' where {rows} and exists "
                f"(select 1 from json_each(?) as ids where instr({column}, ids.value))",
                [json.dumps(ids)],
            )
        if database.total_changes:
            # The old text is still in free pages and in the journal.
            database.executescript("vacuum; pragma wal_checkpoint(truncate)")
