"""What every retriever in the registry must do."""

import numpy as np
import pyarrow as pa
import pytest

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.live import LiveCounts
from okaeri.models.core.reasons import reason_of
from okaeri.models.core.request import Request
from okaeri.models.ranking.candidates import build_features
from okaeri.models.recommender import Recommender
from okaeri.models.registry import PLACEMENTS, RETRIEVERS
from okaeri.models.storage.tables import MINUTE

every_retriever = pytest.mark.parametrize("name", RETRIEVERS)


@pytest.fixture(scope="module")
def recommender(trained):
    return Recommender.load(trained.versions / "v1")


@pytest.fixture(scope="module")
def retrievers(recommender):
    blends = (recommender.model(recommender.default, kind) for kind in PLACEMENTS)
    return {name: one for blend in blends for name, one in blend.task.retrievers.items()}


@pytest.fixture(scope="module")
def found_for(recommender, retrievers):
    live, books = (
        LiveCounts(),
        recommender.catalogue.ids.take(recommender.catalogue.by_popularity[:9]),
    )
    steps = [("search", None, "猫"), *(("view", book, None) for book in books.to_pylist())]
    rows = [
        {"user_id": f"live{n}", "kind": kind, "item_id": item_id, "query": query}
        | {"timestamp": recommender.state.cut + (n + step) * MINUTE}
        for n in range(5)
        for step, (kind, item_id, query) in enumerate(steps)
    ]
    # These come with no search, so their visits begin with a book.
    rows += [row | {"user_id": f"direct {row['user_id']}"} for row in rows if row["item_id"]]
    live.add(pa.Table.from_pylist(rows))
    when, book = {"timestamp": f"{recommender.as_of} 00:30"}, books[0].as_py()
    requests = [
        *(Request(user_id=user, **when) for user in recommender.user_ids()[::40].to_pylist()),
        Request(**when),
        Request(user_id="new", events=[{"item_id": "never seen"}], exclude=[book], **when),
        Request(
            item_id="b9",
            searches=[{"query": "猫"}],
            events=[{"item_id": "b7", "event": "cart"}],
            **when,
        ),
    ]

    def found_for(name, chosen=slice(None)):
        batch = Batch.of_requests(recommender.state, recommender.catalogue, requests[chosen], live)
        # The popular items are candidates that this retriever has not proposed.
        asked = [retrievers[one] for one in dict.fromkeys([name, "popular"])]
        return batch, build_features(batch, Eligibility(batch), asked)

    return found_for


@every_retriever
def test_proposals_are_few_distinct_eligible_and_explained(found_for, retrievers, name):
    batch, found = found_for(name)
    proposed = retrievers[name].explain(batch, found.proposals[0])
    assert np.bincount(proposed.request_index, minlength=1).max() <= RETRIEVERS[name].proposals
    assert (np.diff(proposed.pairs) > 0).all()
    assert Eligibility(batch).of_pairs(proposed.request_index, proposed.item).all()
    assert (proposed.score >= 0).all()
    assert all(reason_of(code).sentence for code in proposed.reason)
    named = proposed.where(proposed.because >= 0)
    assert set(named.request_index << 32 | named.because) <= set(batch.profile.pairs)


@every_retriever
def test_features_are_finite_and_include_those_with_a_direction(found_for, name):
    _, found = found_for(name)
    assert set(RETRIEVERS[name].directions) <= set(found.features)
    for values in found.features.values():
        assert values.shape == found.item.shape
        assert np.isfinite(values).all()


@every_retriever
def test_a_request_gets_the_same_candidates_and_features_alone(found_for, name):
    batch, together = found_for(name)
    for at in (0, 1, len(batch) - 3, len(batch) - 2, len(batch) - 1):
        alone, own = found_for(name, slice(at, at + 1))[1], together.request_index == at
        assert alone.item.tolist() == together.item[own].tolist()
        for feature, values in together.features.items():
            np.testing.assert_allclose(values[own], alone.features.get(feature, 0), 1e-6, 1e-6)


def test_every_retriever_that_the_shop_has_data_for_proposes_something(found_for):
    silent = {name for name in RETRIEVERS if not len(found_for(name)[1].proposals[0].item)}
    # The shop has no areas, and its searches are made on another site.
    assert silent <= {"area", "same_query", "similar_query"}


def test_no_two_retrievers_give_a_feature_one_name(found_for):
    shared = set(found_for("popular")[1].features)
    names = [
        feature for name in RETRIEVERS for feature in set(found_for(name)[1].features) - shared
    ]
    assert len(names) == len(set(names))
