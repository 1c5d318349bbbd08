"""The one way to an answer: evaluation, batch export, Python and HTTP all come through here."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa

from okaeri.errors import InputError
from okaeri.models.answers import Answers
from okaeri.models.batch import Batch
from okaeri.models.catalogue import Catalogue, Shelf
from okaeri.models.choice import Choice
from okaeri.models.eligibility import Eligibility
from okaeri.models.filling import fill
from okaeri.models.model import Model, Parts
from okaeri.models.ragged import Floats, Ints, place
from okaeri.models.registry import MODELS
from okaeri.models.request import Request
from okaeri.models.state import State
from okaeri.models.version import Manifest, open_version

_MOST_SLOTS_AT_ONCE = 500_000
_SCORE_DECIMALS = 8


class Recommender:
    def __init__(
        self,
        parts: Parts,
        choices: Sequence[Choice],
        default: Choice,
        catalogue: Catalogue | None = None,
        manifest: Manifest | None = None,
    ) -> None:
        self.manifest = manifest
        """While it lives, its version counts as in use and is not pruned."""
        self.parts, self.choices, self.default = parts, tuple(choices), default
        self.state = State(parts["state"])
        self.shelf = Shelf(self.state, catalogue or Catalogue())
        self.as_of = self.state.facts.as_of
        self._models: dict[Choice, Model] = {}

    @classmethod
    def load(cls, folder: Path, catalogue: Catalogue | None = None) -> Recommender:
        manifest = open_version(folder)
        parts = {part.name: part for part in folder.iterdir() if part.is_dir()}
        return cls(parts, manifest.choices, manifest.default, catalogue, manifest)

    def with_catalogue(self, catalogue: Catalogue) -> Recommender:
        return Recommender(self.parts, self.choices, self.default, catalogue, self.manifest)

    def choose(self, model: str | None = None, variant: str | None = None) -> Choice:
        """Fill in the defaults, and refuse what this version does not hold."""
        for choice in self.choices:
            if choice.model == (model or self.default.model) and variant in (None, choice.variant):
                return choice
        asked = ":".join(filter(None, [model or self.default.model, variant]))
        raise InputError(
            f"This version has no {asked}. It has {', '.join(map(str, self.choices))}."
        )

    def model(self, choice: Choice) -> Model:
        if choice not in self._models:
            kind = MODELS[choice.model]
            self._models[choice] = kind(self.parts, self.state, self.shelf, choice.variant)
        return self._models[choice]

    def check(self, request: Request) -> None:
        """Refuse a filter on an attribute that the items lack."""
        for condition in request.where.items():
            self.shelf.matching(*condition)

    def user_ids(self) -> pa.Array:
        return self.state.user_ids

    def titles(self, item_ids: Sequence[str]) -> list[str | None]:
        numbers = pa.array([self.shelf.numbers.get(item_id) for item_id in item_ids], pa.int64())
        return self.shelf.items["title"].take(numbers).to_pylist()

    def recommend(
        self, requests: Sequence[Request], model: str | None = None, variant: str | None = None
    ) -> Answers:
        """A request without a `request_id` is answered under its user's id."""
        chosen = self.model(self.choose(model, variant))
        size = _batch_size(chosen, max((request.k for request in requests), default=1))
        answers = []
        for start in range(0, max(len(requests), 1), size):
            some = requests[start : start + size]
            request_ids = pa.array([r.request_id or r.user_id for r in some], pa.large_string())
            user_ids = pa.array([r.user_id for r in some], pa.large_string())
            batch = Batch.of_requests(self.state, self.shelf, some)
            answers.append(_answer(chosen, batch, request_ids, user_ids))
        return Answers.joined(answers)

    def recommend_all(
        self, k: int, model: str | None = None, variant: str | None = None
    ) -> Iterator[Answers]:
        """Every user that the version knows, at its as-of date, a batch at a time."""
        from joblib import cpu_count

        chosen = self.model(self.choose(model, variant))
        size = _batch_size(chosen, k)
        starts, threads = range(0, len(self.state.user_ids), size), cpu_count()

        def answer_from(start: int) -> Answers:
            user_ids = self.state.user_ids[start : start + size]
            batch = Batch.of_users(self.state, self.shelf, start + np.arange(len(user_ids)), k)
            return _answer(chosen, batch, user_ids, user_ids)

        # NumPy lets go of the interpreter while it sorts. A few at a time, to bound the memory.
        with ThreadPoolExecutor(threads) as pool:
            for first in range(0, len(starts), 4 * threads):
                yield from pool.map(answer_from, starts[first : first + 4 * threads])


def _batch_size(model: Model, k: int) -> int:
    return min(model.batch_size, _MOST_SLOTS_AT_ONCE // k)


def _answer(model: Model, batch: Batch, request_ids: pa.Array, user_ids: pa.Array) -> Answers:
    lists = fill(batch, Eligibility(batch), batch.k, model.steps() if len(batch) else ())
    score = _never_rising(lists.owner, lists.score)
    return Answers(
        request_ids, user_ids, lists.owner, batch.item_ids(lists.item), score, lists.reason
    )


def _never_rising(owner: Ints, score: Floats) -> Floats:
    """Steps score on scales of their own. Sorting a list by its scores must not reorder it."""
    grid = np.full((owner.max(initial=0) + 1, np.bincount(owner).max(initial=0)), np.inf)
    column = place(owner)
    grid[owner, column] = score.astype(np.float32)
    return np.minimum.accumulate(grid, axis=1)[owner, column].round(_SCORE_DECIMALS)
