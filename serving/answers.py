"""The service's answers to some requests, as lists, as a table, or as records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from okaeri.models.core.ragged import Ints
from okaeri.models.core.recommendations import Recommendations
from okaeri.models.core.request import Request
from okaeri.serving.ab_test import ABTest, Arm
from okaeri.serving.participants import Exposure
from okaeri.serving.recorded_lists import ServedList, new_recommendation_id


@dataclass(frozen=True)
class Served:
    """The answers to some requests. Each list here, but `groups`, has an entry for each request."""

    version: str
    test: ABTest | None
    requests: Sequence[Request]
    """As they were asked."""
    asked_at: list[datetime]
    exposures: list[Exposure | None]
    groups: list[tuple[list[int], Recommendations]]
    """The positions of requests that were answered together, and their lists."""

    @cached_property
    def arms(self) -> list[Arm | None]:
        return [exposure.arm if exposure else None for exposure in self.exposures]

    @cached_property
    def recommendation_ids(self) -> list[str]:
        return [new_recommendation_id() for _ in self.requests]

    @cached_property
    def lists(self) -> list[list[dict[str, Any]]]:
        lists: list[list[dict[str, Any]]] = [[] for _ in self.requests]
        for positions, answers in self.groups:
            for position, items in zip(positions, answers.lists(), strict=True):
                lists[position] = items
        return lists

    def records(self) -> Iterator[ServedList]:
        for at, request in enumerate(self.requests):
            yield ServedList(
                self.recommendation_ids[at],
                self.asked_at[at],
                request.user_id,
                request.anonymous_id,
                request.placement,
                self.arms[at],
                self.version,
                [item["item_id"] for item in self.lists[at]],
            )

    def table(self, recorded: bool = False) -> pa.Table:
        """A row for each item listed. Only a list that is recorded has a `recommendation_id`."""
        request_ids = _texts([one.request_id or one.visitor_id for one in self.requests])
        user_ids = _texts([one.visitor_id for one in self.requests])
        tables, asked = [], []
        for positions, answers in self.groups:
            at = np.array(positions, np.int64)
            named = replace(answers, request_ids=request_ids.take(at), user_ids=user_ids.take(at))
            tables.append(named.table())
            asked.append(at[answers.request_index])
        request_index = np.concatenate(asked)
        order = request_index.argsort(kind="stable")
        return with_list_columns(
            pa.concat_tables(tables).take(order),
            request_index[order],
            [one.placement for one in self.requests],
            self.recommendation_ids if recorded else None,
        )


def with_list_columns(
    rows: pa.Table, request_index: Ints, placements: list[str], ids: list[str] | None
) -> pa.Table:
    """The rows, with the placement and the id of the list that each belongs to."""
    of_rows = _texts(ids).take(request_index) if ids else pa.nulls(len(rows), pa.large_string())
    rows = rows.append_column("placement", _texts(placements).take(request_index))
    return rows.append_column("recommendation_id", of_rows)


def _texts(texts: Sequence[str | None]) -> pa.Array:
    return pa.array(texts, pa.large_string())
