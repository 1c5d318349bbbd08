"""Sends posts, exposures and erasures to the shared log, and copies it into the local stores."""

from collections.abc import Iterable
from contextlib import closing
from datetime import datetime
from hashlib import sha256
from itertools import groupby
from operator import attrgetter

from filelock import FileLock

from okaeri.files import atomic
from okaeri.serving import erasure
from okaeri.serving.ab_test import ABTest, all_tests
from okaeri.serving.event_store import EventStore
from okaeri.serving.exposures import Exposures, Link, Logins
from okaeri.serving.participants import Exposure, Participants
from okaeri.serving.posting import Row
from okaeri.serving.recorded_lists import RecordedLists
from okaeri.serving.shared import log
from okaeri.serving.visitor_store import in_batches
from okaeri.workspace import Workspace


def store_rows(workspace: Workspace, store: EventStore, rows: list[Row]) -> None:
    """Store posted rows: in the database first if there is one, and then on this machine."""
    if not workspace.settings.service.database_url:
        store.add(rows)
    elif rows:
        log.append(workspace, "posted", ((row.user_id, row.anonymous_id, row) for row in rows))
        catch_up(workspace)


def share_exposures(workspace: Workspace, test: ABTest, seen: Iterable[Exposure | Link]) -> None:
    """Tell the other machines of exposures and logins that this one has recorded."""
    design = test.model_dump(mode="json")
    for some in in_batches(seen) if workspace.settings.service.database_url else ():
        rows = ((one.user_id, one.anonymous_id, [design, one._asdict()]) for one in some)
        log.append(workspace, "exposures", rows)


def erase_everywhere(workspace: Workspace, ids: list[str]) -> erasure.Erased:
    """Erase people on this machine and in the database. Other machines follow when they read it."""
    if not workspace.settings.service.database_url:
        return erasure.erase(workspace, ids)
    catch_up(workspace)
    before = _stored_ids(workspace)
    erased = erasure.erase(workspace, ids)
    # With the cookies that went with them. The entry holds digests, so that it names nobody.
    ids = sorted({*ids, *(before - _stored_ids(workspace))})
    log.append(workspace, "erased", [(None, None, _digest(one)) for one in ids], erasing=ids)
    return erased


def catch_up(workspace: Workspace) -> None:
    """Copy the log's new entries into this machine's stores."""
    if not workspace.settings.service.database_url:
        return
    position = workspace.root / "live" / "log-position"
    position.parent.mkdir(exist_ok=True)
    with FileLock(position.with_suffix(".lock")):
        for entries in log.read(workspace, int(position.read_text()) if position.exists() else 0):
            # An erasure keeps its place. Between two erasures, each store is written once.
            for _, run in groupby(entries, lambda entry: entry.topic == "erased"):
                by_topic = attrgetter("topic")
                for topic, some in groupby(sorted(run, key=by_topic), by_topic):
                    _COPY[topic](workspace, list(some))
            with atomic(position) as draft:
                draft.write_text(str(entries[-1].id))


def _copy_posted(workspace: Workspace, entries: list[log.Entry]) -> None:
    rows = ((entry.id, Row(*entry.body)) for entry in entries)
    with closing(EventStore(workspace)) as store:
        # Each row gets a key, so that one that is copied again after a crash counts once.
        store.add(
            [row._replace(once=row.once or f"log\n{at}\n{row.timestamp}") for at, row in rows]
        )


def _copy_lists(workspace: Workspace, entries: list[log.Entry]) -> None:
    with closing(RecordedLists(workspace)) as store:
        store.insert_here([entry.body for entry in entries])


def _copy_exposures(workspace: Workspace, entries: list[log.Entry]) -> None:
    bodies = (entry.body for entry in entries if not entry.is_own)
    for design, of_test in groupby(bodies, lambda body: body[0]):
        seen = [cells | {"at": datetime.fromisoformat(cells["at"])} for _, cells in of_test]
        with closing(Participants(workspace, ABTest.model_validate(design))) as participants:
            participants.record(Exposure(**cells) for cells in seen if "arm" in cells)
            participants.link(Link(**cells) for cells in seen if "arm" not in cells)


def _copy_erasures(workspace: Workspace, entries: list[log.Entry]) -> None:
    digests = {entry.body for entry in entries if not entry.is_own}
    if digests and (ids := [one for one in _stored_ids(workspace) if _digest(one) in digests]):
        erasure.erase(workspace, ids)


_COPY = {
    "posted": _copy_posted,
    "lists": _copy_lists,
    "exposures": _copy_exposures,
    "erased": _copy_erasures,
}


def _stored_ids(workspace: Workspace) -> set[str]:
    """Every login and cookie in this machine's stores."""
    both = "select user_id from {0} union select anonymous_id from {0}"
    queries = {
        EventStore(workspace): both.format("posted"),
        RecordedLists(workspace): both.format("lists"),
    }
    for test in all_tests(workspace):
        queries[Exposures(workspace, test)] = "select user_id from exposures"
        queries[Logins(workspace, test)] = both.format("logins")
    ids: set[str] = set()
    for store, query in queries.items():
        if store.exists():
            with closing(store), store.transaction() as connection:
                ids.update(one for (one,) in connection.execute(query) if one)
    return ids


def _digest(visitor_id: str) -> str:
    return sha256(visitor_id.encode()).hexdigest()
