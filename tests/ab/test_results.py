"""Planted lists, clicks and orders must come out of `okaeri results` exactly."""

import sqlite3
from contextlib import closing
from datetime import date

import pytest

from okaeri.app.demo.site import Rewound
from okaeri.serving import recorded_lists
from okaeri.serving.event_store import EventStore
from okaeri.serving.posting import Posting
from okaeri.serving.recorded_lists import (
    ListRecorder,
    RecordedLists,
    ServedList,
    new_recommendation_id,
)
from okaeri.tasks.results import placement_results
from tests.ab.helpers import at, event, workspace_over


def served(when, user_id, placement, items, anonymous_id=None):
    identity = new_recommendation_id()
    return ServedList(identity, at(when), user_id, anonymous_id, placement, None, "v1", list(items))


def results(folder, lists, exported, posted=(), days=30):
    workspace = workspace_over(folder, exported, today=20)
    with closing(RecordedLists(workspace)) as store:
        store.add(lists)
    with closing(EventStore(workspace)) as store:
        store.add(store.rows(Posting(events=list(posted))))
    return placement_results(workspace, days)


def figures(found):
    return {
        row.placement: (row.lists, row.clicks, row.orders, row.revenue) for row in found.placements
    }


def bought(user_id, when, item_id, order_id, price, **more):
    return event(user_id, when, "conversion", item_id, order_id=order_id, price=price, **more)


def test_an_event_belongs_to_the_list_that_it_names_or_else_to_the_latest(tmp_path):
    home = served("01 10:00", "ann", "home", "abc")
    page = served("02 10:00", "ann", "page", "bcd")
    guests = served("02 10:00", None, "guests", "a")
    events = [
        event("ann", "01 09:59", "view", "a"),  # before any list
        event("ann", "01 10:01", "click", "b"),
        event("ann", "01 10:01:02", "view", "b"),  # the same click
        event("ann", "02 10:01", "view", "c"),  # the later list showed it too
        event("ann", "02 10:02", "view", "z"),  # no list showed it
        event("bob", "02 10:03", "view", "d"),  # shown to somebody else
        event("ann", "02 10:04", "cart", "d"),
        bought("ann", "03 10:00", "b", "o1", 10.0, recommendation_id=home.recommendation_id),
        bought("ann", "03 10:00", "c", "o1", 5.0, quantity=2, recommendation_id="undefined"),
        bought("ann", "03 10:00", "d", "o1", 1.0),
        bought("ann", "03 10:00", "z", "o1", 100.0),
        bought("ann", "08 10:01", "a", "o2", 100.0),  # a minute past the window
        bought("cat", "19 10:00", "a", "o3", 7.0, recommendation_id=guests.recommendation_id),
    ]
    found = results(tmp_path, [home, page, guests, served("02 11:00", "bob", "home", "")], events)
    assert figures(found) == {"page": (1, 1, 1, 11), "home": (2, 1, 1, 10), "guests": (1, 0, 1, 7)}
    assert [(row.day.day, row.placement, row.revenue) for row in found.days] == [
        (1, "home", 10),
        (2, "guests", 7),
        (2, "home", 0),
        (2, "page", 11),
    ]


def test_fewer_days_never_move_credit_to_another_list(tmp_path):
    early, late = served("18 23:00", "ann", "early", "a"), served("19 10:00", "ann", "late", "a")
    order = bought("ann", "19 11:00", "a", "o1", 10.0, recommendation_id=early.recommendation_id)
    assert figures(results(tmp_path, [early, late], [order], days=2)) == {"late": (1, 0, 0, 0)}


def test_an_event_that_is_both_posted_and_exported_counts_once(tmp_path):
    home, page = served("01 10:00", "ann", "home", "abcd"), served("01 10:30", "ann", "page", "a")
    exported = [
        bought("ann", "01 12:00", "a", "o1", 1.0),
        bought("ann", "01 13:00", "b", None, 10.0),
        bought("ann", "02", "c", None, 100.0),  # a date without a time
    ]
    posted = [
        bought("ann", "01 11:40", "a", "o1", 1.0, recommendation_id=home.recommendation_id),
        bought("ann", "01 13:00:02", "b", None, 10.0),
        bought("ann", "02 15:00", "c", None, 100.0),
        bought("ann", "03 15:00", "d", "o2", 1000.0),  # not exported yet
        event("ann", "03 14:00", "view", "d"),
    ]
    found = results(tmp_path, [home, page], exported, posted)
    assert figures(found) == {"home": (1, 1, 4, 1111), "page": (1, 0, 0, 0)}


def test_a_return_comes_off_the_list_that_sold_the_item(tmp_path):
    lists = [served("01 10:00", "ann", "home", "a"), served("05 10:00", "ann", "page", "a")]
    events = [
        bought("ann", "01 11:00", "a", "o1", 10.0, quantity=3),
        bought("ann", "05 11:00", "a", "o2", 8.0, quantity=2),
        event("ann", "15 11:00", "return", "a", order_id="o1", quantity=2),
        event("ann", "16 11:00", "return", "a", order_id="credit note"),
        bought("ann", "05 10:10", "a", "o3", 50.0),
        bought("ann", "05 10:10", "a", "o3", 40.0),
        event("ann", "05 13:00", "return", None, order_id="o3"),  # the whole order
    ]
    found = results(tmp_path, lists, events)
    assert figures(found) == {"home": (1, 0, 1, 10), "page": (1, 0, 2, 8)}


def test_a_cookie_and_its_only_login_are_one_visitor(tmp_path):
    lists = [served("01 10:00", None, name, "a", anonymous_id=name) for name in ("own", "shared")]
    events = [
        bought("ann", "01 11:00", "a", "o1", 10.0, anonymous_id="own"),
        bought("bob", "01 11:00", "a", "o2", 10.0, anonymous_id="shared"),
        event("cat", "01 09:00", "view", "z", anonymous_id="shared"),
    ]
    found = results(tmp_path, lists, events)
    assert figures(found) == {"own": (1, 0, 1, 10), "shared": (1, 0, 0, 0)}


def test_lists_are_pruned_after_keep_days_and_erased_with_their_visitor(tmp_path):
    workspace = Rewound.to(workspace_over(tmp_path, []), date(2021, 4, 1))
    assert placement_results(workspace).placements == []
    store = RecordedLists(workspace)
    store.add(
        [
            served("01 10:00", "old", "home", "a"),
            served("03 10:00", None, "home", "a", anonymous_id="the-cookie"),
            served("03 10:05", "the-login", "home", "a", anonymous_id="the-cookie"),
            served("03 10:05", "another", "home", "a"),
        ]
    )
    store.prune()
    assert recorded_lists.erase(workspace, ["the-login"]).lists == 2
    assert store.table()["user_id"].to_pylist() == ["another"]
    assert not any(b"the-" in file.read_bytes() for file in store.file.parent.iterdir())


def test_lists_wait_in_bounded_memory_while_the_store_is_busy(tmp_path, monkeypatch):
    monkeypatch.setattr(recorded_lists, "MOST_WAITING_BYTES", 50_000)
    workspace = workspace_over(tmp_path, [])
    recorder, store = ListRecorder(workspace), RecordedLists(workspace)
    store.add([served("01 10:00", "ann", "home", "a")])
    with closing(sqlite3.connect(store.file)) as other:
        other.execute("begin immediate")
        recorder.add(served("01 10:00", "ann", "home", "a") for _ in range(1000))
        recorder.flush()
        assert "not being recorded" in recorder.problem
    recorder.flush()
    waited = len(store.table()) - 1
    assert (recorder.problem, waited) == (None, pytest.approx(90, abs=20))
    recorder.add([served("01 10:00", "ann", "home", "a")])
    recorder.flush()
    assert len(store.table()) == waited + 2
