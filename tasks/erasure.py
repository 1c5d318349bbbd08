"""Erasing users from everything that a workspace holds."""

from contextlib import closing

from okaeri.errors import InputError
from okaeri.files import remove
from okaeri.sql import connect
from okaeri.tasks.ab.design import all_tests
from okaeri.tasks.ab.exposures import Exposures
from okaeri.tasks.ingest import ingest
from okaeri.tasks.posted import Posted
from okaeri.tasks.versions import read_ledger
from okaeri.workspace import Workspace


def check_erasable(workspace: Workspace, user_ids: list[str]) -> None:
    """Okaeri never changes the user's files, and the next run would learn from them again."""
    if read_ledger(workspace).held:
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
            given = {"files": [str(file) for file in files], "user_ids": user_ids}
            if found := db.run("rows_of_users", **given).fetchone():
                raise InputError(
                    f"{getattr(workspace.settings, kind).path} still has {found[1]:,} rows of user "
                    f"{found[0]!r}. Okaeri never changes your files: delete the user from your "
                    "exports, then run this again. Nothing was erased."
                )


def erase_records(workspace: Workspace, user_ids: list[str]) -> tuple[int, int]:
    """Empty the cache, and delete and count their posted events and their exposures."""
    with closing(Posted(workspace)) as posted:
        posts = posted.erase("posted", user_ids)
    exposed = 0
    for test in all_tests(workspace):
        with closing(Exposures(workspace, test)) as exposures:
            exposed += exposures.erase("exposures", user_ids)
    for entry in workspace.cache.glob("*"):
        remove(entry)
    return posts, exposed
