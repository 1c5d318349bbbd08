import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from okaeri.errors import InputError, OkaeriError
from okaeri.tasks.ingest import ingest, items_stamp, read_items
from tests.ingest.helpers import LOG, ROWS, busy_day, log, rows, workspace_of, write

FILES = {"events/a.csv": LOG, "items.csv": "item_id,title\n7,Seven\n007,Bond\n"}


def written(paths):
    return {path.name: path.stat().st_mtime_ns for path in paths}


def test_only_new_files_are_read_even_after_a_move(tmp_path):
    workspace = workspace_of(tmp_path / "here", FILES)
    before = written(ingest(workspace).events)
    moved = replace(workspace, root=workspace.root.rename(tmp_path / "there"))
    write(moved.root, {"events/b.csv": log("u3,7,2021-01-15")})
    after = written(ingest(moved).events)
    assert len(after) == 2
    assert before.items() < after.items()


def test_a_change_that_keeps_size_and_time_is_seen(tmp_path, monkeypatch):
    workspace = workspace_of(tmp_path, FILES)
    monkeypatch.setattr("okaeri.tasks.runtime.digests.SETTLED_SECONDS", 0)
    ingest(workspace)
    status = (file := tmp_path / "events/a.csv").stat()
    file.write_text(LOG.replace("u1", "u9"))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert rows(ingest(workspace).events, "user_id") == [("u2",), ("u9",)]


def test_old_copies_go_once_their_reader_has_ended(tmp_path):
    write(tmp_path, FILES | {"okaeri.toml": '[events]\npath = "events"'})
    program = """if True:
        from okaeri.tasks.ingest import ingest
        from okaeri.workspace import Workspace
        print(ingest(Workspace.open()).events[0], flush=True)
        input()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, **pipes) as reader:
        old = tmp_path / reader.stdout.readline().strip()
        workspace = workspace_of(tmp_path, {"events/a.csv": log("u3,7,2021-01-15")})
        ingest(workspace)
        assert rows(old) == ROWS
        reader.kill()
    leftover = old.with_name(".unfinished-0-part.parquet")
    leftover.touch()
    ingest(workspace)
    assert not old.exists()
    assert not leftover.exists()


def test_two_at_once_and_a_damaged_cache(tmp_path):
    workspace = workspace_of(tmp_path, FILES)
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(ingest, [workspace] * 2)
    assert first == second
    first.events[0].write_bytes(b"PAR1")
    assert rows(ingest(workspace).events) == ROWS


def test_a_full_disk_is_not_blamed_on_the_file_and_leaves_nothing_half_done(tmp_path):
    workspace = workspace_of(tmp_path, {"events.csv": log(*busy_day("2021-01-13", 1400))})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(OkaeriError, match="File too large") as failure:
            ingest(workspace)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not isinstance(failure.value, InputError)
    assert len(rows(ingest(workspace).events)) == 1400


def test_the_catalogue_is_followed_on_its_own(tmp_path):
    workspace = workspace_of(tmp_path, FILES)
    assert read_items(workspace) == ingest(workspace).items
    before = items_stamp(workspace)
    assert items_stamp(workspace) == before
    write(tmp_path, {"items.csv": "item_id,title\n7,Seven\n"})
    assert items_stamp(workspace) != before
    assert rows(read_items(workspace), "item_id title") == [("7", "Seven")]
