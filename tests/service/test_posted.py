"""What posted events count for, whose they are, and how they are stored."""

import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import pandas as pd
import pyarrow as pa
import pytest

from okaeri import Recommender, Request
from okaeri.app.demo.site import Rewound
from okaeri.serving.erasure import erase
from okaeri.serving.event_store import EventStore, Reader
from okaeri.serving.service import RecommendationService
from okaeri.serving.source_rows import SourceFollower
from okaeri.tasks.ab.control import start
from tests.service.helpers import add_version, ask, eventually, known, point_at, tell
from tests.sites import AS_OF


def items_of(shop, **fields):
    return [event.item_id for event in known(shop, **fields).events]


@pytest.mark.parametrize("ahead", [None, -60, 3600])
def test_a_posted_event_counts_in_the_very_next_answer(shop, client, ahead):
    first, second = ask(client)[:2]
    when = {"timestamp": str(shop.now() + timedelta(seconds=ahead))} if ahead else {}
    tell(client, [{"item_id": first} | when, {"item_id": second, "event": "purchase"} | when])
    assert first not in ask(client, exclude_seen=True, k=1000)
    assert second not in ask(client, exclude_bought=True, k=1000)
    assert ask(client, "another")[:2] == [first, second]


def test_a_posted_search_counts_like_the_requests_own(shop, client):
    search = {"query": "子猫 写真", "timestamp": "2024-03-01 09:00"}
    tell(client, searches=[search])
    at = {"timestamp": "2024-03-01 10:00"}
    assert ask(client, **at) == ask(client, "b", searches=[search], **at) != ask(client, "c", **at)


def test_nothing_counts_twice(shop, client):
    view = {"item_id": "b1", "timestamp": "2024-03-01T00:00:00Z"}
    for _ in range(2):
        tell(client, [view | {"event_id": 1}], [{"query": "q", "event_id": 1}])
    assert (items_of(shop), len(known(shop).searches)) == (["b1"], 1)
    assert items_of(shop, events=[view]) == ["b1"]
    assert items_of(shop, item_id="b1", timestamp="2024-03-01 09:00:01") == []
    assert items_of(shop, item_id="b1", timestamp="2024-03-01 09:05") == ["b1"]


@pytest.mark.parametrize(
    ("ids", "lines"), [({"event_id": 7}, ["b1", "b2"]), ({"order_id": 7}, ["b1", "b1", "b2"])]
)
def test_an_order_that_is_posted_again_counts_once(shop, client, ids, lines):
    for attempt in range(2):
        tell(
            client, [{"item_id": i, "event": "purchase", "event_id": attempt} | ids for i in lines]
        )
    assert items_of(shop) == lines
    assert EventStore(shop).table(AS_OF).read_all()["item_id"].to_pylist() == lines


def test_an_event_counts_until_an_export_has_it_and_a_purchase_for_longer(shop, client):
    exported_until = RecommendationService(shop).current().models.state.facts.events_until
    later = exported_until + timedelta(microseconds=1)
    assert later.date() < AS_OF
    times = {"b1": exported_until, "b2": later}
    tell(client, [{"item_id": item, "timestamp": str(at)} for item, at in times.items()])
    tell(client, [{"item_id": "b6", "event": "purchase", "timestamp": "2024-02-20"}])
    assert items_of(shop) == ["b6", "b2"]
    assert "b6" in set(ask(client, k=1000)) - set(ask(client, k=1000, exclude_bought=True))


def test_a_thousand_clicks_or_views_do_not_push_out_a_purchase(shop, client):
    [bought] = ask(client, k=1)
    tell(client, [{"item_id": bought, "event": "conversion"}])
    for kind in ("click", "view"):
        tell(client, [{"item_id": "other", "event": kind}] * 1000)
    assert bought not in ask(client, exclude_bought=True, k=1000)


def test_a_missing_id_is_nobody(shop, client):
    events = [{"user_id": user, "item_id": "b1"} for user in ("NULL", "(not set)", "real")]
    events += [{"user_id": "NULL", "anonymous_id": "cookie", "item_id": "b1"}]
    assert client.post("/v1/events", json={"events": events}).json()["events"] == 2
    assert sorted(EventStore(shop).user_ids(AS_OF)) == ["cookie", "real"]
    start(shop, control="popular")
    eventually(lambda: client.get("/health").json()["ab_test"])
    assert client.post("/v1/recommend", json={"user_id": "NULL"}).json()["arm"] is None


def test_a_cookie_is_its_login_from_the_link_until_it_is_shared(shop, client):
    def view(item, hour, **ids):
        at = f"2024-03-01 {hour}:00"
        tell(client, [{"item_id": item, "anonymous_id": "c", "timestamp": at} | ids], user=None)

    def seen(hour, **ids):
        return items_of(shop, **({"user_id": None} | ids), timestamp=f"2024-03-01 {hour}:30")

    view("b1", 10)
    view("b2", 11, user_id="ann")
    view("b3", 12, user_id="bob")
    assert seen(10, user_id="ann") == []
    assert seen(10, user_id="ann", anonymous_id="c") == ["b1"]
    for ids in ({"user_id": "ann"}, {"anonymous_id": "c"}, {"user_id": "c"}):
        assert seen(11, **ids) == ["b1", "b2"]
    assert seen(11, user_id="cat", anonymous_id="c") == []
    assert [seen(12, user_id=one) for one in ("c", "ann", "bob")] == [["b1"], ["b2"], ["b3"]]


def test_a_cookie_gets_its_logins_stored_past_and_a_new_login_gets_its_cookies(shop, client):
    at = {"timestamp": "2024-03-01 12:00"}
    own, unknown = ask(client, "u1", **at), ask(client, "nobody", **at)
    click = {"item_id": "b1", "event": "click", "timestamp": "2024-03-01 11:00"}
    tell(client, [click | {"anonymous_id": "phone"}], user="u1")
    assert ask(client, None, anonymous_id="phone", **at) == own != unknown
    stranger = ask(client, "u2", **at)
    tell(client, [click | {"anonymous_id": "u2"}], user="just-registered")
    assert ask(client, "just-registered", **at) == stranger != unknown


def test_a_visitor_keeps_their_arm_on_logging_in(shop, client):
    test = start(shop, control="popular").test
    eventually(lambda: client.get("/health").json()["ab_test"])
    login = next(f"l{n}" for n in range(99) if test.arm(f"l{n}") != test.arm("cookie"))
    arm = client.post("/v1/recommend", json={"anonymous_id": "cookie"}).json()["arm"]
    tell(client, [{"item_id": "b1", "anonymous_id": "cookie"}], user=login)
    assert client.post("/v1/recommend", json={"user_id": login}).json()["arm"] == arm
    assert Recommender(shop).arm(login) == arm


def test_a_cookie_that_was_linked_before_a_test_has_its_logins_arm(shop, client):
    cookies = [f"phone{n}" for n in range(8)]
    tell(client, [{"item_id": "b1", "anonymous_id": cookie} for cookie in cookies])
    test = start(shop, control="popular").test
    assert set(map(Recommender(shop).arm, cookies)) == {test.arm("visitor")}


def test_erasing_a_login_erases_its_own_cookies_and_no_other_person(shop, client):
    for user, cookie in (("ann", "own-one"), ("ann", "shared"), ("bob", "shared")):
        tell(client, [{"item_id": "b1", "anonymous_id": cookie}], user=user)
        tell(client, [{"item_id": "b2", "anonymous_id": cookie}], user=None)
    assert erase(shop, ["ann"]).posts == 3
    assert sorted(EventStore(shop).user_ids(AS_OF)) == ["bob", "shared"]
    assert not any(b"own-one" in file.read_bytes() for file in (shop.root / "live").glob("posted*"))


def test_what_visitors_turn_to_counts_everywhere_until_they_are_erased(shop, client):
    recommender = Recommender(shop)

    def tops():
        trending = [{"placement": "trending", "k": 1}]
        in_python = [
            one.recommend(trending)["item_id"][0] for one in (recommender, Recommender(shop))
        ]
        return {*ask(client, None, placement="trending", k=1), *in_python}

    rising = ask(client, None, placement="trending", k=60)[-1]
    tell(client, [{"item_id": rising}] * 500, user="crawler")
    assert rising not in tops()
    crowd = [f"fan{n}" for n in range(200)]
    tell(client, [{"item_id": rising, "user_id": fan} for fan in crowd])
    assert tops() == {rising}
    add_version(shop, "v2")
    point_at(shop, "v2")
    eventually(lambda: client.get("/health").json()["version"] == "v2")
    assert tops() == {rising}
    erase(shop, crowd)
    eventually(lambda: rising not in tops())


def test_todays_exported_rows_count_once_even_if_they_were_posted(shop, client):
    today = Rewound.to(shop, AS_OF, datetime.max.time())
    tell(client, [{"item_id": "b1", "timestamp": "2024-03-01 10:00:02"}])
    rows = pd.DataFrame({"user_id": "visitor", "item_id": ["b1", "b2"], "event": "view"})
    rows["timestamp"] = ["2024-03-01 10:00:00", "2024-03-01 10:01:00"]
    running = SourceFollower(today)
    for follower, exported in ((running, 1), (SourceFollower(today), 1), (running, 2)):
        rows[:exported].to_csv(shop.root / "logs" / "events" / "today.csv", index=False)
        follower.copy_new_rows()
    with EventStore(shop).transaction() as connection:
        assert Reader(connection).newest_id() == 3
    assert items_of(shop) == ["b1", "b2"]
    assert len(EventStore(shop).table(AS_OF).read_all()) == 1


def test_rows_are_read_in_bulk_as_they_were_posted(shop, client, monkeypatch):
    monkeypatch.setattr("okaeri.serving.event_store._ROWS_A_READ", 7)
    items = ['a"b', "本\\", "x\0y", "{rows}", "[1]", *(f"i{n}" for n in range(995))]
    tell(client, [{"item_id": item} for item in items], [{"query": "q"}])
    with EventStore(shop).transaction() as connection:
        rows = pa.concat_tables(Reader(connection).activity(range(1, 1002), 0, 0))
    assert rows["item_id"].to_pylist() == [*items, None]


def test_posted_events_are_kept_for_their_days_and_no_longer(shop, client):
    tell(client, [{"item_id": "b1", "anonymous_id": "cookie"}])
    for days, left in ((29, 2), (31, 0)):
        EventStore(Rewound.to(shop, shop.now() + timedelta(days))).prune()
        assert len(EventStore(shop).user_ids(AS_OF)) == left


FORMAT_1 = """
    create table posted (
        user_id text not null, kind text not null, event_id text,
        timestamp text not null, received_at text not null, body text not null
    );
    create index by_user on posted (user_id, kind, timestamp);
    create index by_age on posted (received_at);
    create unique index once on posted (user_id, kind, event_id) where event_id is not null;
    insert into posted values
        ('visitor', 'events', 'e1\nb1\nconversion', '2024-03-01 10:00:00.250000',
            '2024-03-01 10:00:01', '{"item_id": "b1", "event": "conversion", "session_id": "s"}'),
        ('visitor', 'searches', null, '2024-03-01 09:00:00', '2024-03-01 09:00:01',
            '{"query": "子猫", "timestamp": "2024-03-01T09:00:00", "city": "Nara"}');
    pragma user_version = 1"""


def test_a_store_of_format_1_opens_whole_and_still_knows_its_retries(shop, client):
    EventStore(shop).file.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(EventStore(shop).file)) as old:
        old.executescript(FORMAT_1)
    tell(client, [{"item_id": "b1", "event": "conversion", "event_id": "e1"}])
    bought = {"item_id": "b1", "event": "conversion", "session_id": "s"}
    expected = Request(
        user_id="visitor",
        events=[bought | {"timestamp": "2024-03-01 10:00:00.25"}],
        searches=[{"query": "子猫", "timestamp": "2024-03-01 09:00", "city": "Nara"}],
    )
    assert known(shop).model_dump() == expected.model_dump()
