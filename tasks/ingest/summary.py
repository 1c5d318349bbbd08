"""What was read, for `okaeri check` and the report."""

from typing import Any

from okaeri.errors import InputError
from okaeri.tasks.ingest.cache import Entry, Facts
from okaeri.tasks.ingest.parts import Parts
from okaeri.tasks.ingest.table import parquet

_ALMOST_NONE = 0.05
_GUESTS = ["null", "none", "nan", "undefined", "anonymous", "guest", "unknown", "-", "-1"]


def summarise(sources: dict[str, Parts], merged: dict[str, Entry]) -> dict[str, Any]:
    events = sources["events"]
    if not events.entries:
        raise _nothing_usable(events)
    paths = {kind: parts.paths for kind, parts in sources.items() if parts.entries}
    paths |= {kind: [entry.path] for kind, entry in merged.items()}

    def measure(_: object) -> Facts:
        database = events.reader.database
        for view, kind, column in (
            ("events", "events", "*"),
            ("item_ids", "items", "item_id"),
            ("user_ids", "users", "user_id"),
            ("searcher_ids", "searches", "user_id"),
        ):
            rows = (
                f"select {column} from {parquet(paths[kind])}"
                if kind in paths
                else "select '' limit 0"
            )
            database.connection.execute(f"create or replace view {view} as {rows}")
        sizes = {"events": database.records("ingest/events_summary", guests=_GUESTS)[0]}
        if "searches" in paths:
            searches = paths["searches"]
            sizes["searches"] = database.records("ingest/searches_summary", searches=searches)[0]
        return sizes

    keys = {kind: [path.stem for path in files] for kind, files in paths.items()}
    sizes = events.cache.entry(["summary", keys], measure).facts
    sizes |= {kind: entry.facts for kind, entry in merged.items()}
    warnings = [warning for parts in sources.values() for warning in parts.warnings]
    warnings += _doubts(sources, sizes)
    summary: dict[str, Any] = {
        kind: {"rows": 0, **sizes.get(kind, {}), "skipped": dict(+parts.skipped), **parts.report}
        for kind, parts in sources.items()
    }
    return summary | {"warnings": list(dict.fromkeys(warnings))}


def _doubts(sources: dict[str, Parts], sizes: dict[str, Facts]) -> list[str]:
    """Take out of `sizes` the figures that serve only to raise doubts, and raise them."""
    events, doubts = sizes["events"], []
    origin = sources["events"].origin
    if "items" not in sizes:
        del events["absent_from_items"]
    for kind, ids in (("items", "items"), ("users", "users"), ("searches", "users")):
        matched = events.pop(f"{kind}_matched")
        if kind not in sizes:
            continue
        sizes[kind]["matched"] = matched
        theirs = sizes[kind]["users" if kind == "searches" else "rows"]
        possible = events[ids] if kind == "items" else min(events[ids], theirs)
        if matched <= _ALMOST_NONE * possible and sources[kind].report["form"] != "ga4":
            doubts.append(
                f"The {kind} ({sources[kind].origin.name}) match only {matched:,} of the "
                f"{events[ids]:,} {ids} in the events. Check that both use the same ids."
            )
    if "searches" in sources and "searches" not in sizes:
        doubts.append(f"{sources['searches'].origin.name} has no usable searches.")
    viewed = events.pop("conversions_of_viewed")
    if (
        events["views"]
        and events["conversions"] >= 20
        and viewed < _ALMOST_NONE * events["conversions"]
    ):
        doubts.append("Almost no conversion is of a viewed item. Check that both use the same ids.")
    if guest := events.pop("guest"):
        doubts.append(
            f"The user id {guest} counts as one person. If it stands for guests, add it to "
            "`missing` under [events]."
        )
    if not events["views"] and (unused := sources["events"].report["unused_events"]):
        advice = origin.how_to_set(f"event_names.{next(iter(unused))}", "view")
        doubts.append(f"No event is a view. If one of the unused kinds is, {advice}.")
    return doubts


def _nothing_usable(events: Parts) -> InputError:
    origin = events.origin
    if not events.skipped.total():
        return InputError(f"{origin.name} is an empty log: it has no events. Export it again.")
    causes = ", ".join(f"{reason}: {count:,}" for reason, count in events.skipped.items())
    advice = "Check its columns, and that its dates are not in the future"
    if unused := list(events.report["unused_events"])[:10]:
        advice = f"Its events are {', '.join(unused)}. To use one, "
        advice += origin.how_to_set(f"event_names.{unused[0]}", "view")
        advice += '; if these are no kinds of event, set columns.event = ""'
    return InputError(f"{origin.name} has no usable events ({causes}). {advice}.")
