"""Adds a request's newer views to its user's stored state, as the SQL would have counted them."""

from typing import NamedTuple

import numpy as np

from okaeri.models.ragged import Flags, Ints, Rows, heads, pair, place, running_count, sorting
from okaeri.models.state import HISTORY_LENGTH, VISIT_GAP, State
from okaeri.models.store import DAY, NEVER

NO_SESSION = 0
VIEW = np.dtype([("item", "i8"), ("moment", "i8"), ("session", "i8"), ("dwell", "i8")])
_LONGEST_HEAT = 30
"""Half-lives after the cut at which a view's heat stops growing, so that it stays finite."""


class Owned(NamedTuple):
    """Rows, grouped by the request that each belongs to."""

    owner: Ints
    rows: Rows

    def where(self, chosen: Ints | Flags) -> "Owned":
        at = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return Owned(self.owner[at], self.rows.take(at))


def last_views(history: Owned, size: int) -> Rows:
    """Each request's latest view; item -1 where there is none."""
    last = np.zeros(size, history.rows.dtype)
    last["item"], last["moment"] = -1, NEVER
    owner, rows = history.where(heads(history.owner))
    last[owner] = rows
    return last


def fold_history(history: Owned, views: Owned) -> Owned:
    """The latest views, newest first. `views` are in time order, and later than those stored."""
    newer = np.zeros(len(views.owner), history.rows.dtype)
    for name in ("item", "moment", "session"):
        newer[name] = views.rows[name][::-1]
    both = _joined(Owned(views.owner[::-1], newer), history)
    both = both.where(both.owner.argsort(kind="stable"))
    return both.where(place(both.owner) < HISTORY_LENGTH)


def fold_profile(state: State, profile: Owned, last: Rows, views: Owned) -> Owned:
    """Each new view becomes a profile row of its own, and the rows of one item are then summed."""
    owner, fresh = views
    first = heads(owner)
    item_before, moment_before, session_before = (
        np.where(first, last[name][owner], np.roll(fresh[name], 1))
        for name in ("item", "moment", "session")
    )
    gap = fresh["moment"] - moment_before
    both_named = (fresh["session"] != NO_SESSION) & (session_before != NO_SESSION)
    opens_visit = np.where(both_named, fresh["session"] != session_before, gap > VISIT_GAP)
    half_lives = (fresh["moment"] - state.cut) / (state.facts.heat_half_life_days * DAY)

    added = np.zeros(len(owner), profile.rows.dtype)
    added["item"], added["views"], added["sessions"] = fresh["item"], 1, 1
    added["first_at"] = added["last_at"] = fresh["moment"]
    added["heat"] = 2 ** np.minimum(half_lives, _LONGEST_HEAT)
    # Visits count on from the stored latest, which is 1: newer ones are 0, -1 and so on.
    added["session_order"] = 1 - running_count(owner, opens_visit)
    if state.facts.has_dwell:
        added["dwell"] = fresh["dwell"]

    both = _joined(profile, Owned(owner, added))
    pairs = pair(both.owner, both.rows["item"])
    order = sorting(pairs)
    pairs, merged = pairs[order], _sum_by_item(pairs[order], both.where(order))
    if not state.facts.has_dwell:
        stayed_on = pair(owner, item_before)[~opens_visit]
        at = pairs[heads(pairs)].searchsorted(stayed_on)
        np.add.at(merged.rows["dwell"], at, gap[~opens_visit] // 1000)
    return _renumbered(merged)


def _joined(first: Owned, second: Owned) -> Owned:
    # As opaque records, which NumPy copies whole and so much faster than field by field.
    layout = first.rows.dtype
    rows = np.concatenate([part.rows.view(f"V{layout.itemsize}") for part in (first, second)])
    return Owned(np.concatenate([first.owner, second.owner]), rows.view(layout))


def _sum_by_item(pairs: Ints, both: Owned) -> Owned:
    rows, first = both.rows, heads(pairs)
    rows["sessions"][~first & ~heads(rows["session_order"])] = 0
    starts = np.flatnonzero(first)
    merged = both.where(starts)
    for name in ("views", "sessions", "dwell", "heat"):
        merged.rows[name] = np.add.reduceat(rows[name], starts)
    merged.rows["last_at"] = np.maximum.reduceat(rows["last_at"], starts)
    merged.rows["session_order"] = np.minimum.reduceat(rows["session_order"], starts)
    return merged


def _renumbered(profile: Owned) -> Owned:
    owner, rows = profile.where(np.lexsort((-profile.rows["last_at"], profile.owner)))
    first = heads(owner)
    rows["view_order"] = running_count(owner, first | heads(rows["last_at"]))
    latest_visit = np.minimum.reduceat(rows["session_order"], np.flatnonzero(first))
    rows["session_order"] += 1 - latest_visit[first.cumsum() - 1]
    return Owned(owner, rows)
