"""Workspaces over files given as text or bytes."""

import json
from datetime import datetime

import pyarrow.parquet as pq

from okaeri.settings import Settings
from okaeri.tasks.ingest import ingest
from okaeri.tasks.ingest.setup import create_workspace
from okaeri.workspace import Workspace

HEADER = "user_id,item_id,timestamp\n"
LOG = HEADER + "u1,007,2021-01-13 09:05:00\nu2,7,2021-01-14 18:30:00\n"
ROWS = [("u1", "007", datetime(2021, 1, 13, 9, 5)), ("u2", "7", datetime(2021, 1, 14, 18, 30))]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def workspace_of(folder, files, **settings):
    """Each file's name, or its folder's, is its kind's: events.csv, or events/monday.csv."""
    write(folder, files)
    for name in files:
        path = name.partition("/")[0]
        kind = path.partition(".")[0]
        settings[kind] = {"path": path} | settings.get(kind, {})
    return Workspace(folder, Settings.model_validate(settings))


def read(folder, files, **settings):
    return ingest(workspace_of(folder, files, **settings))


def init(folder, files, *overrides):
    """A new workspace, whose sources are the files or folders with names that begin with a kind."""
    write(folder, files)
    paths = list(dict.fromkeys(name.partition("/")[0] for name in files))
    sources = {
        kind: [folder / path for path in paths if path.startswith(kind)]
        for kind in ("events", "searches", "items")
    }
    return create_workspace(folder, timezone="UTC", overrides=overrides, **sources)


def json_lines(objects):
    return "".join(json.dumps(one) + "\n" for one in objects)


def rows(paths, columns="user_id item_id timestamp"):
    paths = paths if isinstance(paths, tuple) else [paths]
    tables = [pq.read_table(path, columns=columns.split()) for path in paths]
    return sorted((tuple(row.values()) for t in tables for row in t.to_pylist()), key=repr)


def log(*lines):
    return HEADER + "".join(f"{line}\n" for line in lines)


def busy_day(day, count=200):
    return [f"u{n},i{n % 7},{day} {n // 60:02}:{n % 60:02}:00" for n in range(count)]
