"""The one way to an answer: evaluation, batch export, Python and HTTP all come through here."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from okaeri.errors import InputError
from okaeri.models.core.batch import Batch
from okaeri.models.core.catalogue import CatalogueSource, ItemCatalogue
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import fill
from okaeri.models.core.model import Model, Parts
from okaeri.models.core.ragged import Floats, Ints, place
from okaeri.models.core.recommendations import Recommendations
from okaeri.models.core.request import Request
from okaeri.models.core.state import State
from okaeri.models.core.variant import ModelVariant
from okaeri.models.registry import MODELS
from okaeri.models.storage.version import Manifest, open_version

_MOST_SLOTS_AT_ONCE = 500_000
_SCORE_DECIMALS = 8


class Recommender:
    def __init__(
        self,
        parts: Parts,
        model_variants: Sequence[ModelVariant],
        default: ModelVariant,
        catalogue: CatalogueSource | None = None,
        manifest: Manifest | None = None,
    ) -> None:
        self.manifest = manifest
        """While it lives, its version counts as in use and is not pruned."""
        self.parts, self.model_variants, self.default = parts, tuple(model_variants), default
        self.state = State(parts["state"])
        self._catalogue = catalogue or CatalogueSource()
        self.catalogue = ItemCatalogue(self.state, self._catalogue)
        self.as_of = self.state.facts.as_of
        self._models: dict[ModelVariant, Model] = {}

    @classmethod
    def load(
        cls,
        folder: Path,
        catalogue: CatalogueSource | None = None,
        manifest: Manifest | None = None,
    ) -> Recommender:
        """The files are checked against their manifest, unless it is given as just written."""
        manifest = manifest or open_version(folder)
        parts = {part.name: part for part in folder.iterdir() if part.is_dir()}
        return cls(parts, manifest.model_variants, manifest.default, catalogue, manifest)

    def with_catalogue(self, catalogue: CatalogueSource) -> Recommender:
        return Recommender(self.parts, self.model_variants, self.default, catalogue, self.manifest)

    def choose(self, model: str | None = None, variant: str | None = None) -> ModelVariant:
        """Fill in the defaults, and refuse what this version does not hold."""
        for model_variant in self.model_variants:
            if model_variant.model == (model or self.default.model) and variant in (
                None,
                model_variant.variant,
            ):
                return model_variant
        asked = ":".join(filter(None, [model or self.default.model, variant]))
        raise InputError(
            f"This version has no {asked}. It has {', '.join(map(str, self.model_variants))}."
        )

    def model(self, model_variant: ModelVariant) -> Model:
        if model_variant not in self._models:
            model = MODELS[model_variant.model](
                self.parts, self.state, self.catalogue, model_variant.variant
            )
            for name in model.needs:
                variant = (
                    model_variant.variant
                    if model_variant.variant in MODELS[name].variants
                    else None
                )
                model.needed[name] = self.model(self.choose(name, variant))
            self._models[model_variant] = model
        return self._models[model_variant]

    def check(self, request: Request) -> None:
        """Refuse a filter on an attribute that the items lack."""
        for condition in request.where.items():
            self.catalogue.matching(*condition)

    def user_ids(self) -> pa.Array:
        return self.state.user_ids

    def titles(self, item_ids: Sequence[str]) -> list[str | None]:
        numbers = pa.array(
            [self.catalogue.numbers.get(item_id) for item_id in item_ids], pa.int64()
        )
        return self.catalogue.items["title"].take(numbers).to_pylist()

    def recommend(
        self, requests: Sequence[Request], model: str | None = None, variant: str | None = None
    ) -> Recommendations:
        """A request without a `request_id` is answered under its user's id."""
        return self.compare(requests, [self.choose(model, variant)])[0]

    def compare(
        self, requests: Sequence[Request], model_variants: Sequence[ModelVariant]
    ) -> list[Recommendations]:
        """Each model's answers to the same requests, which are folded in only once."""
        models, k = list(map(self.model, model_variants)), max((r.k for r in requests), default=1)
        size = min(_batch_size(model, k) for model in models)
        answers = []
        for start in range(0, max(len(requests), 1), size):
            some = requests[start : start + size]
            request_ids = pa.array([r.request_id or r.user_id for r in some], pa.large_string())
            user_ids = pa.array([r.user_id for r in some], pa.large_string())
            batch = Batch.of_requests(self.state, self.catalogue, some)
            answers.append([_answer(model, batch, request_ids, user_ids) for model in models])
        return [Recommendations.joined(of_model) for of_model in zip(*answers, strict=True)]

    def user_batches(self, k: int, model_variant: ModelVariant) -> list[range]:
        """The numbers of all users that the version knows, as many at once as suits the model."""
        users, size = range(len(self.state.user_ids)), _batch_size(self.model(model_variant), k)
        return [users[start : start + size] for start in users[::size]]

    def recommend_users(self, users: range, k: int, model_variant: ModelVariant) -> Recommendations:
        """Their lists at the as-of date: the same as for a request each, but much faster."""
        user_ids = self.state.user_ids[users.start : users.stop]
        batch = Batch.of_users(self.state, self.catalogue, np.arange(users.start, users.stop), k)
        return _answer(self.model(model_variant), batch, user_ids, user_ids)

    def __reduce__(self) -> tuple[Any, ...]:
        """It travels to a cluster's worker as paths, and is opened there once."""
        parts, content = tuple(self.parts.items()), repr(self.manifest)
        return reopen, (content, parts, self.model_variants, self.default, self._catalogue)


@lru_cache(maxsize=1)
def reopen(content: str, parts: tuple[tuple[str, Path], ...], *others: Any) -> Recommender:
    """`content` only keys the cache: a workspace made afresh has other files at the same paths."""
    return Recommender(dict(parts), *others)


def _batch_size(model: Model, k: int) -> int:
    return min(model.batch_size, _MOST_SLOTS_AT_ONCE // k)


def _answer(
    model: Model, batch: Batch, request_ids: pa.Array, user_ids: pa.Array
) -> Recommendations:
    lists = fill(batch, Eligibility(batch), batch.k, model.steps() if len(batch) else ())
    score = _never_rising(lists.request_index, lists.score)
    return Recommendations(
        request_ids, user_ids, lists.request_index, batch.item_ids(lists.item), score, lists.reason
    )


def _never_rising(request_index: Ints, score: Floats) -> Floats:
    """Steps score on scales of their own. Sorting a list by its scores must not reorder it."""
    grid = np.full(
        (request_index.max(initial=0) + 1, np.bincount(request_index).max(initial=0)), np.inf
    )
    column = place(request_index)
    grid[request_index, column] = score.astype(np.float32)
    return np.minimum.accumulate(grid, axis=1)[request_index, column].round(_SCORE_DECIMALS)
