"""What a retriever is, and the candidates that it is asked to describe."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from enum import Flag, auto
from functools import cached_property
from typing import ClassVar

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems, Slots
from okaeri.models.core.model import Component
from okaeri.models.core.ragged import Flags, Floats, Ints, RaggedRows, Rows, find, unpair
from okaeri.models.storage.tables import MINUTE

Columns = dict[str, Floats]
"""Features by name, with a value for each candidate. A feature that is left out is 0."""
RISING, FALLING = 1, -1


class Scope(Flag):
    """What a list is drawn from. A retriever names the scopes that it is worth its time in."""

    VISITOR = auto()
    """Anything that suits the visitor."""
    UNSEEN = auto()
    """Only items that are new to the visitor."""
    PURCHASES = auto()
    """Only items that the visitor has bought."""
    ITEMS = auto()
    """Items that go with given ones. The batch holds guests who have just viewed those."""
    ALL = VISITOR | UNSEEN | PURCHASES | ITEMS


@dataclass
class Candidates:
    """The items that are ranked for a batch, as sorted (request_index, item) pairs."""

    batch: Batch
    pairs: Ints
    used: Container[str] | None = None
    """The features that the ranker uses, once that is known. The others may be left out."""

    def __post_init__(self) -> None:
        self.request_index, self.item = unpair(self.pairs)

    def __len__(self) -> int:
        return len(self.pairs)

    def matching(self, ragged: RaggedRows) -> tuple[Ints, Ints, Rows]:
        """Of rows sorted by item, those about a candidate: its position, request index and row."""
        if not len(ragged.rows):
            return ragged.request_index, *ragged
        positions, rows = self._among(ragged.pairs)
        return positions, *ragged.where(rows)

    def _among(self, sorted_pairs: Ints) -> tuple[Ints, Ints]:
        """The positions of the candidates that are among these pairs, and where they are there."""
        at, found = find(sorted_pairs, self.pairs)
        return np.flatnonzero(found), at[found]

    def columns(self, positions: Ints, values: Mapping[str, Floats | Ints | float]) -> Columns:
        """Features that have these values at these positions, and 0 elsewhere."""
        grid = np.zeros((len(values), len(self)), np.float32)
        for column, some in zip(grid, values.values(), strict=True):
            column[positions] = some
        return dict(zip(values, grid, strict=True))

    def of_requests(self, values: Floats | Ints | Flags) -> Floats:
        """A feature from one value for each request."""
        return values.astype(np.float32)[self.request_index]

    @cached_property
    def profile_rows(self) -> tuple[Ints, Ints]:
        """The positions of the viewed candidates, and those of their rows in the profile."""
        positions, at = self._among(self.batch.seen)
        return positions, self.batch.profile_order[at]

    @cached_property
    def profile(self) -> tuple[Ints, Ints, Rows]:
        """What `matching` would give for the profile."""
        positions, rows = self.profile_rows
        return positions, *self.batch.profile.where(rows)

    @cached_property
    def seen(self) -> Floats:
        """1 for an item that the user has viewed."""
        return self.columns(self.profile[0], {"seen": 1})["seen"]

    @cached_property
    def breadth(self) -> Floats:
        """The logarithm of how many items the user has viewed."""
        counts = np.bincount(self.batch.profile.request_index, minlength=len(self.batch))
        return self.of_requests(np.log1p(counts))

    @cached_property
    def in_visit(self) -> Floats:
        """1 just after the user's last view, falling to 0 within hours."""
        idle = self.batch.timestamp - self.batch.last_view["timestamp"]
        return self.of_requests(np.exp(-np.minimum(idle / (30 * MINUTE), 30)))


class Retriever(Component):
    """Proposes candidates to the ranker, and describes every candidate with features."""

    proposals: ClassVar[int] = 20
    """How many of its best items are ranked. Its scores for other candidates count too."""
    scopes: ClassVar[Scope] = Scope.ALL
    directions: ClassVar[Mapping[str, int]] = {}
    """The features that may only raise a score (RISING) or only lower it (FALLING)."""
    reason_priority: ClassVar[int] = 5
    """Of the retrievers that propose an item, the one with the highest gives its reason."""
    is_live: ClassVar[bool] = False
    """Whether it reads `batch.live`. It is then used only while events are being sent."""
    uses_score: ClassVar[bool] = True
    """Whether `features` reads its `score`. If not, it is given zeros, which saves time."""

    def is_available(self) -> bool:
        """Whether the version holds what it needs."""
        return not self.learns() or self.name in self.artifacts

    def retrieve(self, batch: Batch, eligible: Eligibility) -> ScoredItems:
        """Items for each request, with scores that are not negative, and with reasons.

        They may come in any order. Those that are not eligible are dropped afterwards.
        """
        raise NotImplementedError

    def features(self, candidates: Candidates, score: Floats) -> Columns:
        """What the ranker may use. `score` is this retriever's for each candidate, or 0."""
        return {self.name: log_scale(score)}

    def further_items(self, slots: Slots) -> Iterator[ScoredItems]:
        """A step that fills lists which are longer than all the candidates."""
        yield from ()

    def explain(self, batch: Batch, listed: ScoredItems) -> ScoredItems:
        """Its proposals that made a list. Fill in here what is too costly for all candidates."""
        return listed


def log_scale(score: Floats) -> Floats:
    """A score between 0 and 1 as a feature: 0 stays 0, and small scores are told apart."""
    return np.log1p(score * 100)
