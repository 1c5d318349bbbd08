"""Writes a workspace's first `okaeri.toml`, from what its files turn out to hold."""

import os
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
import tzlocal
from pydantic import ValidationError

from okaeri.errors import InputError, explain
from okaeri.files import atomic, remove
from okaeri.settings import Settings
from okaeri.sql import connect
from okaeri.tasks.ingest import ingest
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.ingest.names import fold
from okaeri.tasks.ingest.table import quoted
from okaeri.workspace import SETTINGS_FILE, Workspace

KINDS = ("events", "searches", "items", "users")
_COMMONLY = 0.2
_COMMENTS = {
    "timezone": "where midnight falls, and the zone of times that name none",
    "goal": "next: the item opened next; window: the items a user comes back to",
    "horizon_days": "days within which coming back counts",
    "search_timing": "live: the site's own search box; frozen: a search log from elsewhere",
    "areas": "columns that searches and items share, narrowest first",
    "date_order": "how to read 01/02/2021",
    "columns": "our name = your column",
    "event_names": "your name = view, conversion, click or ignore",
}


def create_workspace(
    folder: Path | str,
    *,
    events: Path | str,
    searches: Path | str | None = None,
    items: Path | str | None = None,
    users: Path | str | None = None,
    goal: str | None = None,
    horizon_days: int | None = None,
    search_timing: str | None = None,
    timezone: str | None = None,
    encoding: str | None = None,
    overrides: Iterable[str] = (),
) -> Workspace:
    """Paths are as on a command line. Files that cannot be read leave no workspace behind."""
    root = Path(folder).expanduser().resolve()
    if (root / SETTINGS_FILE).exists():
        raise InputError(
            f"{root / SETTINGS_FILE} exists already. Edit it, or name another folder with -C."
        )
    if root.is_file():
        raise InputError(f"{root} is a file. Give -C a folder.")
    draft: dict[str, Any] = {
        "timezone": timezone or _local_zone(),
        "goal": goal or "next",
        "horizon_days": horizon_days,
        "search_timing": search_timing,
    }
    for kind, given in zip(KINDS, (events, searches, items, users), strict=True):
        if given is not None:
            draft[kind] = _place(str(given), root) | ({"encoding": encoding} if encoding else {})
    draft = {name: value for name, value in draft.items() if value is not None}
    for override in overrides:
        _apply(override, draft)
    created = [path for path in (root / "cache", root) if not path.exists()]
    try:
        _learn(root, draft)
    except BaseException:
        if root / "cache" in created:
            remove(root / "cache")
        if root in created:
            with suppress(OSError):
                root.rmdir()
        raise
    with atomic(root / SETTINGS_FILE) as file:
        file.write_text(_as_toml(draft), encoding="utf-8")
    return Workspace.open(root)


def _learn(root: Path, draft: dict[str, Any]) -> None:
    """Add to `draft` what reading the files shows."""
    logs = ingest(_workspace(root, draft))
    events = logs.summary["events"]
    for kind in (kind for kind in KINDS if kind in draft):
        found = logs.summary[kind]
        if found.get("date_order"):
            draft[kind]["date_order"] = found["date_order"]
        # Where files name a column differently, it is left to be recognised in each.
        renamed = {
            o: name for o, name in found["columns"].items() if name != o and " | " not in name
        }
        if columns := renamed | draft[kind].get("columns", {}):
            draft[kind]["columns"] = columns
    if not events["views"] and events["rows"] > events["conversions"]:
        # A log of clicks alone means by them what we call views.
        draft["events"].setdefault("event_names", {}).setdefault("click", "view")
    if events["form"] == "ga4" and "searches" not in draft:
        if events["unused_events"].keys() & {"view_search_results", "search"}:
            shared = ("path", "encoding")
            draft["searches"] = {k: v for k, v in draft["events"].items() if k in shared}
    elif logs.items and "searches" in draft and (areas := _areas(_workspace(root, draft), logs)):
        draft.setdefault("areas", areas)
    if "searches" in draft and "search_timing" not in draft:
        workspace = _workspace(root, draft)
        is_live = followed_share(workspace, ingest(workspace)) >= _COMMONLY
        draft["search_timing"] = "live" if is_live else "frozen"


def followed_share(workspace: Workspace, logs: Logs) -> float:
    """The share of searches that the same user follows with a view within five minutes."""
    if not logs.searches:
        return 0
    paths = {kind: getattr(logs, kind) for kind in ("events", "searches")}
    with connect(workspace) as database:
        return database.run("ingest/followed_searches", **paths).fetchall()[0][0]


def _areas(workspace: Workspace, logs: Logs) -> list[str]:
    """The more values a shared column has, the narrower each is."""
    searched = {fold(name) for name in logs.summary["searches"]["other_columns"]}
    shared = [
        name
        for name in logs.summary["items"]["attributes"]
        if fold(name) in searched and not re.fullmatch(r"column \d+|id|index", name.lower())
    ]
    if not shared:
        return []
    with connect(workspace) as database:
        counts = ", ".join(f"count(distinct {quoted(name)})" for name in shared)
        [sizes] = database.connection.read_parquet(str(logs.items)).aggregate(counts).fetchall()
    return sorted(shared, key=lambda name: -sizes[shared.index(name)])


def _workspace(root: Path, draft: dict[str, Any]) -> Workspace:
    try:
        return Workspace(root, Settings.model_validate(draft))
    except ValidationError as error:
        raise InputError(explain(error, unknown="unknown setting")) from None


def _place(given: str, root: Path) -> dict[str, str]:
    if re.match(r"\s*(select|with|from)\s", given, re.IGNORECASE) and not os.path.exists(given):  # noqa: PTH110
        return {"sql": given}
    path = Path(given).expanduser().absolute()
    # A link such as latest.csv is kept as a link, since it is meant to move.
    path = path.parent.resolve() / path.name if path.name != ".." else path.resolve()
    return {"path": str(path.relative_to(root) if path.is_relative_to(root) else path)}


def _apply(override: str, draft: dict[str, Any]) -> None:
    name, is_assigned, text = override.partition("=")
    *sections, key = name.strip().split(".", 2)
    value: Any = text
    if text.startswith("[") and "columns" not in sections:
        with suppress(tomllib.TOMLDecodeError):
            value = tomllib.loads(f"value = {text}")["value"]
    section = draft
    for part in sections:
        section = section.setdefault(part, {}) if isinstance(section, dict) else section
    if not is_assigned or not isinstance(section, dict):
        raise InputError(f"--set {override}: write it as in --set events.columns.user_id=Member")
    section[key] = value


def _local_zone() -> str:
    try:
        return tzlocal.get_localzone_name() or "UTC"
    except (LookupError, ValueError):
        raise InputError("This machine's time zone is unclear. Name one with --timezone.") from None


def _as_toml(draft: dict[str, Any]) -> str:
    def annotate(table: Any) -> None:
        for name in table:
            item = table.item(name)
            if isinstance(item, tomlkit.items.Table) and name in KINDS:
                annotate(item)
            elif name in _COMMENTS:
                item.comment(_COMMENTS[name])

    document = tomlkit.parse(tomlkit.dumps(draft))
    annotate(document)
    heading = "# Okaeri's settings. After a change, `okaeri check` shows what is read.\n"
    return heading + document.as_string()
