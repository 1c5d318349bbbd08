"""What every model in the registry must do."""

import pickle

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from okaeri.errors import InputError
from okaeri.models.core.catalogue import CatalogueSource
from okaeri.models.core.request import Request
from okaeri.models.core.variant import ModelVariant
from okaeri.models.recommender import Recommender
from okaeri.models.registry import MODELS
from okaeri.tasks.ingest import read_items
from tests.models.helpers import batch_of, listed, profile_of
from tests.sites import AS_OF

every_variant = pytest.mark.parametrize(
    "model_variant",
    [ModelVariant(name, variant) for name, model in MODELS.items() for variant in model.variants],
    ids=":".join,
)


@pytest.fixture(scope="module")
def recommender(trained):
    return Recommender.load(trained.versions / "v1")


@pytest.fixture(scope="module")
def items(trained):
    rows = pq.read_table(read_items(trained))
    return rows.cast(pa.schema(field.with_nullable(True) for field in rows.schema))


@pytest.fixture(scope="module")
def on_offer(items):
    rows = items.to_pandas().set_index("item_id")
    now = str(AS_OF)
    return rows[~(rows.listed_from > now) & ~(rows.listed_until <= now)]


@pytest.fixture(scope="module")
def regular(recommender):
    """The user who has seen the most."""
    profile = recommender.state.profile
    return recommender.user_ids()[int(profile.keys[profile.span(profile.keys)[1].argmax()])].as_py()


@pytest.fixture(scope="module")
def requests(recommender, on_offer, regular):
    book = on_offer.index[0]
    return [
        Request(user_id=regular, k=20),
        Request(user_id="stranger", k=3),
        Request(user_id=regular, item_id=book, searches=[{"query": "料理 漫画"}]),
        Request(user_id="stranger", events=[{"item_id": "never seen"}, {"item_id": book}]),
        Request(user_id="stranger", searches=[{"query": "ＮＥＷ wørds 🙂"}, {"query": ""}]),
        *(Request(user_id=user) for user in recommender.user_ids()[:20].to_pylist()),
    ]


@every_variant
def test_lists_are_full_ordered_explained_and_listed(
    recommender, requests, on_offer, model_variant
):
    for request, rows in zip(
        requests, recommender.recommend(requests, *model_variant).lists(), strict=True
    ):
        ids, scores = [row["item_id"] for row in rows], [row["score"] for row in rows]
        assert len(set(ids)) == len(ids) == request.k
        assert set(ids) <= set(on_offer.index) - {request.item_id}
        assert scores == sorted(scores, reverse=True)
        assert all(row["reason"] and 0 <= row["score"] < 1e6 for row in rows)


@every_variant
def test_a_list_does_not_depend_on_the_rest_of_the_batch(recommender, requests, model_variant):
    together = recommender.recommend(requests, *model_variant).lists()
    assert together == [recommender.recommend([r], *model_variant).lists()[0] for r in requests]
    everyone = recommender.recommend_users(
        recommender.user_batches(10, model_variant)[0], 10, model_variant
    )
    assert everyone.lists()[:20] == together[-20:]
    assert recommender.recommend([], *model_variant).table().num_rows == 0


@every_variant
def test_a_list_does_not_depend_on_how_the_requests_are_split_up(
    recommender, requests, model_variant
):
    together = recommender.recommend(requests, *model_variant).lists()
    many = [*requests[:5] * 4, Request(user_id="long", k=1000)] * 25
    lists = recommender.recommend(many, *model_variant).lists()
    assert lists[-21:-1] == together[:5] * 4


def test_filters_hold_for_requests_that_the_network_scores_in_a_later_block(
    recommender, requests, monkeypatch
):
    expected = recommender.recommend(requests, "neural").lists()
    monkeypatch.setattr("okaeri.models.neural.item_index.REQUESTS_AT_ONCE", 3)
    asked = [
        request.model_copy(update={"k": 1, "exclude": [rows[0]["item_id"]]})
        for request, rows in zip(requests, expected, strict=True)
    ]
    assert recommender.recommend(asked, "neural").lists() == [rows[1:2] for rows in expected]


@pytest.mark.parametrize("size", [2, 7])
def test_the_network_finds_the_same_best_in_a_catalogue_of_many_blocks(
    recommender, requests, monkeypatch, size
):
    expected = recommender.recommend(requests, "neural")
    monkeypatch.setattr("okaeri.models.neural.item_index._ITEMS_AT_ONCE", size)
    found = recommender.with_catalogue(CatalogueSource()).recommend(requests, "neural")
    assert found.item_ids == expected.item_ids
    assert found.score == pytest.approx(expected.score, rel=1e-5, abs=2e-8)


@every_variant
def test_filters_hold_and_leave_every_eligible_item(recommender, on_offer, regular, model_variant):
    def all_for(**filters):
        return set(listed(recommender, Request(user_id=regular, k=1000, **filters), *model_variant))

    everything, genre = set(on_offer.index), on_offer.genre.iloc[0]
    seen = set(profile_of(batch_of(recommender.state, Request(user_id=regular))).index)
    one, other = on_offer.index[:2]
    assert all_for() == everything
    assert all_for(exclude=[one, "unknown"]) == everything - {one}
    assert all_for(candidates=[one, other, "unknown"], exclude=[other]) == {one}
    assert all_for(candidates=[]) == set()
    assert all_for(where={"genre": genre}) == set(on_offer.index[on_offer.genre == genre])
    assert all_for(exclude_seen=True) == everything - seen != everything
    assert one not in all_for(exclude_bought=True, events=[{"item_id": one, "event": "conversion"}])


@every_variant
def test_lists_follow_the_current_catalogue(recommender, items, regular, model_variant, tmp_path):
    gone, blocked, kept, *_ = listed(recommender, Request(user_id=regular), *model_variant)
    arrival = pa.Table.from_pylist([{"item_id": "arrival", "title": "New"}], items.schema)
    current = pa.concat_tables([items.filter(pc.field("item_id") != gone), arrival])
    price = ["9" if item in (kept, "arrival") else "n/a" for item in current["item_id"].to_pylist()]
    pq.write_table(current.append_column("cost", pa.array(price)), tmp_path / "items.parquet")
    today = recommender.with_catalogue(
        CatalogueSource(tmp_path / "items.parquet", frozenset([blocked]))
    )

    everything = listed(today, Request(user_id=regular, k=1000), *model_variant)
    assert {gone, blocked}.isdisjoint(everything)
    cheap = Request(user_id=regular, where={"cost": {"min": 9, "max": 9}})
    assert set(listed(today, cheap, *model_variant)) == {kept, "arrival"}


def test_the_blend_offers_a_new_item_that_the_visitor_just_saw(recommender, items, tmp_path):
    arrival = pa.Table.from_pylist([{"item_id": "arrival"}], items.schema)
    pq.write_table(pa.concat_tables([items, arrival]), tmp_path / "items.parquet")
    today = recommender.with_catalogue(CatalogueSource(tmp_path / "items.parquet"))
    events = [{"item_id": "arrival"}, {"item_id": "arrival"}, {"item_id": "elsewhere"}]
    assert "arrival" in listed(today, Request(user_id="new", k=20, events=events), "blend")


def test_a_worker_opens_a_version_once_but_again_if_its_files_are_others(recommender):
    def on_a_worker(models):
        return pickle.loads(pickle.dumps(models))

    first = on_a_worker(recommender)
    assert on_a_worker(recommender) is first
    remade = recommender.with_catalogue(CatalogueSource())
    remade.manifest = recommender.manifest.model_copy(update={"files": {}})
    assert on_a_worker(remade) is not first


def test_what_a_version_lacks_is_refused_by_name(recommender):
    with pytest.raises(InputError, match=r"no revisit:bumpy\. It has .*revisit:raw"):
        recommender.recommend([Request(user_id="u")], "revisit", "bumpy")
    with pytest.raises(InputError, match=r"where\.colour"):
        recommender.check(Request(user_id="u", where={"colour": "red"}))
