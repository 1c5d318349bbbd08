"""What the blend gathers about its candidates, on a log small enough to work out by hand."""

from math import exp, log, log1p

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.ragged import unpair
from okaeri.models.core.reasons import SENTENCES, Reason
from okaeri.models.core.request import Request
from okaeri.models.core.variant import ModelVariant
from okaeri.models.neural.searches import Searches
from okaeri.models.ranking.candidates import TAKEN
from okaeri.models.retrieval.after_queries import AfterQueries
from okaeri.models.storage.tables import write_table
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
    folder = tmp_path_factory.mktemp("evidence")
    return train(site(folder, events, settings, searches=searches, items=items))[0]


def evidence(models, **request):
    """A row for each candidate, by its id. Another request comes first, and must change nothing."""
    batch = Batch.of_requests(
        models.state, models.catalogue, [Request(user_id="u1"), Request(**request)]
    )
    found, _ = models.model(ModelVariant("blend", "with-search")).evidence(
        batch, Eligibility(batch)
    )
    rows = pd.DataFrame(found.features, index=batch.item_ids(found.item).to_pylist())
    return rows.assign(reason=found.reason, proposers=found.proposers)[found.request_index == 1]


def test_a_seen_item_is_described_by_its_profile_and_by_its_visitors(models):
    mine = evidence(models, user_id="me", timestamp=at(CUT + 1)).loc["mine"]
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
        "reason": Reason.SEEN,
    }
    assert mine[list(expected)].to_dict() == pytest.approx(expected, abs=1e-4)


def test_an_unseen_item_has_no_profile_and_is_reached_from_the_latest_views(models):
    events = [
        {"item_id": "last", "timestamp": at(CUT)},
        {"item_id": "b00", "timestamp": at(CUT, 1)},
    ]
    found = evidence(models, user_id="new", events=events, timestamp=at(CUT, 31)).loc["next"]
    followed = 0.5 ** (1 / 14) / (0.5 ** (1 / 14) + 2)
    assert found["opened_next"] == pytest.approx(log1p(100 * 0.3 * followed), abs=1e-3)
    assert found["in_visit"] == pytest.approx(exp(-1))
    assert found["opened_next_lately"] == pytest.approx(found["opened_next"] * exp(-1))
    assert not found[["seen", "revisit", "views", "bought", "seen_coviewed"]].any()


def test_one_seen_item_passes_on_the_whole_of_its_coviews(models):
    found = evidence(models, user_id="new", item_id="next")
    together = linked_from(models.state, models.state.coviews, "next")["last"]
    assert found.loc["last", "coviewed"] == pytest.approx(log1p(100 * together), abs=1e-4)
    assert found.loc["last", "proposers"] & 1 << Reason.COVIEWED
    assert "next" not in found.index


def test_the_networks_evidence_is_the_chance_that_it_serves(models):
    request = {"user_id": "me", "k": 100, "events": [{"item_id": "b11"}, {"item_id": "b12"}]}
    found, everything = (
        evidence(models, **request),
        models.recommend([Request(**request)], "neural"),
    )
    served = pd.Series(everything.score, everything.item_ids.to_pylist())
    np.testing.assert_allclose(np.exp(found["network"]), served[found.index], rtol=1e-4, atol=1e-6)
    assert everything.score.sum() == pytest.approx(1, abs=1e-5)


def test_the_networks_chances_stay_finite_however_sure_it_is(models):
    neural = models.model(ModelVariant("neural", "with-search"))
    batch = Batch.of_requests(models.state, models.catalogue, [Request(user_id="me")])
    embeddings = neural.embeddings(batch, neural.searches(batch))
    certain = embeddings._replace(vector=1e4 * embeddings.vector)
    best, _ = neural.index_items(np.arange(9)).best(certain, Eligibility(batch), 9)
    assert best.score.sum() == pytest.approx(1, abs=0.01)


def test_a_search_counts_as_fresh_until_the_next_view(models):
    def fresh(viewed_at):
        searches = [{"query": "garden", "timestamp": at(CUT, 5)}]
        events = [{"item_id": "b00", "timestamp": at(CUT, viewed_at)}]
        found = evidence(models, user_id="new", searches=searches, events=events).loc["b11"]
        assert found["same_query"] > 2
        return found["same_query_lately"] / found["same_query"]

    assert (fresh(viewed_at=4), fresh(viewed_at=5)) == (1, 0)


def test_each_source_proposes_its_share_and_no_more(models):
    proposers = evidence(models, user_id="new")["proposers"]
    for source in (Reason.NETWORK, Reason.POPULAR):
        assert (proposers & 1 << source > 0).sum() == TAKEN[source]


def test_a_reason_names_the_source_that_was_surest(models):
    def reasons(**request):
        rows = models.recommend([Request(user_id="new", k=100, **request)]).lists()[0]
        return {row["item_id"]: row["reason"] for row in rows}

    assert reasons(searches=[{"query": "garden"}])["b11"] == SENTENCES[Reason.SAME_QUERY]
    assert reasons(item_id="last")["next"] == SENTENCES[Reason.OPENED_NEXT]
    assert reasons(candidates=["unvisited", "b00"])["unvisited"] == SENTENCES[Reason.NEW]


def test_similar_queries_leave_out_the_query_itself_and_count_by_nearness(tmp_path):
    opened = {"query": [0, 1, 2], "item": [10, 11, 12], "probability": [0.5] * 3, "volume": [1] * 3}
    write_table(tmp_path / "query_items", pa.table(opened))
    log_of_three = type("Log", (), {"vectors": np.array([[1, 0], [0.9, 0.436], [0, 1]])})
    after = AfterQueries(tmp_path, log_of_three)
    latest = Searches(np.array([0]), np.array([0]), np.array([0]), np.array([[1.0, 0.0]]))

    same, similar = after.same(latest), after.similar(latest)
    assert (unpair(same.pairs)[1].tolist(), same.value.tolist()) == ([10], [0.5])
    assert unpair(similar.pairs)[1].tolist() == [10, 11, 12]
    assert similar.value == pytest.approx([0, 0.5 * exp(-1) / (exp(-1) + 0.1), 0], abs=1e-4)
