"""The lists for a batch of requests, with ids and words in place of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from okaeri.models.core.batch import Batch
from okaeri.models.core.filling import NO_ITEM, ScoredItems
from okaeri.models.core.ragged import Floats, Ints, place
from okaeri.models.core.reasons import reason_of

_SCORE_DECIMALS = 8


@dataclass(frozen=True)
class Recommendations:
    """`request_ids` and `user_ids` have an entry for each request, and the rest for each item."""

    request_ids: pa.Array
    user_ids: pa.Array
    request_index: Ints
    item_ids: pa.Array
    score: Floats
    reason: Ints
    because: pa.Array
    """The id of the item behind the reason, or null."""
    sentences: pa.Array
    """The reason in words."""

    @classmethod
    def of(
        cls, batch: Batch, lists: ScoredItems, request_ids: pa.Array, user_ids: pa.Array
    ) -> Recommendations:
        return cls(
            request_ids,
            user_ids,
            lists.request_index,
            batch.item_ids(lists.item),
            _never_rising(lists.request_index, lists.score),
            lists.reason,
            *_explanations(batch, lists),
        )

    @classmethod
    def joined(cls, several: Sequence[Recommendations]) -> Recommendations:
        if len(several) == 1:
            return several[0]
        offsets = np.cumsum([0, *(len(one.user_ids) for one in several[:-1])])
        return cls(
            pa.concat_arrays([one.request_ids for one in several]),
            pa.concat_arrays([one.user_ids for one in several]),
            np.concatenate([o.request_index + at for o, at in zip(several, offsets, strict=True)]),
            pa.concat_arrays([one.item_ids for one in several]),
            np.concatenate([one.score for one in several]),
            np.concatenate([one.reason for one in several]),
            pa.concat_arrays([one.because for one in several]),
            pa.concat_arrays([one.sentences for one in several]),
        )

    def reordered(self, positions: Ints) -> Recommendations:
        """The same lists, with request number `i` moved to `positions[i]`."""
        requests, rows = positions.argsort(), positions[self.request_index].argsort(kind="stable")
        return Recommendations(
            self.request_ids.take(requests),
            self.user_ids.take(requests),
            positions[self.request_index][rows],
            self.item_ids.take(rows),
            self.score[rows],
            self.reason[rows],
            self.because.take(rows),
            self.sentences.take(rows),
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
                "reason": self.sentences,
                "because": self.because,
            }
        )

    def lists(self) -> list[list[dict[str, Any]]]:
        lists: list[list[dict[str, Any]]] = [[] for _ in range(len(self.user_ids))]
        columns = (self.request_index, self.item_ids, self.score, self.sentences, self.because)
        for at, item_id, score, reason, because in zip(*(c.tolist() for c in columns), strict=True):
            lists[at].append(
                {"item_id": item_id, "score": score, "reason": reason, "because": because}
            )
        return lists


def _never_rising(request_index: Ints, score: Floats) -> Floats:
    """Lower each score to the one before it if need be, since steps have scales of their own."""
    shape = request_index.max(initial=0) + 1, np.bincount(request_index).max(initial=0)
    grid, column = np.full(shape, np.inf), place(request_index)
    grid[request_index, column] = score.astype(np.float32)
    return np.minimum.accumulate(grid, axis=1)[request_index, column].round(_SCORE_DECIMALS)


def _explanations(batch: Batch, lists: ScoredItems) -> tuple[pa.Array, pa.Array]:
    """Each row's `because` id and its sentence. A sentence is made once, however often it comes."""
    keys = (lists.because.astype(np.int64) - NO_ITEM) << 16 | lists.reason
    distinct, at = np.unique(keys, return_inverse=True)
    item = (distinct >> 16) + NO_ITEM
    named = item[item != NO_ITEM]
    ids, size = batch.item_ids(named).to_pylist(), batch.catalogue.size
    titles = batch.catalogue.items["title"].take(pa.array(named, mask=named >= size)).to_pylist()
    # The rows that name no item sort first.
    unnamed: list[str | None] = [None] * (len(item) - len(named))
    names = unnamed + [title or item_id for title, item_id in zip(titles, ids, strict=True)]
    codes = (distinct & 0xFFFF).tolist()
    sentences = [reason_of(code).text(name) for code, name in zip(codes, names, strict=True)]
    return (
        pa.array(unnamed + ids, pa.large_string()).take(at),
        pa.array(sentences, pa.string()).take(at),
    )
