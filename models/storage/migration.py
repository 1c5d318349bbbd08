"""Brings the files of an older format up to the current one. No other code knows old formats.

A change to what a version holds needs a higher `FORMAT`, and a step in `_STEPS` from the last one.
"""

import json
from collections.abc import Callable
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.lib import recfunctions

from okaeri.models.core.ragged import RaggedRows, Rows
from okaeri.models.core.state import Facts, decay_since_last_view
from okaeri.models.storage.tables import Table, write_arrow


def migrate(folder: Path, from_format: int) -> None:
    """Change a copy of a version's artifacts, one format at a time."""
    for step in _STEPS[from_format - 1 :]:
        step(folder)


def _from_format_1(folder: Path) -> None:
    _state_from_format_1(folder / "state")
    if (folder / "searches").is_dir():
        _rewrite(folder / "searches" / "user_searches.npy", {"moment": "timestamp"})
    if (folder / "blend").is_dir():
        links = (folder / "blend").rename(folder / "opened_next")
        for file in links.glob("transitions.*"):
            file.rename(links / file.name.replace("transitions", "links"))
    for file in folder.glob("blend-*/rankers.json"):
        [ranker] = json.loads(file.read_bytes())
        searched = ["same_query", "similar_query", "area"] * ("same_query" in ranker["terms"])
        ranker["retrievers"] = ["seen", "coviewed", "opened_next", "network", "popular", *searched]
        ranker["terms"] = {
            n.replace("heat", "decayed_views"): t for n, t in ranker["terms"].items()
        }
        file.write_text(json.dumps([ranker]), "utf-8")


def _state_from_format_1(state: Path) -> None:
    """What format 1 did not count is estimated from what it did. Its own lists use none of it."""
    facts = json.loads((state / "facts.json").read_bytes())
    last_instant = datetime.combine(date.fromisoformat(facts["as_of"]), time.min) - time.resolution
    bought = np.load(state / "purchases.npy")
    facts |= {
        "decay_half_life_days": facts.pop("heat_half_life_days"),
        "has_orders": len(bought) > 0,
        "action_kinds": ["conversion"],
        "events_until": str(last_instant),
        "searches_until": str(last_instant),
    }
    (state / "facts.json").write_text(json.dumps(facts), "utf-8")

    _rewrite(state / "history.npy", {"moment": "timestamp"})
    profile = Table(state / "profile")
    order = profile.rows["session_order"].astype(np.int64)
    recent_visits = (1 << np.minimum(order - 1, 32)).astype(np.uint32)
    decay = decay_since_last_view(RaggedRows(*profile.take(profile.keys)), Facts.read(state))
    added = {
        "recent_visits": recent_visits,
        "decayed_views": (profile.rows["heat"] / decay).astype(np.float32),
    }
    _rewrite(state / "profile.npy", {"heat": "decayed_views"}, **added)
    items = np.load(state / "popularity.npy")
    _rewrite(
        state / "popularity.npy",
        {},
        newcomers=items["day"],
        last_week=items["week"],
        repeats=items["returners"],
        gap_days=np.full(len(items), facts["decay_half_life_days"], np.float32),
    )
    for file in state.glob("purchases.*"):
        file.rename(state / file.name.replace("purchases", "actions"))
    when, one = (
        np.full(len(bought), np.datetime64(last_instant, "us").astype(int)),
        np.ones(len(bought)),
    )
    counts = {"count": one.astype(np.int32), "quantity": one.astype(np.float32)}
    _rewrite(
        state / "actions.npy",
        {},
        kind=0 * one.astype(np.int8),
        **counts,
        first_at=when,
        last_at=when,
    )
    columns = ("anonymous_id", "user_id", "sorted_user_id", "its_anonymous_id")
    write_arrow(
        state / "links.arrow", pa.table(dict.fromkeys(columns, pa.array([], pa.large_string())))
    )


def _rewrite(file: Path, renamed: dict[str, str], **added: Any) -> None:
    """Rename some fields of a stored table, and add others."""
    rows: Rows = recfunctions.rename_fields(np.load(file), renamed)
    columns = {name: rows[name] for name in rows.dtype.names or ()} | added
    layout = np.dtype([(name, column.dtype) for name, column in columns.items()])
    np.save(file, np.rec.fromarrays(list(columns.values()), layout))


_STEPS: list[Callable[[Path], None]] = [_from_format_1]
