"""Finds ids that a person should look at. They are shown in the terminal, and never stored."""

from okaeri.sql import connect
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.ingest.summary import has_dominant_user
from okaeri.workspace import Workspace


def suspect_ids(workspace: Workspace, logs: Logs) -> list[str]:
    """Return warnings that name a likely guest id, and items that ride along in most orders."""
    warnings, events = [], logs.summary["events"]
    with connect(workspace) as database:
        database.read(*logs.events).create_view("events")
        if has_dominant_user(events):
            [(user,)] = database.connection.sql("select mode(user_id) from events").fetchall()
            warnings.append(f"The user id with the most events is {user}.")
        titles = "select '' as item_id, '' as title limit 0"
        items = database.read(logs.items) if logs.items else database.connection.sql(titles)
        items.create_view("items")
        riders = database.run("ingest/riding_items", has_purchases=events["conversions"] > 0)
        warnings += [
            f"The item {item}{f' ({title})' if title else ''} rides along in most of its "
            "buyers' orders. If it is postage or a fee, keep it out of lists with `unless` in "
            "placements.toml."
            for item, title in riders.fetchall()
        ]
    return warnings
