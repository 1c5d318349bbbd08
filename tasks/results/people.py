"""Sets up the tables through which reports see a cookie and its login as one person."""

from collections.abc import Sequence
from datetime import datetime

from okaeri.sql import Database, text
from okaeri.tasks.ingest.logs import Logs


def create_people(db: Database, logs: Logs, before: datetime, also: Sequence[str] = ()) -> None:
    """Create the tables `links` and `cookies`, and the macro `events_of_people`.

    `also` names tables whose rows link ids too. Links from `before` on do not count.
    """
    db.connection.execute(
        "create table links (anonymous_id text, user_id text, timestamp timestamp)"
    )
    sources = [*map(db.connection.table, also), *([db.read(logs.links)] if logs.links else [])]
    for rows in sources:
        rows.filter("anonymous_id <> user_id").aggregate(
            "anonymous_id, user_id, min(timestamp)"
        ).insert_into("links")
    db.create("results/cookies", before=before)
    db.connection.execute(text("results/events_of_people"))
