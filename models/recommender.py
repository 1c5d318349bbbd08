"""The one way to an answer: evaluation, batch export, Python and HTTP all come through here."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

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
        self._catalogue = catalogue or Catalogue()
        self.shelf = Shelf(self.state, self._catalogue)
        self.as_of = self.state.facts.as_of
        self._models: dict[Choice, Model] = {}

    @classmethod
    def load(
        cls, folder: Path, catalogue: Catalogue | None = None, manifest: Manifest | None = None
    ) -> Recommender:
        """The files are checked against their manifest, unless it is given as just written."""
        manifest = manifest or open_version(folder)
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
            model = MODELS[choice.model](self.parts, self.state, self.shelf, choice.variant)
            for name in model.needs:
                variant = choice.variant if choice.variant in MODELS[name].variants else None
                model.needed[name] = self.model(self.choose(name, variant))
            self._models[choice] = model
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
        return self.compare(requests, [self.choose(model, variant)])[0]

    def compare(self, requests: Sequence[Request], choices: Sequence[Choice]) -> list[Answers]:
        """Each model's answers to the same requests, which are folded in only once."""
        models, k = list(map(self.model, choices)), max((r.k for r in requests), default=1)
        size = min(_batch_size(model, k) for model in models)
        answers = []
        for start in range(0, max(len(requests), 1), size):
            some = requests[start : start + size]
            request_ids = pa.array([r.request_id or r.user_id for r in some], pa.large_string())
            user_ids = pa.array([r.user_id for r in some], pa.large_string())
            batch = Batch.of_requests(self.state, self.shelf, some)
            answers.append([_answer(model, batch, request_ids, user_ids) for model in models])
        return [Answers.joined(of_model) for of_model in zip(*answers, strict=True)]

    def user_batches(self, k: int, choice: Choice) -> list[range]:
        """The numbers of all users that the version knows, as many at once as suits the model."""
        users, size = range(len(self.state.user_ids)), _batch_size(self.model(choice), k)
        return [users[start : start + size] for start in users[::size]]

    def recommend_users(self, users: range, k: int, choice: Choice) -> Answers:
        """Their lists at the as-of date: the same as for a request each, but much faster."""
        user_ids = self.state.user_ids[users.start : users.stop]
        batch = Batch.of_users(self.state, self.shelf, np.arange(users.start, users.stop), k)
        return _answer(self.model(choice), batch, user_ids, user_ids)

    def __reduce__(self) -> tuple[Any, ...]:
        """It travels to a cluster's worker as paths, and is opened there once."""
        parts, content = tuple(self.parts.items()), repr(self.manifest)
        return reopen, (content, parts, self.choices, self.default, self._catalogue)


@lru_cache(maxsize=1)
def reopen(content: str, parts: tuple[tuple[str, Path], ...], *others: Any) -> Recommender:
    """`content` only keys the cache: a workspace made afresh has other files at the same paths."""
    return Recommender(dict(parts), *others)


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
