"""The feature SQL: given rows, and expected rows."""

from datetime import datetime

import numpy as np
import pytest

from okaeri.models.core.request import Request
from okaeri.models.retrieval.opened_next import OpenedNextRetriever
from okaeri.models.storage.tables import Table
from okaeri.tasks.features.past import CRAWLER_EVENTS
from okaeri.tasks.training.learning import learn_component
from okaeri.tasks.training.network import make_examples, read_examples
from tests.models.helpers import at, batch_of, features_at, linked_from, profile_of, views

SIX = ["views", "sessions", "dwell", "view_order", "session_order", "days"]


def profile(features, user_id="u"):
    return profile_of(batch_of(features.state(), Request(user_id=user_id)))


def popularity(features):
    state = features.state()
    ids = state.items["item_id"].to_pylist()
    return dict(zip(ids, state.popularity["popularity"].tolist(), strict=False))


def test_the_first_papers_worked_example(tmp_path):
    visits = {
        datetime(2012, 6, 12): [("1", 5), ("2", 40), ("2", 42), ("3", 50), ("3", 7)],
        datetime(2012, 6, 23): [("2", 71), ("3", 3), ("3", 60), ("3", 40)],
        datetime(2012, 7, 2): [("4", 200), ("4", 77)],
    }
    rows = [
        ("u", item, day.replace(hour=9, minute=5 * step), seconds)
        for day, viewed in visits.items()
        for step, (item, seconds) in enumerate(viewed)
    ]
    events = views(*rows, columns=("user_id", "item_id", "timestamp", "dwell_seconds"))
    found = profile(features_at(tmp_path, datetime(2012, 7, 18), events))
    assert found[SIX].to_numpy().tolist() == [
        [1, 1, 5_000, 4, 3, 36],
        [3, 2, 153_000, 3, 2, 25],
        [5, 2, 160_000, 2, 2, 25],
        [2, 1, 277_000, 1, 1, 16],
    ]


def test_a_visit_ends_after_thirty_idle_minutes_and_its_last_view_has_no_dwell(tmp_path):
    events = views(
        ("u", "a", at(0)), ("u", "b", at(0, 30)), ("u", "a", at(0, 60.1)), ("v", "a", at(0, 61))
    )
    found = profile(features_at(tmp_path, at(1), events))
    assert found[SIX].to_numpy().tolist() == [[2, 2, 1_800_000, 1, 1, 1], [1, 1, 0, 2, 2, 1]]


def test_session_ids_decide_visits_where_there_are_any(tmp_path):
    rows = [("u", "a", at(0), "s1"), ("u", "b", at(0, 90), "s1"), ("u", "a", at(0, 91), "s2")]
    events = views(*rows, columns=("user_id", "item_id", "timestamp", "session_id"))
    found = profile(features_at(tmp_path, at(1), events))
    assert found[["sessions", "dwell", "session_order"]].to_numpy().tolist() == [
        [2, 90 * 60_000, 1],
        [1, 0, 2],
    ]


def test_in_a_log_of_dates_a_day_is_a_visit_and_identical_rows_are_repeat_views(tmp_path):
    events = views(("u", "a", at(0)), ("u", "b", at(2)), ("u", "b", at(2)), ("u", "c", at(2)))
    found = profile(features_at(tmp_path, at(3), events))
    assert found[SIX].to_numpy().tolist() == [
        [1, 1, 0, 2, 2, 3],
        [2, 1, 0, 1, 1, 1],
        [1, 1, 0, 1, 1, 1],
    ]


def test_the_cut_and_the_year_before_it_bound_what_is_observed(tmp_path):
    times = {"older": at(35, -0.01), "first": at(35), "last": at(400, -0.01), "future": at(400)}
    events = views(*(("u", item, timestamp) for item, timestamp in times.items()))
    assert list(profile(features_at(tmp_path, at(400), events)).index) == ["first", "last"]


def test_a_purchase_is_remembered_for_ever_and_is_no_view(tmp_path):
    rows = [
        ("u", "old", at(0), "conversion"),
        ("u", "a", at(399), "view"),
        ("u", "b", at(399), "click"),
    ]
    events = views(*rows, columns=("user_id", "item_id", "timestamp", "event"))
    batch = batch_of(features_at(tmp_path, at(400), events).state(), Request(user_id="u"))
    assert batch.item_ids(batch.bought).to_pylist() == ["old"]
    assert list(profile_of(batch).index) == ["a"]


def test_popularity_is_last_weeks_visitors_for_each_day_listed(tmp_path):
    events = views(
        *((f"u{n}", item, at(9)) for n in range(4) for item in ("old", "new")),
        ("u0", "stale", at(3, -0.01)),
        ("u0", "edge", at(3)),
    )
    items = {"item_id": ["old", "new", "stale", "edge"], "listed_from": [at(0), at(8), None, None]}
    found = popularity(features_at(tmp_path, at(10), events, items=items))
    assert found["new"] == pytest.approx(found["old"] / 4 * (1 + 3 * 7 / 2))
    assert found["edge"] == pytest.approx(found["old"] / 4)
    assert found["stale"] == 0


def test_one_user_cannot_make_an_item_popular(tmp_path):
    events = views(
        *((f"u{n}", "liked", at(0)) for n in range(2)),
        *(("fan", "reloaded", at(0, n / 10)) for n in range(500)),
        *(("crawler", "crawled", at(0, n / 100)) for n in range(CRAWLER_EVENTS + 1)),
    )
    items = {"item_id": ["liked", "reloaded", "crawled"], "listed_from": [None, at(0), None]}
    found = popularity(features_at(tmp_path, at(1), events, items=items))
    assert found["liked"] > found["reloaded"] > found["crawled"] == 0


def test_coviews_are_shares_of_an_items_viewers(tmp_path):
    baskets = {"u": "ab", "v": "abc", "w": "cd"}
    events = views(*((user, item, at(1, -1e-4)) for user in baskets for item in baskets[user]))
    state = features_at(tmp_path, at(1), events).state()
    found = linked_from(state, state.coviews, "a")
    assert list(found) == ["b", "c"]
    assert found == pytest.approx({"b": 2 / (2 + 30), "c": 1 / (2 + 30)})


def test_transitions_join_one_users_views_that_are_apart_in_time(tmp_path):
    events = views(
        *(("u", item, at(0, minute)) for minute, item in enumerate("aabab")),
        ("v", "a", at(0)),
        ("v", "same instant", at(0)),
        ("w", "a", at(0)),
        ("x", "another user", at(0, 5)),
    )
    features = features_at(tmp_path, at(1), events)
    found = linked_from(
        features.state(), Table(learn_component(features, OpenedNextRetriever) / "links"), "a"
    )
    assert found == pytest.approx({"b": 0.95 / (0.95 + 2)}, abs=0.01)


def examples(features):
    ids = np.array([*features.state().items["item_id"].to_pylist(), ""])
    made = read_examples(make_examples(features))
    return [
        "".join(ids[past][::-1]) + ">" + ids[target]
        for past, target in zip(made.history, made.target, strict=True)
    ]


def test_views_at_one_instant_are_never_each_others_history(tmp_path):
    events = views(
        ("u", "a", at(0)),
        ("u", "b", at(0)),
        ("u", "c", at(1)),
        ("u", "d", at(1)),
        ("u", "d", at(1)),
    )
    assert examples(features_at(tmp_path, at(2), events)) == [">a", ">b", "ab>c", "ab>d"]


def test_a_reload_is_no_target_and_history_reaches_before_the_window(tmp_path):
    events = views(
        *(("u", item, at(day)) for day, item in enumerate("abcdefghijkkl")), ("v", "l", at(13))
    )
    features = features_at(tmp_path, at(14), events, cut={"targets_from": at(10).date()})
    assert examples(features) == ["abcdefghij>k", "cdefghijkk>l", ">l"]


def test_view_order_leaves_no_gap_after_a_tie(tmp_path):
    events = views(("u", "a", at(0)), ("u", "b", at(1)), ("u", "c", at(1)))
    assert profile(features_at(tmp_path, at(2), events))["view_order"].tolist() == [2, 1, 1]


def test_a_stored_history_is_the_last_ten_views(tmp_path):
    events = views(*(("u", item, at(0, minute)) for minute, item in enumerate("abcdefghijkl")))
    batch = batch_of(features_at(tmp_path, at(1), events).state(), Request(user_id="u"))
    assert "".join(batch.item_ids(batch.history.rows["item"]).to_pylist()) == "lkjihgfedc"


def test_an_item_listed_from_the_cut_on_is_unknown_to_training(tmp_path):
    items = {"item_id": ["a", "before", "from"], "listed_from": [at(0), at(1, -1), at(1)]}
    state = features_at(tmp_path, at(1), views(("u", "a", at(0))), items=items).state()
    assert state.items["item_id"].to_pylist() == ["a", "before"]


def test_only_the_strongest_coviews_are_kept(tmp_path):
    pairs = [(f"u{n}", f"i{min(n, 60)}") for n in range(62)]
    events = views(*((user, item, at(0)) for user, other in pairs for item in ("a", other)))
    state = features_at(tmp_path, at(1), events).state()
    kept = list(linked_from(state, state.coviews, "a"))
    assert kept == ["i60", *sorted(f"i{n}" for n in range(60))[:29]]


def test_a_cut_before_the_first_view_has_no_profiles(tmp_path):
    bought = views(("u", "a", at(0))).assign(event="conversion")
    assert profile(features_at(tmp_path, at(1), bought)).empty


def test_a_query_leads_to_the_first_item_opened_after_it_within_half_an_hour(tmp_path):
    opened = [("u", "same instant", 0), ("u", "first", 1), ("u", "second", 2)]
    opened += [("v", "in time", 30), ("w", "too late", 30.1)]
    events = views(*((user, item, at(0, minute)) for user, item, minute in opened))
    searches = {"user_id": list("uvw"), "timestamp": at(0), "query": "q"}
    with features_at(tmp_path, at(1), events, searches=searches).open() as db:
        db.connection.execute("create table queries as select 'q' as query, 0 as number")
        rows = db.records("neural/opened_after_query", since=at(0), until=at(1))
    assert sorted(row["item_id"] for row in rows) == ["first", "in time"]


def test_only_a_users_latest_views_become_examples_and_transitions(tmp_path):
    events = views(*(("guest", f"i{n:04}", at(0, n / 10)) for n in range(3_000)))
    features = features_at(tmp_path, at(1), events)
    assert len(examples(features)) == 200
    assert len(Table(learn_component(features, OpenedNextRetriever) / "links").rows) == 200


def test_a_basket_is_an_order_or_else_a_visit(tmp_path):
    rows = [
        ("a", 0, "o1"),
        ("b", 99, "o1"),
        ("c", 1, "o2"),
        ("d", 2, None),
        ("e", 32, None),
        ("f", 63, None),
    ]
    events = views(
        *(("u", item, at(0, minute), order, "conversion") for item, minute, order in rows),
        columns=("user_id", "item_id", "timestamp", "order_id", "event"),
    )
    with features_at(tmp_path, at(1), events).open() as db:
        query = "from baskets(events, 'conversion', date '2020-01-01', true)"
        found = db.connection.sql(query).aggregate(
            "string_agg(item_id, '' order by item_id)", "basket"
        )
        assert sorted(found.fetchall()) == [("ab",), ("c",), ("de",), ("f",)]
