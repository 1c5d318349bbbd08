"""Adds a request's newer views to its user's stored state, as the SQL would have counted them."""

from typing import NamedTuple

import numpy as np

from okaeri.models.core.ragged import Flags, Ints, Rows, heads, pair, place, running_count, sorting
from okaeri.models.core.state import HISTORY_LENGTH, VISIT_GAP, State
from okaeri.models.storage.tables import DAY, NEVER

NO_SESSION = 0
VIEW = np.dtype([("item", "i8"), ("timestamp", "i8"), ("session", "i8"), ("dwell", "i8")])
_LONGEST_HEAT = 30
"""Half-lives after the cut at which a view's heat stops growing, so that it stays finite."""


class RaggedRows(NamedTuple):
    """Rows, grouped by the request that each belongs to."""

    request_index: Ints
    rows: Rows

    def where(self, chosen: Ints | Flags) -> "RaggedRows":
        at = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return RaggedRows(self.request_index[at], self.rows.take(at))


def last_views(history: RaggedRows, size: int) -> Rows:
    """Each request's latest view; item -1 where there is none."""
    last = np.zeros(size, history.rows.dtype)
    last["item"], last["timestamp"] = -1, NEVER
    request_index, rows = history.where(heads(history.request_index))
    last[request_index] = rows
    return last


def fold_history(history: RaggedRows, views: RaggedRows) -> RaggedRows:
    """The latest views, newest first. `views` are in time order, and later than those stored."""
    newer = np.zeros(len(views.request_index), history.rows.dtype)
    for name in ("item", "timestamp", "session"):
        newer[name] = views.rows[name][::-1]
    both = _joined(RaggedRows(views.request_index[::-1], newer), history)
    both = both.where(both.request_index.argsort(kind="stable"))
    return both.where(place(both.request_index) < HISTORY_LENGTH)


def fold_profile(state: State, profile: RaggedRows, last: Rows, views: RaggedRows) -> RaggedRows:
    """Each new view becomes a profile row of its own, and the rows of one item are then summed."""
    request_index, fresh = views
    first = heads(request_index)
    item_before, moment_before, session_before = (
        np.where(first, last[name][request_index], np.roll(fresh[name], 1))
        for name in ("item", "timestamp", "session")
    )
    gap = fresh["timestamp"] - moment_before
    both_named = (fresh["session"] != NO_SESSION) & (session_before != NO_SESSION)
    opens_visit = np.where(both_named, fresh["session"] != session_before, gap > VISIT_GAP)
    half_lives = (fresh["timestamp"] - state.cut) / (state.facts.decay_half_life_days * DAY)

    added = np.zeros(len(request_index), profile.rows.dtype)
    added["item"], added["views"], added["sessions"] = fresh["item"], 1, 1
    added["first_at"] = added["last_at"] = fresh["timestamp"]
    added["decayed_views"] = 2 ** np.minimum(half_lives, _LONGEST_HEAT)
    # Visits count on from the stored latest, which is 1: newer ones are 0, -1 and so on.
    added["session_order"] = 1 - running_count(request_index, opens_visit)
    if state.facts.has_dwell:
        added["dwell"] = fresh["dwell"]

    both = _joined(profile, RaggedRows(request_index, added))
    pairs = pair(both.request_index, both.rows["item"])
    order = sorting(pairs)
    pairs, merged = pairs[order], _sum_by_item(pairs[order], both.where(order))
    if not state.facts.has_dwell:
        stayed_on = pair(request_index, item_before)[~opens_visit]
        at = pairs[heads(pairs)].searchsorted(stayed_on)
        np.add.at(merged.rows["dwell"], at, gap[~opens_visit] // 1000)
    return _renumbered(merged)


def _joined(first: RaggedRows, second: RaggedRows) -> RaggedRows:
    # As opaque records, which NumPy copies whole and so much faster than field by field.
    layout = first.rows.dtype
    rows = np.concatenate([part.rows.view(f"V{layout.itemsize}") for part in (first, second)])
    return RaggedRows(
        np.concatenate([first.request_index, second.request_index]), rows.view(layout)
    )


def _sum_by_item(pairs: Ints, both: RaggedRows) -> RaggedRows:
    rows, first = both.rows, heads(pairs)
    rows["sessions"][~first & ~heads(rows["session_order"])] = 0
    starts = np.flatnonzero(first)
    merged = both.where(starts)
    for name in ("views", "sessions", "dwell", "decayed_views"):
        merged.rows[name] = np.add.reduceat(rows[name], starts)
    merged.rows["last_at"] = np.maximum.reduceat(rows["last_at"], starts)
    merged.rows["session_order"] = np.minimum.reduceat(rows["session_order"], starts)
    return merged


def _renumbered(profile: RaggedRows) -> RaggedRows:
    request_index, rows = profile.where(
        np.lexsort((-profile.rows["last_at"], profile.request_index))
    )
    first = heads(request_index)
    rows["view_order"] = running_count(request_index, first | heads(rows["last_at"]))
    latest_visit = np.minimum.reduceat(rows["session_order"], np.flatnonzero(first))
    rows["session_order"] += 1 - latest_visit[first.cumsum() - 1]
    return RaggedRows(request_index, rows)
