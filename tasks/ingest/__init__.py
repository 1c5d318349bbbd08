"""Read the user's files into canonical Parquet."""

import glob
import hashlib
from collections.abc import Hashable
from pathlib import Path

from okaeri.files import atomic
from okaeri.settings.sources import Source
from okaeri.sql import connect
from okaeri.tasks.logs import Logs
from okaeri.workspace import Workspace

_COLUMNS = {
    "events": "user_id item_id timestamp event session_id dwell_seconds page",
    "searches": "user_id timestamp query",
    "items": "item_id title listed_from listed_until",
    "users": "user_id",
}
_TYPES = dict.fromkeys(("timestamp", "listed_from", "listed_until"), "timestamp")


def _files(workspace: Workspace, source: Source) -> list[Path]:
    path = workspace.root / source.path
    return sorted(path.iterdir() if path.is_dir() else map(Path, glob.glob(str(path))))


def _read(workspace: Workspace, kind: str) -> Path | None:
    source = getattr(workspace.settings, kind)
    if source is None:
        return None
    files = _files(workspace, source)
    key = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:24]
    out = workspace.cache / "ingest" / f"{kind}-{key}.parquet"
    if not out.exists():
        with connect(workspace) as db, atomic(out) as draft:
            names = [str(file) for file in files]
            if files[0].suffix == ".parquet":
                raw = db.connection.read_parquet(names)
            else:
                raw = db.connection.read_csv(names, all_varchar=True)
            wanted = _COLUMNS[kind].split()
            if kind == "searches":
                wanted += workspace.settings.areas
            if kind in ("items", "users"):
                wanted += [name for name in raw.columns if name not in wanted]
            types = _TYPES | {"dwell_seconds": "double"}
            cells = {n: f'"{n}"' if n in raw.columns else "null" for n in wanted}
            if kind == "events":
                cells["event"] = f"coalesce({cells['event']}, 'view')"
            raw.project(
                ", ".join(f'{c}::{types.get(n, "varchar")} as "{n}"' for n, c in cells.items())
            ).write_parquet(str(draft))
    return out


def ingest(workspace: Workspace) -> Logs:
    events, searches, items, users = (_read(workspace, kind) for kind in _COLUMNS)
    with connect(workspace) as db:
        facts = db.connection.read_parquet(str(events)).aggregate(
            'count(*) "rows", count(distinct user_id) users, count(distinct item_id) items, '
            'min(timestamp)::varchar "first", max(timestamp)::varchar "last"'
        )
        summary = {"events": facts.to_arrow_table().to_pylist()[0] | {"skipped": {}}}
    return Logs(
        events=(events,),
        searches=(searches,) if searches else (),
        items=items,
        users=users,
        summary=summary,
    )


def read_items(workspace: Workspace) -> Path | None:
    return _read(workspace, "items")


def items_stamp(workspace: Workspace) -> Hashable:
    source = workspace.settings.items
    files = _files(workspace, source) if source else []
    return tuple((file, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
