"""What may be recommended right now: the last whole items file, less the block list."""

from __future__ import annotations

import os
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
from filelock import FileLock
from pydantic import BaseModel

from okaeri.errors import InputError
from okaeri.files import atomic
from okaeri.models.core.request import clean_id
from okaeri.tasks.ingest import items_stamp, items_tick, read_items
from okaeri.workspace import Workspace

QUIET_SECONDS = 0.5


class Accepted(BaseModel):
    """Kept outside the cache: without it, a broken export would bring back items that are gone."""

    format: int = 1
    name: str | None = None
    stamp: str | None = None
    doubted_name: str | None = None
    doubted_stamp: str | None = None


def block_list(workspace: Workspace) -> Path:
    return workspace.root / "blocked.txt"


def read_blocked(workspace: Workspace) -> frozenset[str]:
    file = block_list(workspace)
    try:
        _let_settle([file])
        lines = file.read_text("utf-8-sig").splitlines()
        # An id may itself hold a quote or a #, so a line blocks both of its readings.
        bare = (clean_id(re.sub(r"\s#.*", "", line).strip("\"',; \t")) for line in lines)
        return frozenset([*map(str.strip, lines), *bare]) - {""}
    except FileNotFoundError:
        return frozenset()
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8. Save it so, with one item id a line.") from None


def last_accepted_items(workspace: Workspace) -> Path | None:
    name = _state(workspace).name if workspace.settings.items else None
    return _folder(workspace) / name if name and (_folder(workspace) / name).exists() else None


def accept_items(workspace: Workspace) -> Path | None:
    """The current items as Parquet. Raises InputError while the file does not look whole."""
    if workspace.settings.items is None:
        return None
    stamp = _stamp(workspace) + items_tick(workspace)
    if _state(workspace).stamp != stamp or not last_accepted_items(workspace):
        _folder(workspace).mkdir(parents=True, exist_ok=True)
        with FileLock(_folder(workspace) / "accepted.lock"):
            _accept(workspace, workspace.settings.items.path or "The items query")
    return last_accepted_items(workspace)


def _accept(workspace: Workspace, source: str) -> None:
    files = [file for file, _, _ in items_stamp(workspace)]
    _let_settle(files)
    stamp, state, old = _stamp(workspace), _state(workspace), last_accepted_items(workspace)
    unfinished = InputError(f"{source} is still being written. It will count once it is closed.")
    if _open_for_writing(files):
        raise unfinished
    new = read_items(workspace)
    if new is None or stamp != _stamp(workspace):
        raise unfinished

    confirmed = new.name == state.doubted_name and stamp != state.doubted_stamp
    if old and not confirmed and (lost := _lost_tail(old, new)):
        _save(
            workspace, state.model_copy(update={"doubted_name": new.name, "doubted_stamp": stamp})
        )
        raise InputError(
            f"{source} looks cut short: its last {lost:,} items are missing. Export it again, "
            f"or, if they are really gone, `touch` {files[-1].name} to confirm it."
        )
    with atomic(_folder(workspace) / new.name) as draft:
        shutil.copyfile(new, draft)
    _save(workspace, Accepted(name=new.name, stamp=stamp + items_tick(workspace)))
    if old and old.name != new.name:
        old.unlink()


def _lost_tail(old: Path, new: Path) -> int:
    """A file cut between two rows still parses. But items leave a catalogue from all over it."""
    before, after = (pq.read_table(file, columns=["item_id"])["item_id"] for file in (old, new))
    kept = pc.indices_nonzero(pc.is_in(before, after.combine_chunks()))
    tail = len(before) - (kept[-1].as_py() + 1 if len(kept) else 0)
    lost = min(tail, len(before) - len(after))
    # Old items often stand last and expire together, but then there are new ones as well.
    share = 0.02 if len(kept) == len(after) else 0.25
    return lost if lost >= max(5, share * len(before)) else 0


def _let_settle(files: Sequence[Path]) -> None:
    """Give a writer that has just begun the time to finish."""
    age = time.time() - max((file.stat().st_mtime for file in files), default=0)
    if 0 <= age < QUIET_SECONDS:
        time.sleep(QUIET_SECONDS - age)


def _open_for_writing(files: Sequence[Path]) -> bool:
    """By a process that this one may inspect, on a system with /proc."""
    wanted = {str(file.resolve()) for file in files}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for link in (process / "fd").iterdir():
                with suppress(OSError):
                    if str(link.readlink()) in wanted:
                        flags = (process / "fdinfo" / link.name).read_text().split("flags:")[1]
                        if int(flags.split()[0], 8) & os.O_ACCMODE != os.O_RDONLY:
                            return True
    return False


def _folder(workspace: Workspace) -> Path:
    return workspace.root / "live" / "items"


def _stamp(workspace: Workspace) -> str:
    files = [(file.name, size, changed) for file, size, changed in items_stamp(workspace)]
    return sha256(
        ascii((workspace.settings.items, workspace.settings.timezone, files)).encode()
    ).hexdigest()


def _state(workspace: Workspace) -> Accepted:
    try:
        return Accepted.model_validate_json((_folder(workspace) / "accepted.json").read_bytes())
    except (FileNotFoundError, ValueError):
        return Accepted()


def _save(workspace: Workspace, state: Accepted) -> None:
    with atomic(_folder(workspace) / "accepted.json") as draft:
        draft.write_text(state.model_dump_json(), "utf-8")
