"""Sums up what was read, for `okaeri check` and the report."""

from pathlib import Path
from typing import Any

from okaeri.errors import InputError
from okaeri.events import CONVERSION, KINDS, VIEW
from okaeri.settings import SearchTiming
from okaeri.tasks.ingest.better_columns import check_ids_matched
from okaeri.tasks.ingest.sources import ParsedSource
from okaeri.tasks.ingest.table import parquet
from okaeri.tasks.runtime.cache import CachedTable, Facts

_ALMOST_NONE = 0.05
_COMMONLY = 0.2
_GUESTS = ["null", "none", "nan", "undefined", "anonymous", "guest", "unknown", "-", "-1"]
_SOURCE_FACTS = ("files", "form", "columns", "other_columns", "date_order")


def summarise(
    event_sources: list[ParsedSource],
    read: dict[str, ParsedSource],
    merged: dict[str, CachedTable],
    links: Path | None,
) -> dict[str, Any]:
    """Return the sizes of each kind of source, what was left out of it, and the warnings."""
    events = read["events"]
    others = {kind: [table.path] for kind, table in merged.items()}
    others["links"] = [links] if links else []
    others["searches"] = read["searches"].paths if "searches" in read else []
    sizes = {"events": _measure_events(events, events.paths, others)}
    sizes |= {
        kind: {"rows": table.facts["rows"], "attributes": table.facts["attributes"]}
        for kind, table in merged.items()
    }
    if searches := others["searches"]:
        sizes["searches"] = _query(events, "searches_summary", searches=searches)
    source_sizes = [dict(sizes["events"])]
    if len(event_sources) > 1:
        source_sizes = [
            _measure_events(events, _paths_of(events, place), others)
            for place in range(len(event_sources))
        ]
    warnings = [warning for source in read.values() for warning in source.warnings]
    if "items" in merged and not read["items"].origin.from_events:
        check_ids_matched(event_sources, source_sizes, read["items"], merged["items"].path)
        warnings += _unmatched_sources(event_sources, source_sizes)
    warnings += _unmatched_kinds(read, sizes) + _doubts(events, sizes["events"])
    summary: dict[str, Any] = {
        kind: {"rows": 0, **sizes.get(kind, {}), "skipped": dict(+source.skipped), **source.report}
        for kind, source in read.items()
    }
    summary["events"]["sources"] = [
        {"name": source.origin.name}
        | {topic: size[topic] for topic in ("rows", "first", "last", "kinds")}
        | {topic: source.report.get(topic) for topic in _SOURCE_FACTS}
        for source, size in zip(event_sources, source_sizes, strict=True)
    ]
    for source, size in zip(event_sources, source_sizes, strict=True):
        _refuse_ignored_kind(source, size)
    return summary | {"warnings": list(dict.fromkeys(warnings))}


def found_search_timing(events: ParsedSource, searches: ParsedSource | None) -> SearchTiming:
    """Return `live` if searches are commonly followed within minutes by that user's view."""
    if not (searches and searches.tables):
        return "frozen"
    followed = _query(events, "followed_searches", events=events.paths, searches=searches.paths)
    return "live" if followed["share"] >= _COMMONLY else "frozen"


def nothing_usable(events: ParsedSource) -> InputError:
    """Return the error for a source of events that gave no rows."""
    origin = events.origin
    if not events.skipped.total():
        return InputError(f"{origin.name} is an empty log: it has no events. Export it again.")
    causes = ", ".join(f"{reason}: {count:,}" for reason, count in (+events.skipped).items())
    advice, excerpt = "Check its columns, and that its dates are not in the future", ""
    unused = list(events.report["unused_events"])[:10]
    if unused and events.skipped["no item"]:
        advice = "Its views and purchases name no item, so check its columns"
    elif unused:
        advice = f"To use a kind of event, {origin.how_to_set('event_names.NAME', VIEW.name)}"
        advice += '; if the column holds no kinds of event, set columns.event = ""'
        excerpt = f"Its events are {', '.join(unused)}."
    return InputError(f"{origin.name} has no usable events ({causes}). {advice}.", excerpt)


def _paths_of(events: ParsedSource, place: int) -> list[Path]:
    return [table.path for table in events.tables.values() if table.facts["source"] == place]


def _query(source: ParsedSource, name: str, **paths: list[Path]) -> Facts:
    """Return the one row of a query on some files, from the cache if they are unchanged."""
    inputs = {kind: [path.stem for path in files] for kind, files in paths.items()}
    run = source.reader.database.records
    return source.cache.table(name, inputs, lambda _: run(f"ingest/{name}", **paths)[0]).facts


def _measure_events(events: ParsedSource, paths: list[Path], others: dict[str, Any]) -> Facts:
    def measure(_: Path) -> Facts:
        database = events.reader.database
        rows = f"from {parquet(paths or events.paths)} where {bool(paths)}"
        database.connection.execute(f"create or replace view events as {rows}")
        for kind in ("items", "users", "searches", "links"):
            rows = "select '' as item_id, '' as user_id, '' as anonymous_id limit 0"
            if others.get(kind):
                rows = f"from {parquet(others[kind])}"
            database.connection.execute(f"create or replace view {kind} as {rows}")
        [sizes] = database.records("ingest/events_summary", guests=_GUESTS)
        counts = dict(sizes["kinds"] or ())
        return sizes | {
            "kinds": {kind: counts[kind] for kind in KINDS if kind in counts},
            "views": counts.get(VIEW.name, 0),
            "conversions": counts.get(CONVERSION.name, 0),
        }

    inputs = [[path.stem for path in files] for files in (paths, *others.values())]
    return events.cache.table("summary", [list(others), inputs], measure).facts


def _refuse_ignored_kind(source: ParsedSource, size: Facts) -> None:
    kind = source.origin.source.event
    names_kinds = size["rows"] and "event" in source.report["columns"]
    if kind in KINDS and names_kinds and kind not in size["kinds"]:
        raise InputError(
            f'{source.origin.name}: event = "{kind}" would be ignored, since the column '
            f"{source.report['columns']['event']} names other kinds. Take the setting out, or "
            f"{source.origin.how_to_set('columns.event', '')}."
        )


def _unmatched_sources(sources: list[ParsedSource], sizes: list[Facts]) -> list[str]:
    return [
        f"The items match only {size['items_matched']:,} of the {size['items']:,} item ids in "
        f"{source.origin.name}. If it uses other ids, give it an item_map."
        for source, size in zip(sources, sizes, strict=True)
        if len(sources) > 1 and size["items_matched"] < _ALMOST_NONE * size["items"]
    ]


def _unmatched_kinds(read: dict[str, ParsedSource], sizes: dict[str, Facts]) -> list[str]:
    """Move each count of matched ids to its own kind, and warn where almost none match."""
    events, warnings = sizes["events"], []
    if "items" not in sizes or read["items"].origin.from_events:
        del events["absent_from_items"]
    for kind, ids in (("items", "items"), ("users", "users"), ("searches", "users")):
        matched = events.pop(f"{kind}_matched")
        if kind not in sizes:
            continue
        sizes[kind]["matched"] = matched
        theirs = sizes[kind]["users" if kind == "searches" else "rows"]
        possible = events[ids] if kind == "items" else min(events[ids], theirs)
        if matched <= _ALMOST_NONE * possible and read[kind].report["form"] != "ga4":
            warnings.append(
                f"The {kind} ({read[kind].origin.name}) match only {matched:,} of the "
                f"{events[ids]:,} {ids} in the events. Check that both use the same ids."
            )
    if "searches" in read and "searches" not in sizes:
        warnings.append(f"{read['searches'].origin.name} has no usable searches.")
    return warnings


def _doubts(log: ParsedSource, size: Facts) -> list[str]:
    """Return the warnings about the events, and remove the figures that serve only them."""
    doubts, viewed, guest = [], size.pop("conversions_of_viewed"), size.pop("guest")
    bought = size.pop("conversions_of_items")
    if bought < size["conversions"] / 2:
        doubts.append(
            f"{size['conversions'] - bought:,} purchases name no item. They count in A/B tests, "
            "but nothing can be learned from them. Check the column for item_id."
        )
    if size["views"] and bought >= 20 and viewed < _ALMOST_NONE * bought:
        doubts.append(
            "Almost no conversion is of a viewed item. If purchases name variants and views name "
            "products, give the source an item_map."
        )
    if has_dominant_user(size):
        doubts.append(
            f"One user id has {size['busiest_user'] / size['rows']:.0%} of the events, and counts "
            "as one person. If it stands for guests, add it to `missing` under [events]."
        )
    elif guest:
        doubts.append(
            f"The user id {guest} counts as one person. If it stands for guests, add it to "
            "`missing` under [events]."
        )
    if not size["views"] and log.skipped["unused event"] > size["rows"] / 10:
        advice = log.origin.how_to_set("event_names.NAME", VIEW.name)
        doubts.append(f"No event is a view. If one of the unused kinds is, {advice}.")
    if log.skipped["no user"] > size["rows"]:
        doubts.append(
            f"{log.skipped['no user']:,} events were skipped because they have no user. To use "
            "the events of guests, export their cookie as anonymous_id."
        )
    return doubts


def has_dominant_user(size: Facts) -> bool:
    """Whether one user id has a tenth of the events, and five times the others' average."""
    most, rows = size["busiest_user"], size["rows"]
    return most >= max(20, rows / 10, 5 * (rows - most) / max(size["users"] - 1, 1))
