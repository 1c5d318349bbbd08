"""Finds which of a file's columns stand for ours."""

import re
from collections.abc import Iterable
from functools import lru_cache

from okaeri.errors import InputError
from okaeri.events import CONVERSION, normalise_name
from okaeri.tasks.ingest import names
from okaeri.tasks.ingest.origin import Origin
from okaeri.tasks.ingest.table import distinct

_RESERVED = ("extras", "fault", "file_index", "file_row_number")


@lru_cache(4096)
def name_key(name: str) -> str:
    """Return what is compared of a name, so that `Customer ID` and `customer_id` are equal."""
    return normalise_name(_untyped(name))


def named(columns: Iterable[str], wanted: str) -> list[str]:
    """Return the columns that have one of the `wanted` names, which are separated by spaces."""
    keys = _keys(wanted)
    return [column for column in columns if name_key(column) in keys]


def ranked(kind: str, ours: str, columns: list[str]) -> list[list[str]]:
    """Return the columns that have a usual name of `ours`, in groups from the best to the worst.

    A nested column such as `properties.sku` also fits by its last word, after all the others.
    """
    usual = (ours, names.USUAL_NAMES.get(ours, ""), names.LAST_NAMES.get((kind, ours), ""))
    tiers = "|".join(usual).split("|")
    nested = [(column, column.rpartition(".")[2]) for column in columns if "." in column]
    groups = [named(columns, tier) for tier in tiers]
    groups += [[column for column, last in nested if named([last], tier)] for tier in tiers]
    return [group for group in groups if group]


def candidates(origin: Origin, columns: list[str]) -> dict[str, list[str]]:
    """Return the columns that fit each of ours best: by the settings, the layout or the name."""
    chosen: dict[str, str] = {}
    for layout in _layouts(origin, columns):
        chosen |= {o: n for o, n in layout.columns.items() if not n or named(columns, n)}
    found = {
        ours: [name] if name in columns else named(columns, name_key(name))
        for ours, name in (chosen | origin.source.columns).items()
    }
    for ours in origin.columns:
        if ours not in found:
            taken = {column for group in found.values() for column in group}
            free = [column for column in columns if column not in taken]
            found[ours] = next(iter(ranked(origin.kind, ours, free)), [])
    return {ours: found[ours] for ours in origin.columns}


def lacking(origin: Origin, found: dict[str, list[str]]) -> list[str]:
    """Return the required columns for which nothing was found."""
    spared = {"user_id"} if found.get("anonymous_id") else set()
    if origin.source.event == "ignore":
        spared.add("item_id")
    return [ours for ours in names.REQUIRED[origin.kind] if not found[ours] and ours not in spared]


def recognise(origin: Origin, columns: list[str], label: str) -> dict[str, str]:
    """Return the column that stands for each of ours, or raise with the setting that says it."""
    for ours in origin.source.columns.keys() - origin.columns:
        raise InputError(
            f"{origin.kind}.columns.{ours} is no column of ours; they are "
            f"{', '.join(origin.columns)}."
        )
    found = candidates(origin, columns)
    if origin.kind == "items":
        # Whether another id would match the events better is checked later.
        found["item_id"] = found["item_id"][:1]
    for ours, group in found.items():
        if len(group) > 1:
            advice = _advice(origin, ours, group[0])
            raise InputError(f"{label}: {ours} could be {' or '.join(group)}. {advice}.")
    for ours in lacking(origin, found):
        wanted, advice = origin.source.columns.get(ours) or ours, _advice(origin, ours, "NAME")
        if any(found.values()) or not any(re.search(r"\d\d", column) for column in columns):
            listed = f"Its columns are {', '.join(column[:40] for column in columns[:40])}."
            is_private = origin.kind == "searches" and not found["timestamp"]
            raise InputError(
                f"{label}: there is no column for {wanted}. {advice}.",
                excerpt="" if is_private else listed,
            )
        raise InputError(
            f"{label} has no header that names a column for {wanted}. For a table with no header, "
            f"{origin.how_to_set('header', list(names.REQUIRED[origin.kind]))}. For a web server's "
            "access log or other text, give `sql` that picks the columns, as docs/data.md shows."
        )
    return {ours: group[0] for ours, group in found.items() if group}


def extra_columns(
    origin: Origin, columns: list[str], recognised: dict[str, str]
) -> dict[str, str | None]:
    """Return the further columns to keep: the name to keep each under, and its name in the file."""
    if origin.kind == "counts":
        return {name: name for name in columns}
    others = [name for name in columns if name not in recognised.values()]
    if origin.kind == "searches":
        by_key = {name_key(name): name for name in others}
        return {area: by_key.get(name_key(area)) for area in origin.areas}
    if origin.kind not in ("items", "users"):
        return {}
    areas = {name_key(area): area for area in origin.areas}
    taken = [*origin.columns, *_RESERVED]
    wanted = [areas.get(name_key(name), _untyped(name)) for name in others]
    return dict(zip(distinct([*taken, *wanted])[len(taken) :], others, strict=True))


def implied_zone(origin: Origin, columns: list[str], time_column: str) -> str | None:
    """Return the zone of times that name none, if the settings or the names of columns say it."""
    zones = [layout.timezone for layout in _layouts(origin, columns)]
    by_name = "UTC" if name_key(time_column).endswith(("utc", "gmt")) else None
    return next(filter(None, (origin.source.timezone, by_name, *zones)), None)


def implied_kind(origin: Origin, recognised: dict[str, str]) -> str | None:
    """Return the kind of the rows that name none, if the settings or the time's name say it."""
    is_orders = "event" not in recognised and named(recognised.values(), names.ORDER_TIMES)
    return origin.source.event or (CONVERSION.name if is_orders else None)


def _layouts(origin: Origin, columns: list[str]) -> list[names.Layout]:
    keys = set(map(name_key, columns)) if origin.is_log else set()
    return [layout for layout in names.LAYOUTS if _keys(layout.signs) <= keys]


def _advice(origin: Origin, ours: str, column: str) -> str:
    if origin.kind in ("counts", "item_map"):
        return "Check its header"
    return f"To say which it is, {origin.how_to_set(f'columns.{ours}', column)}"


@lru_cache(4096)
def _keys(spaced: str) -> frozenset[str]:
    return frozenset(map(name_key, spaced.split()))


def _untyped(name: str) -> str:
    """Return the name without RecBole's suffix, as in `user_id:token`."""
    return re.sub(r":(token|float)(_seq)?$", "", name.strip())
