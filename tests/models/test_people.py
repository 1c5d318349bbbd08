"""Cookies, logins, returns and ignored days: what a fit knows of them, and from when."""

import pandas as pd
import pytest

from okaeri.models.core.request import Request
from okaeri.models.storage.version import stamps
from okaeri.tasks.evaluation.replay import replay_days
from okaeri.tasks.ingest import ingest
from tests.models.helpers import at, batch_of, cut_at, features_at, listed, profile_of, views
from tests.sites import site, train

COLUMNS = ("user_id", "anonymous_id", "item_id", "timestamp")
LOGIN = views(
    (None, "cookie", "browsed", at(0)),
    ("ann", None, "elsewhere", at(0, 5)),
    ("ann", "cookie", "signed in", at(1, 5)),
    (None, "cookie", "signed out", at(1, 9)),
    ("bob", "cookie", "borrowed", at(2, 5)),
    columns=COLUMNS,
)


def seen(state, **ids):
    return set(profile_of(batch_of(state, Request(**ids))).index)


def test_a_cookie_is_its_login_from_the_link_on_and_until_it_is_shared(tmp_path):
    before, linked, shared = (features_at(tmp_path, at(day), LOGIN).state() for day in (1, 2, 3))
    assert seen(before, user_id="ann") == {"elsewhere"}
    everything = {"browsed", "elsewhere", "signed in", "signed out"}
    for ids in ({"user_id": "ann"}, {"user_id": "cookie"}, {"anonymous_id": "cookie"}):
        assert seen(linked, **ids) == everything
    assert (linked.cookies_of("ann"), shared.cookies_of("ann")) == (["cookie"], [])
    assert seen(shared, user_id="ann", anonymous_id="cookie") == {"elsewhere", "signed in"}
    assert seen(shared, anonymous_id="cookie") == {"browsed", "signed out"}


def test_a_request_with_both_ids_joins_their_stored_histories(tmp_path):
    state = features_at(tmp_path, at(1), LOGIN).state()
    found = profile_of(batch_of(state, Request(user_id="ann", anonymous_id="cookie")))
    assert found["view_order"].to_dict() == {"elsewhere": 1, "browsed": 2}


def test_a_replayed_request_knows_a_link_only_after_it_was_made(tmp_path):
    events = pd.concat([LOGIN, views((None, "cookie", "early", at(1, 1)), columns=COLUMNS)])
    workspace = site(tmp_path, events)
    replay = replay_days(
        workspace, ingest(workspace), cut_at(at(1).date()), at(2).date(), ["next"]
    )["next"]
    asked = dict(zip(replay.item_ids.to_pylist(), replay.requests, strict=True))
    known = {
        target: (request.user_id, request.anonymous_id, [event.item_id for event in request.events])
        for target, request in asked.items()
    }
    assert known == {
        "early": ("cookie", None, []),
        "signed in": ("ann", None, []),
        "signed out": ("ann", "cookie", ["early", "signed in"]),
    }


def test_a_return_undoes_a_purchase_from_its_own_time_on(tmp_path):
    rows = [
        ("u", "a", at(0), "conversion"),
        ("u", "b", at(0), "conversion"),
        ("u", "a", at(1), "return"),
    ]
    events = views(*rows, columns=("user_id", "item_id", "timestamp", "event"))
    for day, bought in ((1, ["a", "b"]), (2, ["b"])):
        batch = batch_of(features_at(tmp_path, at(day), events).state(), Request(user_id="u"))
        assert batch.item_ids(batch.purchases.rows["item"]).to_pylist() == bought


def test_a_purchase_that_is_both_stored_and_posted_counts_once(tmp_path):
    state = features_at(
        tmp_path, at(1), views(("u", "a", at(0))).assign(event="conversion")
    ).state()
    again = [{"item_id": "a", "event": "purchase", "timestamp": at(day)} for day in (0, 1.5)]
    assert batch_of(state, Request(user_id="u", events=again)).purchases.rows["count"] == [2]


@pytest.mark.parametrize("sale", [range(10, 14), range(16, 20)], ids=["in the past", "just now"])
def test_ignored_days_teach_nothing_but_their_purchases_are_known(tmp_path, sale):
    usual = views(*((f"u{n % 7}", f"i{n % 5}", at(n % 20, n)) for n in range(200))).assign(
        event="view"
    )

    def run(name, item):
        crowd = views(*((f"u{n % 7}", item, at(day, n)) for day in sale for n in range(50)))
        bought = views(("u1", "i4", at(sale[-1]))).assign(event="conversion")
        settings = {"ignore_dates": [f"{at(sale[0]):%F}..{at(sale[-1]):%F}"]}
        events = pd.concat([usual, crowd.assign(event="view"), bought])
        return train(site(tmp_path / name, events, settings), models=["revisit"])[0]

    one, other = run("one", "i0"), run("other", "i3")
    assert stamps(one.artifacts) == stamps(other.artifacts)
    assert one.as_of == at(20).date()
    assert one.state.popularity["last_week"][:5].min() > 0
    assert "i4" not in listed(one, Request(user_id="u1", exclude_bought=True))
