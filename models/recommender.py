"""Answers requests with one version. Evaluation, batch export, Python and HTTP all use it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from okaeri.errors import InputError, VersionError
from okaeri.models.core.batch import Batch
from okaeri.models.core.catalogue import CatalogueSource, ItemCatalogue
from okaeri.models.core.filling import ScoredItems, fill
from okaeri.models.core.live import LiveCounts
from okaeri.models.core.model import Artifacts, Component, Model
from okaeri.models.core.recommendations import Recommendations
from okaeri.models.core.request import Request
from okaeri.models.core.state import State
from okaeri.models.core.variant import ONLY, ModelVariant
from okaeri.models.explaining import corrected_reasons
from okaeri.models.placements import Placement
from okaeri.models.ranking.blend import Blend, RankingTask
from okaeri.models.registry import FOR_YOU, MODELS, OBJECTIVES, PLACEMENTS, RETRIEVERS, objective_of
from okaeri.models.retrieval.base import Retriever
from okaeri.models.retrieval.popular import popular_items
from okaeri.models.storage.version import Manifest, open_artifacts, open_version

Rules = Callable[[Batch, Callable[[Batch], ScoredItems]], ScoredItems]
"""Makes a batch's final lists, given the function that ranks a batch."""
_MOST_SLOTS_AT_ONCE = 500_000


class Recommender:
    def __init__(
        self,
        artifacts: Artifacts,
        model_variants: Sequence[ModelVariant],
        default: ModelVariant,
        catalogue: CatalogueSource | None = None,
        manifest: Manifest | None = None,
    ) -> None:
        self.manifest = manifest
        """While it lives, its version counts as in use and is not pruned."""
        self.artifacts, self.model_variants, self.default = (
            artifacts,
            tuple(model_variants),
            default,
        )
        self.state = State(artifacts["state"])
        self._source = catalogue or CatalogueSource()
        self.catalogue = ItemCatalogue(self.state, self._source)
        self.as_of = self.state.facts.as_of
        self._models: dict[tuple[ModelVariant, str], Model] = {}
        self._retrievers: dict[tuple[str, str], Retriever] = {}

    @classmethod
    def load(
        cls,
        folder: Path,
        catalogue: CatalogueSource | None = None,
        manifest: Manifest | None = None,
    ) -> Recommender:
        """Open a version. Its files are checked, unless its manifest is given as just written."""
        manifest = manifest or open_version(folder)
        return cls(
            open_artifacts(folder), manifest.model_variants, manifest.default, catalogue, manifest
        )

    def with_catalogue(self, catalogue: CatalogueSource) -> Recommender:
        return Recommender(
            self.artifacts, self.model_variants, self.default, catalogue, self.manifest
        )

    def choose(self, model: str | None = None, variant: str | None = None) -> ModelVariant:
        """Fill in the default model and variant, and refuse what this version does not hold."""
        for one in self.model_variants:
            if one.model == (model or self.default.model) and variant in (None, one.variant):
                return one
        asked = ":".join(filter(None, [model or self.default.model, variant]))
        raise InputError(
            f"This version has no {asked}. It has {', '.join(map(str, self.model_variants))}."
        )

    def model(self, chosen: ModelVariant, placement: str = FOR_YOU) -> Model:
        """The model for a kind of list. For any kind but `for-you`, the default is a blend."""
        is_blend = chosen.model == Blend.name or (chosen == self.default and placement != FOR_YOU)
        key = chosen, placement if is_blend else FOR_YOU
        if key not in self._models:
            if is_blend:
                self._models[key] = self._blend(chosen, PLACEMENTS[placement])
            elif chosen.model in MODELS:
                self._models[key] = self._open(MODELS[chosen.model], chosen.variant)
            else:
                raise VersionError(
                    f"{chosen.model} is a plugin's model. Name its module in `plugins`."
                )
        return self._models[key]

    def check(self, request: Request) -> None:
        """Refuse a filter that the items' attributes cannot meet."""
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
        self,
        requests: Sequence[Request],
        model: str | None = None,
        variant: str | None = None,
        rules: Rules | None = None,
        live: LiveCounts | None = None,
    ) -> Recommendations:
        """A list for each request. One without a `request_id` is answered under its user's id."""
        by_kind = defaultdict(list)
        for position, request in enumerate(requests):
            by_kind[request.placement].append(position)
        chosen = [self.choose(model, variant)]
        if len(by_kind) <= 1:
            return self.compare(requests, chosen, rules, live)[0]
        groups = ([requests[at] for at in positions] for positions in by_kind.values())
        lists = Recommendations.joined([self.compare(g, chosen, rules, live)[0] for g in groups])
        return lists.reordered(np.concatenate(list(by_kind.values())))

    def compare(
        self,
        requests: Sequence[Request],
        model_variants: Sequence[ModelVariant],
        rules: Rules | None = None,
        live: LiveCounts | None = None,
    ) -> list[Recommendations]:
        """Each model's lists for the same requests, which are all for one kind of list."""
        kind = _placement(requests[0].placement if requests else FOR_YOU)
        for request in requests:
            kind.check(request)
        k = max((request.k for request in requests), default=1)
        size = min(self._batch_size(chosen, kind.name, k) for chosen in model_variants)
        answers = []
        for start in range(0, max(len(requests), 1), size):
            some = requests[start : start + size]
            request_ids = pa.array([r.request_id or r.visitor_id for r in some], pa.large_string())
            user_ids = pa.array([r.visitor_id for r in some], pa.large_string())
            batch = Batch.of_requests(self.state, self.catalogue, some, live)
            lists = (self._lists(batch, chosen, kind, rules) for chosen in model_variants)
            answers.append([Recommendations.of(batch, one, request_ids, user_ids) for one in lists])
        return [Recommendations.joined(of_model) for of_model in zip(*answers, strict=True)]

    def user_batches(self, k: int, chosen: ModelVariant, placement: str = FOR_YOU) -> list[range]:
        """The numbers of all users that the version knows, as many at once as suits the model."""
        users, size = range(len(self.state.user_ids)), self._batch_size(chosen, placement, k)
        return [users[start : start + size] for start in users[::size]]

    def recommend_users(
        self,
        users: range,
        k: int,
        chosen: ModelVariant,
        placement: str = FOR_YOU,
        rules: Rules | None = None,
        live: LiveCounts | None = None,
        timestamp: int = 0,
    ) -> Recommendations:
        """The same lists as a request for each would give, but much faster.

        They are for the as-of date, or for `timestamp` (in microseconds) if that is later.
        """
        kind, ids = _placement(placement), self.state.user_ids[users.start : users.stop]
        kind.check(Request())
        numbers = np.arange(users.start, users.stop)
        batch = Batch.of_users(self.state, self.catalogue, numbers, k, live, timestamp)
        return Recommendations.of(batch, self._lists(batch, chosen, kind, rules), ids, ids)

    def _lists(
        self, batch: Batch, chosen: ModelVariant, kind: type[Placement], rules: Rules | None
    ) -> ScoredItems:
        if not len(batch):
            return ScoredItems.empty()
        rank = partial(_rank, kind, kind.steps() or self.model(chosen, kind.name).steps())
        return rules(batch, rank) if rules else rank(batch)

    def _batch_size(self, chosen: ModelVariant, placement: str, k: int) -> int:
        is_learned = not _placement(placement).steps()
        size = self.model(chosen, placement).batch_size if is_learned else Model.batch_size
        return min(size, _MOST_SLOTS_AT_ONCE // k)

    def _blend(self, chosen: ModelVariant, kind: type[Placement]) -> Blend:
        """The kind's ranker over its retrievers. Only `for-you` has one for each variant."""
        blends = [one for one in self.model_variants if one.model == Blend.name]
        if kind.name != FOR_YOU:
            chosen = blends[0] if blends else ModelVariant(Blend.name, ONLY)
        models = {one.model for one in self.model_variants}
        retrievers = {
            name: retriever
            for name, added in RETRIEVERS.items()
            if kind.scope in added.scopes and models.issuperset(added.needs)
            if (retriever := self._retriever(added, chosen.variant)).is_available()
        }
        objective = objective_of(kind.name) or OBJECTIVES["window"]
        folder = self.artifacts.get(ranker_artifact(kind.name, chosen))
        blend = Blend(self.artifacts, self.state, self.catalogue, chosen.variant)
        blend.task = RankingTask(objective.name, retrievers, folder, kind)
        return blend

    def _retriever(self, added: type[Retriever], variant: str) -> Retriever:
        """Kinds of list share a retriever, so that what it holds is loaded once."""
        if (added.name, variant) not in self._retrievers:
            self._retrievers[added.name, variant] = self._open(added, variant)
        return self._retrievers[added.name, variant]

    def _open[Opened: Component](self, added: type[Opened], variant: str) -> Opened:
        opened = added(self.artifacts, self.state, self.catalogue, variant)
        for name in added.needs:
            own = ModelVariant(name, variant)
            opened.needed[name] = self.model(
                own if own in self.model_variants else self.choose(name)
            )
        return opened

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to a cluster's worker as paths. The classes make it import any plugins."""
        key = repr(self.manifest), *MODELS.values(), *RETRIEVERS.values(), *OBJECTIVES.values()
        artifacts = tuple(self.artifacts.items())
        return reopen, (key, artifacts, self.model_variants, self.default, self._source)


def ranker_artifact(placement: str, blend: ModelVariant) -> str:
    """The name of the folder that holds a kind's ranker."""
    return blend.artifact if placement == FOR_YOU else f"ranker-{placement}"


@lru_cache(maxsize=1)
def reopen(key: object, artifacts: tuple[tuple[str, Path], ...], *others: Any) -> Recommender:
    """Open a version once on a worker. `key` tells apart other files at the same paths."""
    return Recommender(dict(artifacts), *others)


def _placement(name: str) -> type[Placement]:
    if name not in PLACEMENTS:
        raise InputError(f"placement: there is no such kind; use one of {', '.join(PLACEMENTS)}")
    return PLACEMENTS[name]


def _rank(kind: type[Placement], steps: Sequence[Any], batch: Batch) -> ScoredItems:
    seen_by_model = kind.model_input(batch)
    lists = fill(seen_by_model, kind.eligibility_once(batch), batch.k, [*steps, popular_items])
    return corrected_reasons(seen_by_model, lists)
