"""The items that the user has viewed, scored by the revisit table."""

from typing import ClassVar

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems
from okaeri.models.core.ragged import Floats, Ints, Rows, among
from okaeri.models.core.reasons import SEEN
from okaeri.models.retrieval.base import FALLING, RISING, Candidates, Columns, Retriever, Scope
from okaeri.models.storage.tables import DAY

_INTEREST = ("revisit", "views", "sessions", "dwell", "decayed_views", "view_order")


class SeenRetriever(Retriever):
    name = "seen"
    needs = ("revisit",)
    proposals = 60
    scopes = Scope.VISITOR | Scope.PURCHASES
    directions: ClassVar = dict.fromkeys(_INTEREST, RISING) | {"days": FALLING}
    reason_priority = 10
    uses_score = False

    def retrieve(self, batch: Batch, eligible: Eligibility) -> ScoredItems:
        request_index, rows = batch.profile
        chance = self.needed["revisit"].interest(batch)
        order = batch.profile_order
        return ScoredItems.of(request_index[order], rows["item"][order], chance[order], SEEN)

    def features(self, candidates: Candidates, score: Floats) -> Columns:
        batch, (at, request_index, rows) = candidates.batch, candidates.profile
        now, half_life = batch.timestamp[request_index], self.state.facts.decay_half_life_days * DAY
        since_cut = 0.5 ** np.minimum((now - self.state.cut) / half_life, 30)
        days = (now - rows["last_at"]) / DAY
        chance = self.needed["revisit"].interest(batch)[candidates.profile_rows[1]]
        of_profile = {
            "revisit": np.log1p(chance.astype(np.float32) * 1000),
            "views": np.log(rows["views"]),
            "sessions": np.log(rows["sessions"]),
            "dwell": np.log1p(rows["dwell"] / 10_000),
            "decayed_views": np.log1p(rows["decayed_views"] * since_cut * 10),
            "view_order": 1 / rows["view_order"],
            "days": np.log1p(days),
        }
        return candidates.columns(
            at, of_profile | self._habits(batch, request_index, rows, days)
        ) | {
            "seen": candidates.seen,
            "breadth": candidates.breadth,
            "seen_breadth": candidates.seen * candidates.breadth,
            "in_visit": candidates.in_visit,
            "bought": among(batch.bought, candidates.pairs).astype(np.float32),
        }

    def _habits(self, batch: Batch, request_index: Ints, rows: Rows, days: Floats) -> Columns:
        """In how many visits the item comes, and how due it is. The table cannot see a cycle."""
        visits, (of_request, every) = np.zeros(len(batch), np.int32), batch.profile
        # A profile does not count the user's visits, but shows how many there were at least.
        np.maximum.at(visits, of_request, every["session_order"] + every["sessions"] - 1)
        visits = visits[request_index]
        items = self.state.popularity.take(rows["item"], mode="clip")
        item_gap, repeats, visitors = items["gap_days"], items["repeats"], items["visitors"]
        sessions, span = rows["sessions"], (rows["last_at"] - rows["first_at"]) / DAY
        # The item's usual gap counts as one more gap of this user's.
        gap = (span + item_gap) / sessions
        overdue = np.log((days + 1) / (gap + 1))
        recent = {
            f"in_last_{n}": np.bitwise_count(rows["recent_visits"] & (1 << n) - 1)
            / (np.minimum(visits, n) + 1)
            for n in (3, 10, 32)
        }
        return recent | {
            "log_in_last_10": np.log(recent["in_last_10"] + 0.05),
            "log_in_last_32": np.log(recent["in_last_32"] + 0.02),
            "visit_share": np.log(sessions / (visits + 2)),
            "visits_a_day": np.log(sessions / (span + item_gap + days + 14)),
            "once": sessions == 1,
            # A habit fades at another rate than a single visit does.
            "habit_days": np.log(sessions) * np.log1p(days),
            # What other users do with the item matters most while little is known of this one.
            "unproven_repeat_rate": np.log((repeats + 0.5) / (visitors + 10)) / np.sqrt(sessions),
            "session_order": np.log(rows["session_order"]),
            "gap": np.log1p(gap),
            "overdue": overdue.clip(min=0),
            "overdue_habit": overdue.clip(min=0) * np.log(sessions),
            "too_soon": -overdue.clip(max=0),
            "too_soon_for_gap": -overdue.clip(max=0) * np.log1p(gap),
        }
