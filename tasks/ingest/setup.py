"""Writes a workspace's first `okaeri.toml`, from what its files turn out to hold."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
import tzlocal
from pydantic import ValidationError

from okaeri.errors import InputError, explain
from okaeri.events import CLICK, KINDS, VIEW
from okaeri.files import atomic, remove
from okaeri.settings import Settings
from okaeri.settings.overrides import apply_overrides, parse_overrides
from okaeri.settings.sources import SOURCE_KINDS, is_url
from okaeri.sql import connect
from okaeri.tasks.ingest import ingest
from okaeri.tasks.ingest.better_columns import BetterColumnError
from okaeri.tasks.ingest.columns import name_key
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.ingest.table import quoted
from okaeri.workspace import SETTINGS_FILE, Workspace, make_private

_COMMENTS = {
    "timezone": "where midnight falls, and the zone of times that name none",
    "goal": "next: the item opened next; window: the items a user comes back to",
    "horizon_days": "days within which coming back counts",
    "search_timing": "live: the site's own search box; frozen: a search log from elsewhere",
    "areas": "columns that searches and items share, narrowest first",
    "date_order": "how to read 01/02/2021",
    "columns": "our name = your column",
    "event_names": f"your name = {', '.join(KINDS)} or ignore",
}


def create_workspace(
    folder: Path | str,
    *,
    events: Path | str | Sequence[Path | str],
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
    """Create a workspace from paths as on a command line. A failure leaves nothing behind."""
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
    for kind, given in zip(SOURCE_KINDS, (events, searches, items, users), strict=True):
        places = [given] if isinstance(given, Path | str) else given or []
        shared = {"encoding": encoding} if encoding else {}
        if sources := [_place(str(place), root) | shared for place in places]:
            draft[kind] = sources if len(sources) > 1 else sources[0]
    draft = {name: value for name, value in draft.items() if value is not None}
    for name, value in parse_overrides(overrides).items():
        _override(draft, name, value)
    # Each source needs tables of its own, since what is learned of it is added to them.
    draft = json.loads(json.dumps(draft))
    created = [path for path in (root / "cache", root) if not path.exists()]
    try:
        root.mkdir(parents=True, exist_ok=True)
        make_private(root)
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
    logs = _ingest_with_best_columns(root, draft)
    events, sources = logs.summary["events"], _sources(draft, "events")
    for kind in SOURCE_KINDS:
        found = events["sources"] if kind == "events" else [logs.summary.get(kind, {})]
        for source, facts in zip(_sources(draft, kind), found, strict=False):
            _pin_choices(source, facts)
    for source, facts in zip(sources, events["sources"], strict=True):
        if not events["views"] and CLICK.name in facts["kinds"] and "event" in facts["columns"]:
            # A log of clicks alone means by them what we call views.
            source.setdefault("event_names", {}).setdefault(CLICK.name, VIEW.name)
    ga4 = [s for s, facts in zip(sources, events["sources"], strict=True) if facts["form"] == "ga4"]
    if ga4 and "searches" not in draft:
        if events["unused_events"].keys() & {"view_search_results", "search"}:
            draft["searches"] = {k: ga4[0][k] for k in ("path", "sql", "encoding") if k in ga4[0]}
    elif logs.items and "searches" in draft and (areas := _areas(_workspace(root, draft), logs)):
        draft.setdefault("areas", areas)
    if "searches" in draft and (logs := ingest(_workspace(root, draft))).searches:
        draft.setdefault("search_timing", logs.search_timing)


def _ingest_with_best_columns(root: Path, draft: dict[str, Any]) -> Logs:
    """Read the files, and take each column that does better, unless the user chose another."""
    while True:
        try:
            return ingest(_workspace(root, draft))
        except BetterColumnError as better:
            source = _sources(draft, better.origin.kind)[(better.origin.number or 1) - 1]
            table, name = better.setting.split(".")
            if name in source.setdefault(table, {}):
                raise
            source[table][name] = better.column


def _pin_choices(source: dict[str, Any], facts: dict[str, Any]) -> None:
    """Write down how a source was read, so that a later export cannot change it unseen."""
    if facts.get("date_order"):
        source["date_order"] = facts["date_order"]
    # Where files name a column differently, it is left to be recognised in each.
    renamed = {o: name for o, name in facts["columns"].items() if name != o and " | " not in name}
    if columns := renamed | source.get("columns", {}):
        source["columns"] = columns


def _sources(draft: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    given = draft.get(kind, [])
    return given if isinstance(given, list) else [given]


def _areas(workspace: Workspace, logs: Logs) -> list[str]:
    """Return the columns that searches and items share, those with the most values first."""
    searched = {name_key(name) for name in logs.summary["searches"]["other_columns"]}
    shared = [
        name
        for name in logs.summary["items"]["attributes"]
        if name_key(name) in searched and not re.fullmatch(r"column \d+|id|index", name.lower())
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
    if is_url(given):
        return {"path": given}
    path = Path(given).expanduser().absolute()
    # A link such as latest.csv is kept as a link, since it is meant to move.
    path = path.parent.resolve() / path.name if path.name != ".." else path.resolve()
    return {"path": str(path.relative_to(root) if path.is_relative_to(root) else path)}


def _override(draft: dict[str, Any], name: str, value: object) -> None:
    """Apply one `--set`. A name such as `events.2.event` changes the second source alone."""
    if numbered := re.fullmatch(r"events\.(\d+)\.(.+)", name):
        sources = dict(enumerate(_sources(draft, "events"), 1))
        if int(numbered[1]) not in sources:
            raise InputError(f"--set {name}: the sources are numbered 1 to {len(sources)}.")
        draft, name = {"events": sources[int(numbered[1])]}, f"events.{numbered[2]}"
    apply_overrides(draft, {name: value})


def _local_zone() -> str:
    try:
        return tzlocal.get_localzone_name() or "UTC"
    except LookupError, ValueError:
        raise InputError("This machine's time zone is unclear. Name one with --timezone.") from None


def _as_toml(draft: dict[str, Any]) -> str:
    def annotate(table: Any) -> None:
        for name in table:
            item = table.item(name)
            if isinstance(item, tomlkit.items.Table) and name in SOURCE_KINDS:
                annotate(item)
            elif isinstance(item, tomlkit.items.AoT):
                for source in item:
                    annotate(source)
            elif name in _COMMENTS:
                item.comment(_COMMENTS[name])

    document = tomlkit.parse(tomlkit.dumps(draft))
    annotate(document)
    heading = "# Okaeri's settings. After a change, `okaeri check` shows what is read.\n"
    return heading + document.as_string()
