"""Which items are on offer: those of the last accepted items file, less the block list."""

import re
import shutil
import time
from collections.abc import Hashable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from filelock import FileLock
from pydantic import BaseModel

from okaeri.errors import InputError, OkaeriError
from okaeri.files import atomic
from okaeri.models.core.catalogue import CatalogueSource
from okaeri.models.core.request import clean_id
from okaeri.models.recommender import Recommender
from okaeri.models.storage.version import read_manifest
from okaeri.serving.release_state import serving_version
from okaeri.serving.watch import file_stamp
from okaeri.tasks.ingest import items_stamp, items_tick, read_items
from okaeri.workspace import Workspace

QUIET_SECONDS = 0.5
HELD_LOSS = 0.5
REPORTED_LOSS = 0.1


class Accepted(BaseModel):
    """The items file that is in force. Its copy is kept outside the cache, which may be deleted."""

    format: int = 2
    """Format 1 had no `loss`, and two fields that are now ignored."""
    name: str | None = None
    stamp: str | None = None
    loss: str | None = None
    """A sentence on what this file lost, if that is enough to report."""


class Loss(NamedTuple):
    """What a new items file lacks of the one before it."""

    items: int = 0
    share_of_items: float = 0
    share_of_views: float = 0

    @property
    def share(self) -> float:
        return max(self.share_of_items, self.share_of_views)

    def __str__(self) -> str:
        return (
            f"lost {self.items:,} of its items ({self.share_of_items:.0%}), "
            f"which had {self.share_of_views:.0%} of last week's views"
        )


def block_list(workspace: Workspace) -> Path:
    return workspace.root / "blocked.txt"


def read_blocked(workspace: Workspace) -> frozenset[str]:
    file = block_list(workspace)
    try:
        let_settle([file])
        lines = file.read_text("utf-8-sig").splitlines()
        # An id may itself hold a quote or a #, so a line blocks both of its readings.
        bare = (clean_id(re.sub(r"\s#.*", "", line).strip("\"',; \t")) for line in lines)
        return frozenset([*map(str.strip, lines), *bare]) - {""}
    except FileNotFoundError:
        return frozenset()
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8. Save it so, with one item id a line.") from None


def mirror_index(workspace: Workspace) -> Path:
    """The file that marks a workspace whose versions and items come from another machine."""
    return workspace.root / "live" / "mirror.json"


def last_accepted_items(workspace: Workspace) -> Path | None:
    has_items = workspace.settings.items or mirror_index(workspace).exists()
    name = _accepted(workspace).name if has_items else None
    return _folder(workspace) / name if name and (_folder(workspace) / name).exists() else None


def stamp(workspace: Workspace) -> Hashable:
    """What changes when any process accepts an items file."""
    return file_stamp(_folder(workspace) / "accepted.json")


def reported_loss(workspace: Workspace) -> str | None:
    """The sentence on what the accepted file lost. It stands until the items change again."""
    return _accepted(workspace).loss if workspace.settings.items else None


def accept_items(workspace: Workspace, confirmed: bool = False) -> Path | None:
    """The current items as Parquet. Unless `confirmed`, a great loss raises InputError."""
    if workspace.settings.items is None or mirror_index(workspace).exists():
        return last_accepted_items(workspace)
    is_current = _accepted(workspace).stamp == _source_stamp(workspace) + items_tick(workspace)
    if confirmed or not is_current or not last_accepted_items(workspace):
        _folder(workspace).mkdir(parents=True, exist_ok=True)
        with FileLock(_folder(workspace) / "accepted.lock"):
            _accept(workspace, workspace.settings.items.path or "The items query", confirmed)
    return last_accepted_items(workspace)


def peek_at_version(workspace: Workspace, items: Path | None = None) -> Recommender | None:
    """The serving version, unchecked and with no model loaded. None if it cannot be opened."""
    with suppress(OkaeriError, OSError, ValueError):
        if version := serving_version(workspace):
            folder = workspace.versions / version
            return Recommender.load(folder, CatalogueSource(items), read_manifest(folder))
    return None


def let_settle(files: Sequence[Path]) -> None:
    """Give a writer that has just begun the time to finish."""
    age = time.time() - max((file.stat().st_mtime for file in files), default=0)
    if 0 <= age < QUIET_SECONDS:
        time.sleep(QUIET_SECONDS - age)


def _accept(workspace: Workspace, source: str, confirmed: bool) -> None:
    let_settle([file for file, _, _ in items_stamp(workspace)])
    before, old = _source_stamp(workspace), last_accepted_items(workspace)
    new = read_items(workspace)
    if new is None or before != _source_stamp(workspace):
        raise InputError(f"{source} is still being written. It will count once it stops changing.")

    report = None if confirmed else reported_loss(workspace)
    if not confirmed and not (old and pq.read_table(old).equals(pq.read_table(new))):
        loss = _loss(workspace, old, new)
        if loss.share > HELD_LOSS:
            raise InputError(
                f"{source} is held back: it has {loss}. The earlier items stay on offer. "
                "Export it again, or run `okaeri items accept` if the change is right."
            )
        report = None
        if loss.share > REPORTED_LOSS:
            report = (
                f"{source} has {loss}. They are no longer on offer. "
                "If that is right, `okaeri items accept` clears this message."
            )
    with atomic(_folder(workspace) / new.name) as draft:
        shutil.copyfile(new, draft)
    accepted = Accepted(name=new.name, stamp=before + items_tick(workspace), loss=report)
    with atomic(_folder(workspace) / "accepted.json") as draft:
        draft.write_text(accepted.model_dump_json(), "utf-8")
    if old and old.name != new.name:
        old.unlink()


def _loss(workspace: Workspace, old: Path | None, new: Path) -> Loss:
    version = peek_at_version(workspace)
    if old:
        before = _item_ids(old)
    elif version and version.state.facts.has_catalogue:
        trained = version.state.items
        before = trained["item_id"].filter(trained["in_catalogue"]).combine_chunks()
    else:
        return Loss()
    lost = before.filter(pc.invert(pc.is_in(before, _item_ids(new))))
    share_of_views = 0.0
    if version:
        ids, views = version.state.items["item_id"], version.state.popularity["popularity"][:-1]
        of_lost, of_all = (views[pc.is_in(ids, some).to_numpy()].sum() for some in (lost, before))
        share_of_views = float(of_lost / of_all) if of_all else 0
    return Loss(len(lost), len(lost) / max(len(before), 1), share_of_views)


def _item_ids(file: Path) -> pa.Array:
    return pq.read_table(file, columns=["item_id"])["item_id"].combine_chunks()


def _folder(workspace: Workspace) -> Path:
    return workspace.root / "live" / "items"


def _source_stamp(workspace: Workspace) -> str:
    files = [(file.name, size, changed) for file, size, changed in items_stamp(workspace)]
    return sha256(
        ascii((workspace.settings.items, workspace.settings.timezone, files)).encode()
    ).hexdigest()


def _accepted(workspace: Workspace) -> Accepted:
    try:
        return Accepted.model_validate_json((_folder(workspace) / "accepted.json").read_bytes())
    except FileNotFoundError, ValueError:
        return Accepted()
