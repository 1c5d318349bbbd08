"""The lists for a batch of requests."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from okaeri.models.core.ragged import Floats, Ints, place
from okaeri.models.core.reasons import SENTENCES, Reason

_SENTENCES = [SENTENCES[reason] for reason in Reason]


@dataclass(frozen=True)
class Recommendations:
    """The two arrays of ids have an entry for each request; the rest, for each item listed."""

    request_ids: pa.Array
    user_ids: pa.Array
    request_index: Ints
    item_ids: pa.Array
    score: Floats
    reason: Ints

    @classmethod
    def joined(cls, parts: Sequence[Recommendations]) -> Recommendations:
        if len(parts) == 1:
            return parts[0]
        offsets = np.cumsum([0, *(len(part.user_ids) for part in parts)])
        return cls(
            pa.concat_arrays([part.request_ids for part in parts]),
            pa.concat_arrays([part.user_ids for part in parts]),
            np.concatenate(
                [part.request_index + at for part, at in zip(parts, offsets, strict=False)]
            ),
            pa.concat_arrays([part.item_ids for part in parts]),
            np.concatenate([part.score for part in parts]),
            np.concatenate([part.reason for part in parts]),
        )

    @property
    def rank(self) -> Ints:
        return place(self.request_index) + 1

    def table(self) -> pa.Table:
        return pa.table(
            {
                "request_id": self.request_ids.take(self.request_index),
                "user_id": self.user_ids.take(self.request_index),
                "rank": self.rank.astype(np.int32),
                "item_id": self.item_ids,
                "score": self.score,
                "reason": pa.array(_SENTENCES).take(self.reason),
            }
        )

    def lists(self) -> list[list[dict[str, Any]]]:
        lists: list[list[dict[str, Any]]] = [[] for _ in range(len(self.user_ids))]
        columns = (self.request_index, self.item_ids, self.score, self.reason)
        for request_index, item_id, score, reason in zip(
            *(c.tolist() for c in columns), strict=True
        ):
            lists[request_index].append(
                {"item_id": item_id, "score": score, "reason": _SENTENCES[reason]}
            )
        return lists
