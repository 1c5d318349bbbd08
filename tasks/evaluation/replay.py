"""Turns the days after a cut into requests, and what their users then did into the answers."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from okaeri.errors import InputError
from okaeri.models.core.ragged import Flags, Ints, find, pair
from okaeri.models.core.request import MAX_LIST, MAX_TEXT_LENGTH, Request
from okaeri.models.core.state import HISTORY_LENGTH
from okaeri.tasks.evaluation.results import Cut
from okaeri.tasks.features.past import CRAWLER_EVENTS, open_past
from okaeri.tasks.ingest.logs import Logs
from okaeri.workspace import Workspace

MOST_REQUESTS = 10_000
LIST_LENGTH = 20
_BATCH = 500


@dataclass(frozen=True, repr=False)
class Replay:
    requests: list[Request]
    user: Ints
    """For each request: a number for its user."""
    history: Ints
    """For each request: its user's earlier views, up to 10."""
    request_index: Ints
    """For each target: its request. The rest describe targets too."""
    item_ids: pa.Array
    seen: Flags
    bought: Flags

    def batches(self) -> list[list[Request]]:
        starts = range(0, len(self.requests), _BATCH)
        return [self.requests[start : start + _BATCH] for start in starts]

    def targets_among(self, request_index: Ints, item_ids: pa.Array) -> tuple[Ints, Flags]:
        """For each target: where it is among these rows, if it is."""
        names = self.item_ids.unique()
        wanted = pair(self.request_index, pc.index_in(self.item_ids, names).to_numpy())
        given = pair(request_index, pc.index_in(item_ids, names).fill_null(len(names)).to_numpy())
        order = given.argsort()
        at, found = find(given[order], wanted)
        return (order[at] if len(order) else at), found


def replay_days(workspace: Workspace, logs: Logs, cut: Cut, until: date) -> Replay:
    """The held-out days as requests, each knowing only what came before it."""
    goal = workspace.settings.goal
    parameters = cut.model_dump() | {
        "crawler_events": CRAWLER_EVENTS,
        "most_requests": MOST_REQUESTS,
        "longest_list": MAX_LIST,
        "returning_only": goal == "window",
    }
    with open_past(workspace, logs, until) as db:
        db.create("replay/replayed_events", **parameters)
        db.create(f"replay/{goal}_targets", **parameters)
        db.connection.table(f"{goal}_targets").create_view("targets")
        rows = db.records("replay/requests", **parameters)
        targets = db.connection.table("targets").order("request_id, item_id").to_arrow_table()
    if not rows:
        who = "no user came back" if goal == "window" else "nothing was viewed"
        raise InputError(
            f"{workspace.settings.events.path}: {who} from {cut.day} to {until}, "
            "so there is nothing to score the models on."
        )
    request_ids = pa.array([row["request_id"] for row in rows])
    return Replay(
        requests=[
            Request(
                user_id=row["user_id"],
                k=LIST_LENGTH,
                timestamp=row["timestamp"],
                exclude=[row["on_screen"]] if row["on_screen"] else [],
                events=row["events"],
                searches=list(map(_within_limits, row["searches"])),
            ).model_copy(update={"request_id": row["request_id"]})
            for row in rows
        ],
        user=np.unique([row["user_id"] for row in rows], return_inverse=True)[1],
        history=np.minimum([row["views_before"] for row in rows], HISTORY_LENGTH),
        request_index=pc.index_in(targets["request_id"], request_ids).to_numpy(),
        item_ids=targets["item_id"].combine_chunks().cast(pa.large_string()),
        seen=targets["seen"].to_numpy(),
        bought=targets["bought"].to_numpy(),
    )


def _within_limits(search: dict[str, Any]) -> dict[str, Any]:
    """A log may hold a longer area than a request may."""
    return {name: v[:MAX_TEXT_LENGTH] if isinstance(v, str) else v for name, v in search.items()}
