"""Adds a request's newer events to its user's stored rows, as the SQL would have counted them."""

from typing import Any

import numpy as np

from okaeri.models.core.ragged import (
    Ints,
    RaggedRows,
    Rows,
    find,
    heads,
    pair,
    place,
    running_count,
    sorting,
)
from okaeri.models.core.state import HISTORY_LENGTH, RECENT_VISITS, VISIT_GAP, State
from okaeri.models.storage.tables import DAY, NEVER

NO_SESSION = 0
VIEW_ROW = np.dtype([("item", "i8"), ("timestamp", "i8"), ("session", "i8"), ("dwell", "i8")])
_MOST_HALF_LIVES = 30
"""A view's weight doubles with each half-life after the cut. This keeps it finite."""


def last_views(history: RaggedRows, size: int) -> Rows:
    """Each request's latest view; item -1 where there is none."""
    last = np.zeros(size, history.rows.dtype)
    last["item"], last["timestamp"] = -1, NEVER
    request_index, rows = history.where(heads(history.request_index))
    last[request_index] = rows
    return last


def update_history(history: RaggedRows, views: RaggedRows) -> RaggedRows:
    """The latest views, newest first. `views` are in time order, and later than those stored."""
    newer = np.zeros(len(views.rows), history.rows.dtype)
    for name in ("item", "timestamp", "session"):
        newer[name] = views.rows[name][::-1]
    return merge_histories(RaggedRows(views.request_index[::-1], newer).joined(history))


def merge_histories(views: RaggedRows) -> RaggedRows:
    """Each request's latest views, newest first, from rows in any order."""
    views = views.where(np.lexsort((-views.rows["timestamp"], views.request_index)))
    return views.where(place(views.request_index) < HISTORY_LENGTH)


def update_profile(state: State, profile: RaggedRows, last: Rows, views: RaggedRows) -> RaggedRows:
    """The profile with these views. Each becomes a row, and an item's rows are then summed."""
    request_index, fresh = views
    first = heads(request_index)
    item_before, time_before, session_before = (
        np.where(first, last[name][request_index], np.roll(fresh[name], 1))
        for name in ("item", "timestamp", "session")
    )
    gap = fresh["timestamp"] - time_before
    both_named = (fresh["session"] != NO_SESSION) & (session_before != NO_SESSION)
    opens_visit = np.where(both_named, fresh["session"] != session_before, gap > VISIT_GAP)
    half_lives = (fresh["timestamp"] - state.cut) / (state.facts.decay_half_life_days * DAY)
    new_visits = np.bincount(request_index, opens_visit, len(last)).astype(np.int64)
    visits_ago = new_visits[request_index] - running_count(request_index, opens_visit)

    added = np.zeros(len(request_index), profile.rows.dtype)
    added["item"], added["views"], added["sessions"] = fresh["item"], 1, 1
    added["first_at"] = added["last_at"] = fresh["timestamp"]
    added["decayed_views"] = 2 ** np.minimum(half_lives, _MOST_HALF_LIVES)
    added["session_order"], added["recent_visits"] = visits_ago + 1, _shifted(1, visits_ago)
    if state.facts.has_dwell:
        added["dwell"] = fresh["dwell"]

    both = profile.joined(RaggedRows(request_index, added))
    stored, later_visits = both.rows[: len(profile.rows)], new_visits[profile.request_index]
    stored["session_order"] += later_visits
    stored["recent_visits"] = _shifted(stored["recent_visits"], later_visits)
    merged = _sum_by_item(both)
    if not state.facts.has_dwell:
        stayed_on = pair(request_index, item_before)[~opens_visit]
        at = merged.pairs.searchsorted(stayed_on)
        np.add.at(merged.rows["dwell"], at, gap[~opens_visit] // 1000)
    return _latest_first(merged)


def merge_profiles(profiles: RaggedRows) -> RaggedRows:
    """One row for each request and item, from the profiles of several ids of one person."""
    return _latest_first(_sum_by_item(profiles))


def update_actions(stored: RaggedRows, newer: RaggedRows) -> RaggedRows:
    """One row for each request, item and kind. A row no newer than the stored one is in it."""
    stored = _sum_actions(stored)
    at, found = find(_action_keys(stored), _action_keys(newer))
    known_until = np.where(found, np.append(stored.rows["last_at"], NEVER)[at], NEVER)
    return _sum_actions(stored.joined(newer.where(newer.rows["last_at"] > known_until)))


def _action_keys(actions: RaggedRows) -> Ints:
    return actions.pairs << 8 | actions.rows["kind"]


def _sum_actions(actions: RaggedRows) -> RaggedRows:
    keys = _action_keys(actions)
    order = sorting(keys)
    rules = {"count": np.add, "quantity": np.add, "first_at": np.minimum, "last_at": np.maximum}
    return _reduced(actions.where(order), keys[order], rules)


def _sum_by_item(profile: RaggedRows) -> RaggedRows:
    profile = profile.where(sorting(profile.pairs))
    pairs = profile.pairs
    profile.rows["sessions"][~heads(pairs) & ~heads(profile.rows["session_order"])] = 0
    rules = dict.fromkeys(("views", "sessions", "dwell", "decayed_views"), np.add) | {
        "first_at": np.minimum,
        "last_at": np.maximum,
        "session_order": np.minimum,
        "recent_visits": np.bitwise_or,
    }
    return _reduced(profile, pairs, rules)


def _reduced(ragged: RaggedRows, sorted_keys: Ints, rules: dict[str, Any]) -> RaggedRows:
    """One row for each key, with each named field reduced by its rule."""
    starts = np.flatnonzero(heads(sorted_keys))
    merged = ragged.where(starts)
    for name, rule in rules.items():
        merged.rows[name] = rule.reduceat(ragged.rows[name], starts)
    return merged


def _latest_first(profile: RaggedRows) -> RaggedRows:
    order = np.lexsort((-profile.rows["last_at"], profile.request_index))
    request_index, rows = profile.where(order)
    rows["view_order"] = running_count(request_index, heads(request_index) | heads(rows["last_at"]))
    return RaggedRows(request_index, rows)


def _shifted(bits: Ints | int, visits: Ints) -> Ints:
    """The bits of `recent_visits`, after this many more visits."""
    return np.left_shift(bits, np.minimum(visits, RECENT_VISITS)) & (1 << RECENT_VISITS) - 1
