"""Turns the days after a cut into requests, and what their users then did into the targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from sys import maxsize
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from okaeri.errors import InputError
from okaeri.events import CONVERSION, KINDS
from okaeri.models.core.live import ROWS_KEPT, SEARCH, LiveCounts
from okaeri.models.core.ragged import Flags, Floats, Ints, find, pair
from okaeri.models.core.request import MAX_ID_LENGTH, MAX_LIST, MAX_TEXT_LENGTH, Request
from okaeri.models.core.state import HISTORY_LENGTH, MOST_SEARCHES
from okaeri.models.objectives.base import Objective
from okaeri.models.registry import OBJECTIVES, PLACEMENTS
from okaeri.models.retrieval.base import Scope
from okaeri.sql import Database
from okaeri.tasks.evaluation.results import Cut
from okaeri.tasks.features.past import CRAWLER_EVENTS, open_cut
from okaeri.tasks.features.plan import REQUESTS_A_USER
from okaeri.tasks.ingest.logs import Logs
from okaeri.workspace import Workspace

MOST_USERS = 10_000
LIST_LENGTH = 20
_BATCH = 500


@dataclass(frozen=True, repr=False)
class Replay:
    """One objective's requests and targets."""

    objective: type[Objective]
    live: LiveCounts | None
    """All users' events of the held-out days, if the objective streams them."""
    requests: list[Request]
    user: Ints
    """For each request: a number for its user."""
    history: Ints
    """For each request: its user's earlier views, up to 10."""
    request_index: Ints
    """For each target: its request. The fields below describe targets too."""
    item_ids: pa.Array
    seen: Flags
    bought: Flags
    weight: Floats

    def batches(self) -> list[list[Request]]:
        starts = range(0, len(self.requests), _BATCH)
        return [self.requests[start : start + _BATCH] for start in starts]

    def targets_among(self, request_index: Ints, item_ids: pa.Array) -> tuple[Ints, Flags]:
        """For each target: where it is among these rows, and whether it is there at all."""
        names = self.item_ids.unique()
        wanted = pair(self.request_index, pc.index_in(self.item_ids, names).to_numpy())
        given = pair(request_index, pc.index_in(item_ids, names).fill_null(len(names)).to_numpy())
        order = given.argsort()
        at, found = find(given[order], wanted)
        return (order[at] if len(order) else at), found


def replay_days(
    workspace: Workspace, logs: Logs, cut: Cut, until: date, objectives: Sequence[str]
) -> dict[str, Replay]:
    """The held-out days as each objective's requests. The first objective must have some."""
    replays = replay_objectives(workspace, logs, cut, until, [OBJECTIVES[n] for n in objectives])
    if not (goal := replays[objectives[0]]).requests:
        raise InputError(
            f"{workspace.settings.source_names('events')}: {goal.objective.no_targets} from "
            f"{cut.day} to {until}, so there is nothing to score the models on."
        )
    return replays


def replay_objectives(
    workspace: Workspace,
    logs: Logs,
    cut: Cut,
    until: date,
    objectives: Sequence[type[Objective]],
    limited: bool = True,
) -> dict[str, Replay]:
    """Each objective's replay. If `limited`, users are sampled, and none has many requests."""
    with open_cut(workspace, logs, cut, until) as db:
        db.parameters.update(
            cut.model_dump(),
            crawler_events=CRAWLER_EVENTS,
            most_users=MOST_USERS if limited else maxsize,
            requests_a_user=REQUESTS_A_USER if limited else maxsize,
            longest_list=MAX_LIST,
            most_searches=MOST_SEARCHES,
        )
        weights = [float(kind.label_weight) for kind in KINDS.values()]
        db.create("replay/replayed_events", kinds=list(KINDS), label_weights=weights)
        live = LiveCounts()
        # Live counts are of use only to a ranker, and a run without one has a single objective.
        if len(objectives) > 1:
            live.add(
                db.run("replay/live_rows", search_kind=SEARCH, most_rows=ROWS_KEPT).to_arrow_table()
            )
        return {objective.name: _replay(db, objective, live) for objective in objectives}


def _replay(db: Database, objective: type[Objective], live: LiveCounts) -> Replay:
    db.connection.execute("drop table if exists objective_targets")
    objective.targets(db).create("objective_targets")
    db.create("replay/targets", most_requests=objective.most_requests)
    targets = db.connection.table("targets").to_arrow_table()
    with_history = PLACEMENTS[objective.placement].scope != Scope.ITEMS
    rows = db.records("replay/requests", with_history=with_history)
    request_ids = pa.array([row["request_id"] for row in rows], pa.string())
    events = targets["event"].to_pylist()
    return Replay(
        objective,
        live if objective.streams else None,
        requests=[_request(objective, row) for row in rows],
        user=np.unique([row["user_id"] for row in rows], return_inverse=True)[1],
        history=np.minimum([row["views_before"] for row in rows], HISTORY_LENGTH),
        request_index=pc.index_in(targets["request_id"], request_ids).to_numpy(),
        item_ids=targets["item_id"].combine_chunks().cast(pa.large_string()),
        seen=targets["seen"].to_numpy(),
        bought=np.array([event == CONVERSION.name for event in events], bool),
        weight=np.array([KINDS[event].label_weight for event in events], np.float32),
    )


def _request(objective: type[Objective], row: dict[str, Any]) -> Request:
    request = Request(
        user_id=row["user_id"],
        anonymous_id=row["anonymous_id"],
        placement=objective.placement,
        k=LIST_LENGTH,
        timestamp=row["timestamp"],
        events=[_within_limits(event) for event in reversed(row["events"])],
        searches=[_within_limits(search) for search in reversed(row["searches"])],
        **objective.request_fields(row["context"]),
    )
    # A user's id with more after it may be longer than a request's id is allowed to be.
    request.request_id = row["request_id"]
    return request


def _within_limits(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields with long texts cut, since a log may hold longer ones than a request may."""
    longest = {"session_id": MAX_ID_LENGTH}
    return {
        n: v[: longest.get(n, MAX_TEXT_LENGTH)] if isinstance(v, str) else v
        for n, v in fields.items()
    }
