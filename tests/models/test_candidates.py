"""What the blend gathers about its candidates, on a log small enough to work out by hand."""

from math import exp, log, log1p

import numpy as np
import pandas as pd
import pytest

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.request import Request
from okaeri.models.core.variant import ModelVariant
from okaeri.models.ranking.candidates import build_features
from okaeri.models.registry import RETRIEVERS
from tests.models.helpers import at, linked_from, planted_shop
from tests.sites import site, train

CUT = 24
COLUMNS = ["user_id", "item_id", "timestamp", "event"]
OURS = [
    ("me", "mine", at(CUT - 7), "view"),
    ("me", "mine", at(CUT - 2), "view"),
    ("me", "mine", at(CUT - 2, 1), "view"),
    ("me", "last", at(CUT - 2, 2), "view"),
    ("me", "mine", at(CUT - 2, 3), "conversion"),
    ("you", "last", at(CUT - 1), "view"),
    ("you", "next", at(CUT - 1, 1), "view"),
]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    events, searches = planted_shop(days=CUT)
    events = pd.concat([events.assign(event="view"), pd.DataFrame(OURS, columns=COLUMNS)])
    items = pd.DataFrame({"item_id": [*events.item_id.unique(), "unvisited"]})
    settings = {"search_timing": "live", "neural": {"max_epochs": 2}}
    folder = tmp_path_factory.mktemp("candidates")
    return train(site(folder, events, settings, searches=searches, items=items))[0]


def described(models, **request):
    """A row for each candidate, by its id. Another request comes first, and must change nothing."""
    batch = Batch.of_requests(
        models.state, models.catalogue, [Request(user_id="u1"), Request(**request)]
    )
    retrievers = models.model(ModelVariant("blend", "with-search")).task.retrievers
    found = build_features(batch, Eligibility(batch), list(retrievers.values()))
    rows = pd.DataFrame(found.features, index=batch.item_ids(found.item).to_pylist())
    proposed = {f"by_{name}": found.proposers >> at & 1 for at, name in enumerate(retrievers)}
    return rows.assign(**proposed)[found.request_index == 1]


def test_a_seen_item_is_described_by_its_profile_and_by_its_visitors(models):
    mine = described(models, user_id="me", timestamp=at(CUT + 1)).loc["mine"]
    minute = 1 / 1440
    expected = {
        "seen": 1,
        "views": log(3),
        "sessions": log(2),
        "dwell": log1p(120 / 10),
        "decayed_views": log1p(10 * (0.5 ** (8 / 28) + 2 * 0.5 ** (3 / 28))),
        "view_order": 1 / 2,
        "days": log1p(3 - minute),
        "bought": 1,
        "breadth": log1p(2),
        "seen_breadth": log1p(2),
        "day": log(0.5 ** (2 - minute) + 0.3),
        "week": log(0.5 ** (2 / 7) + 0.3),
        "return_rate": log(1.5 / 11),
        "buy_rate": log(1.5 / 11),
        "age": log1p(7),
        "in_visit": 0,
        "newcomer_network": 0,
        "seen_network": mine["network"],
        "in_last_3": 2 / 3,
        "visit_share": log(2 / 4),
        "conversion_count": log(2),
    }
    assert mine[list(expected)].to_dict() == pytest.approx(expected, abs=1e-4)


def test_an_unseen_item_has_no_profile_and_is_reached_from_the_latest_views(models):
    events = [
        {"item_id": "last", "timestamp": at(CUT)},
        {"item_id": "b00", "timestamp": at(CUT, 1)},
    ]
    found = described(models, user_id="new", events=events, timestamp=at(CUT, 31)).loc["next"]
    followed = 0.5 ** (1 / 14) / (0.5 ** (1 / 14) + 2)
    assert found["opened_next"] == pytest.approx(log1p(100 * 0.3 * followed), abs=1e-3)
    assert found["in_visit"] == pytest.approx(exp(-1))
    assert found["opened_next_lately"] == pytest.approx(found["opened_next"] * exp(-1))
    assert not found[["seen", "revisit", "views", "bought", "seen_coviewed"]].any()


def test_one_seen_item_passes_on_the_whole_of_its_coviews(models):
    found = described(models, user_id="new", item_id="next")
    together = linked_from(models.state, models.state.coviews, "next")["last"]
    assert found.loc["last", "coviewed"] == pytest.approx(log1p(100 * together), abs=1e-4)
    assert found.loc["last", "by_coviewed"]
    assert "next" not in found.index


def test_the_networks_feature_is_the_chance_that_it_serves(models):
    request = {"user_id": "me", "k": 100, "events": [{"item_id": "b11"}, {"item_id": "b12"}]}
    found, everything = (
        described(models, **request),
        models.recommend([Request(**request)], "neural"),
    )
    served = pd.Series(everything.score, everything.item_ids.to_pylist())
    np.testing.assert_allclose(np.exp(found["network"]), served[found.index], rtol=1e-4, atol=1e-6)
    assert everything.score.sum() == pytest.approx(1, abs=1e-5)


def test_the_networks_chances_stay_finite_however_sure_it_is(models):
    neural = models.model(ModelVariant("neural", "with-search"))
    batch = Batch.of_requests(models.state, models.catalogue, [Request(user_id="me")])
    embeddings = neural.embeddings(batch)
    certain = embeddings._replace(vector=1e4 * embeddings.vector)
    best, _ = neural.index_items(np.arange(9)).best(certain, Eligibility(batch), 9)
    assert best.score.sum() == pytest.approx(1, abs=0.01)


def test_a_search_counts_as_fresh_until_the_next_view(models):
    def fresh(viewed_at):
        searches = [{"query": "garden", "timestamp": at(CUT, 5)}]
        events = [{"item_id": "b00", "timestamp": at(CUT, viewed_at)}]
        found = described(models, user_id="new", searches=searches, events=events).loc["b11"]
        assert found["same_query"] > 2
        return found["same_query_lately"] / found["same_query"]

    assert (fresh(viewed_at=4), fresh(viewed_at=5)) == (1, 0)


def test_each_retriever_proposes_its_share_and_no_more(models):
    found = described(models, user_id="new")
    for name in ("network", "popular"):
        assert found[f"by_{name}"].sum() == RETRIEVERS[name].proposals


def test_a_reason_is_that_of_the_most_specific_retriever(models):
    def reasons(**request):
        rows = models.recommend([Request(user_id="new", k=100, **request)]).lists()[0]
        return {row["item_id"]: (row["reason"], row["because"]) for row in rows}

    assert reasons(searches=[{"query": "garden"}])["b11"] == ("opened after the same search", None)
    assert reasons(item_id="last")["next"] == ("chosen by others after last", "last")
    in_cart = [{"item_id": "b00", "event": "add_to_cart"}]
    assert reasons(events=in_cart)["b00"] == ("you saved this for later", None)


def test_a_query_that_training_never_saw_borrows_from_those_like_it(models):
    found = described(models, user_id="new", searches=[{"query": "gardens"}])
    assert not found["same_query"].any()
    assert set(found["similar_query"].nlargest(4).index) == {"b10", "b11", "b12", "b13"}
    same = described(models, user_id="new", searches=[{"query": "garden"}])
    assert same.loc["b11", "similar_query"] == 0 < same.loc["b11", "same_query"]
