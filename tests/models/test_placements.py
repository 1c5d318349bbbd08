"""Each kind of list, on a shop with planted answers."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest

from okaeri.errors import InputError
from okaeri.models.core.catalogue import CatalogueSource
from okaeri.models.core.request import Request
from okaeri.models.registry import PLACEMENTS
from okaeri.tasks.ingest import read_items
from tests.models.helpers import at, listed
from tests.sites import site, train

DAYS = 56
THINGS = ("kettle", "teacup", "lamp", "pillow", "shovel", "目覚まし時計")
COLOURS = ("red", "green", "blue")
PARTNER = {"kettle": "teacup", "lamp": "pillow", "shovel": "目覚まし時計"}
ITEMS = pd.DataFrame(
    [{"item_id": f"{t}-{c}", "title": f"{t} {c}"} for t in THINGS for c in COLOURS]
    + [{"item_id": name, "title": name} for name in ("milk", "soap", "unsold")]
)


def orders():
    """A thing is bought with its partner in one colour. Milk is due in a week, and soap in four."""
    random, rows = np.random.default_rng(0), []
    for user in range(300):
        first = int(random.integers(7))
        for week, day in enumerate(range(first, DAYS, 7)):
            items = ["milk", *["soap"] * ((week + user) % 4 == 0)]
            if random.random() < 0.4:
                thing, colour = random.choice(list(PARTNER)), COLOURS[user % 3]
                items += [f"{thing}-{colour}", f"{PARTNER[thing]}-{colour}"]
            rows += [(f"u{user}", item, at(day, user), f"o{user}-{day}") for item in items]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp", "order_id"])


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    settings = {"goal": "window", "neural": {"max_epochs": 1}}
    return train(site(tmp_path_factory.mktemp("orders"), orders(), settings, items=ITEMS))


def rows(shop, placement, **fields):
    return shop[0].recommend([Request(placement=placement, **fields)]).lists()[0]


def ids(shop, placement, **fields):
    return [row["item_id"] for row in rows(shop, placement, **fields)]


def test_every_learned_kind_is_scored_and_beats_the_bestsellers(shop):
    placements = shop[1].placements
    assert set(placements) == {"similar", "bought-together", "new-for-you", "buy-again"}
    for kind in ("bought-together", "new-for-you"):
        assert placements[kind].against_popular.interval.low > 0


def test_a_cart_is_a_set_and_is_completed_with_a_reason_that_names_the_item(shop):
    cart = ["lamp-red", "milk"]
    first, *_ = found = rows(shop, "bought-together", cart=cart)
    assert (first["item_id"], first["because"]) == ("pillow-red", "lamp-red")
    assert first["reason"] == "bought with lamp red"
    assert found == rows(shop, "bought-together", cart=[*cart[::-1], "milk"], user_id="u1")
    assert not set(cart) & set(ids(shop, "bought-together", cart=cart, k=100))


def test_a_product_page_counts_bestsellers_for_less_than_a_cart_does(shop):
    def milk_over_partner(**fields):
        score = {row["item_id"]: row["score"] for row in rows(shop, "bought-together", **fields)}
        return score["milk"] / score["pillow-red"]

    assert milk_over_partner(item_id="lamp-red") < 0.7 * milk_over_partner(cart=["lamp-red"])


@pytest.mark.parametrize("thing", ["kettle", "目覚まし時計"])
def test_an_item_added_today_has_similar_items_and_is_among_theirs(shop, tmp_path, thing):
    items = pd.concat([ITEMS, pd.DataFrame({"item_id": ["new"], "title": [f"{thing} purple"]})])
    today = shop[0].with_catalogue(
        CatalogueSource(read_items(site(tmp_path, orders(), items=items)))
    )
    assert set(ids([today], "similar", item_id="new", k=3)) == {f"{thing}-{c}" for c in COLOURS}
    assert "new" in ids([today], "similar", item_id=f"{thing}-red", k=5)


def test_buy_again_lists_only_purchases_and_knows_which_is_due(shop):
    bought = orders().query("user_id == 'u0'").item_id
    assert set(ids(shop, "buy-again", user_id="u0", k=100)) == set(bought)
    assert {row["reason"] for row in rows(shop, "buy-again", user_id="u0")} == {
        "you bought this before"
    }
    assert ids(shop, "buy-again", user_id="u0", candidates=["milk", "unsold"]) == ["milk"]
    assert ids(shop, "buy-again") == []

    def soap_scores(users):
        found = (rows(shop, "buy-again", user_id=f"u{user}") for user in users)
        return [row["score"] for some in found for row in some if row["item_id"] == "soap"]

    # The first bought soap four weeks ago, and the others last week.
    assert min(soap_scores(range(0, 40, 4))) > max(soap_scores(range(1, 40, 4)))


def test_a_returned_item_is_not_bought_unless_some_were_kept(shop):
    def bought(*events):
        done = [{"item_id": "unsold", "event": kind, "quantity": n} for kind, n in events]
        return ids(shop, "buy-again", user_id="new", events=done) == ["unsold"]

    assert not bought(("purchase", 2), ("return", 2))
    assert bought(("purchase", 2), ("return", 1))
    assert bought(("return", 1), ("purchase", 1))


def test_new_for_you_has_nothing_that_was_viewed_or_bought(shop):
    events = [{"item_id": "lamp-blue"}]
    known = {*orders().query("user_id == 'u0'").item_id, "lamp-blue"}
    found = ids(shop, "new-for-you", user_id="u0", events=events, k=100)
    assert set(found) == set(ITEMS.item_id) - known


def test_recently_viewed_is_the_history_and_no_more(shop):
    events = [{"item_id": item} for item in ("soap", "milk", "lamp-red", "milk")]
    assert ids(shop, "recently-viewed", events=events) == ["milk", "lamp-red", "soap"]


def test_trending_is_the_same_for_everyone(shop):
    assert rows(shop, "trending", user_id="u1", k=100) == rows(shop, "trending", k=100)


def test_a_guest_is_given_no_reason_that_is_untrue(shop):
    reasons = {row["item_id"]: row["reason"] for row in rows(shop, "for-you", k=100)}
    assert (reasons.pop("unsold"), reasons["milk"]) == (
        "also in the catalogue",
        "popular this week",
    )
    assert set(reasons.values()) <= {"popular this week", "also in the catalogue"}


def test_kinds_may_be_mixed_in_one_call(shop):
    requests = [Request(user_id="u3", item_id="milk", placement=kind) for kind in [*PLACEMENTS] * 2]
    alone = [shop[0].recommend([request]).lists()[0] for request in requests]
    assert shop[0].recommend(requests).lists() == alone


@pytest.mark.parametrize(
    ("placement", "field"),
    [("similar", "item_id"), ("bought-together", "cart"), ("home", "placement")],
)
def test_a_request_that_lacks_what_its_kind_needs_is_refused(shop, placement, field):
    with pytest.raises(InputError, match=f"^{field}: "):
        rows(shop, placement)


@pytest.mark.parametrize("model", ["revisit", "popular"])
def test_a_version_without_the_blend_answers_every_kind(tmp_path, model):
    recommender, _ = train(
        site(tmp_path, orders(), {"goal": "window"}, items=ITEMS), models=[model]
    )
    for kind in PLACEMENTS:
        assert listed(recommender, Request(user_id="u0", item_id="lamp-red", placement=kind))
    similar = listed(recommender, Request(item_id="lamp-red", placement="similar", k=7))
    assert {"lamp-green", "lamp-blue"} <= set(similar)


@pytest.mark.parametrize("kind", PLACEMENTS)
def test_a_batch_is_freed_as_soon_as_it_is_answered(shop, kind):
    answered = []

    def rules(batch, rank):
        answered.append(weakref.ref(batch))
        return rank(batch)

    gc.disable()
    try:
        shop[0].recommend([Request(placement=kind, user_id="u1", item_id="milk")], rules=rules)
        assert [batch() for batch in answered] == [None]
    finally:
        gc.enable()
