from types import SimpleNamespace

import numpy as np
import pytest

from okaeri.models.objectives.next import NextItem
from okaeri.tasks.evaluation.metrics import Ranks, interval
from okaeri.tasks.evaluation.replay import replay_days
from okaeri.tasks.ingest import ingest
from tests.models.helpers import at, cut_at, views
from tests.sites import site

COLUMNS = ("user_id", "item_id", "timestamp", "event")


def replay(folder, goal, *rows, **tables):
    workspace = site(folder, views(*rows, columns=COLUMNS), {}, **tables)
    return replay_days(workspace, ingest(workspace), cut_at(at(1).date()), at(2).date(), [goal])[
        goal
    ]


def test_a_next_request_knows_only_what_came_strictly_before_it(tmp_path):
    steps = [("a", at(0)), ("b", at(1)), ("b", at(1, 1)), ("a", at(1, 2)), ("c", at(2))]
    searches = {"user_id": "u", "timestamp": [at(0), at(1), at(1, 2)], "query": ["x", "y", "z"]}
    made = replay(tmp_path, "next", *(("u", *step, "view") for step in steps), searches=searches)
    first, second = made.requests
    assert made.item_ids.to_pylist() == ["b", "a"]
    assert (made.seen.tolist(), made.history.tolist()) == ([False, True], [1, 3])
    assert (first.exclude, first.events, first.searches) == (["a"], [], [])
    assert (second.exclude, [event.item_id for event in second.events]) == (["b"], ["b", "b"])
    assert [search.query for search in second.searches] == ["y"]
    assert not second.searches[0].model_extra


@pytest.fixture
def window(tmp_path):
    return replay(
        tmp_path,
        "window",
        *((user, "a", at(0), "view") for user in ("u", "v", "gone")),
        *(("u", item, at(1), "view") for item in "abc"),
        *(("u", item, at(1), "conversion") for item in "cd"),
        ("v", "b", at(1), "view"),
        ("newcomer", "a", at(1), "view"),
    )


def test_a_window_asks_for_returning_users_and_wants_all_that_they_touch(window):
    assert [request.user_id for request in window.requests] == ["u", "v"]
    assert window.item_ids.to_pylist() == ["a", "b", "c", "d", "b"]
    assert window.seen.tolist() == [True, False, False, False, False]
    assert window.bought.tolist() == [False, False, True, True, False]
    assert window.weight.tolist() == [1, 1, 3, 3, 1]


def test_metrics_on_a_worked_example(window):
    outcome = Ranks(window, rank=np.array([2, 6, 5, np.inf, 20]))
    assert outcome.metrics() == pytest.approx(
        {
            "mrr": (1 / 2 + 1 / 20) / 2,
            "recall_at_1": 0,
            "recall_at_5": (2 / 4 + 0) / 2,
            "recall_at_20": (3 / 4 + 1) / 2,
            "hit_rate_at_5": 1 / 2,
            "hits_at_5": 2,
            "accuracy": (30 + 1) / ((30 + 12 + 2) + 1),
        }
    )
    assert outcome.slices()["seen"]["mrr"] == 1 / 2
    assert outcome.slices()["unseen"]["mrr"] == pytest.approx((1 / 5 + 1 / 20) / 2)


def test_an_interval_resamples_users_not_requests():
    values = np.random.default_rng(0).random(100)
    once = interval(values, SimpleNamespace(user=np.arange(100), objective=NextItem))
    assert once.high - once.low == pytest.approx(2 * 1.96 * values.std() / 10, rel=0.1)
    repeated = interval(
        values.repeat(9), SimpleNamespace(user=np.arange(100).repeat(9), objective=NextItem)
    )
    assert repeated.model_dump() == pytest.approx(once.model_dump())


def test_of_the_views_at_one_instant_only_one_is_asked_about(tmp_path):
    made = replay(tmp_path, "next", *(("u", item, at(1), "view") for item in "abc"))
    assert [(request.events, request.exclude) for request in made.requests] == [([], [])]


def test_no_item_is_the_target_of_its_instants_more_often_than_another(tmp_path):
    rows = [(f"u{n}", item, at(1), "view") for n in range(400) for item in "abcd"]
    targets = replay(tmp_path, "next", *rows).item_ids.to_pylist()
    assert [targets.count(item) for item in "abcd"] == pytest.approx([100] * 4, abs=30)


def test_a_replayed_request_has_all_that_a_live_one_would(tmp_path):
    rows = [("view", 0, 4.5), ("conversion", 1, None), ("view", 2, None)]
    events = views(
        *(("u", f"i{minute}", at(1, minute), kind, "s1", dwell) for kind, minute, dwell in rows),
        columns=(*COLUMNS, "session_id", "dwell_seconds"),
    )
    workspace = site(tmp_path, events)
    made = replay_days(workspace, ingest(workspace), cut_at(at(1).date()), at(2).date(), ["next"])
    found = [(e.event, e.session_id, e.dwell_seconds) for e in made["next"].requests[1].events]
    assert found == [("view", "s1", 4.5), ("conversion", "s1", None)]


def test_no_user_has_more_than_thirty_requests(tmp_path):
    rows = [("guest", f"i{n}", at(1, n / 10), "view") for n in range(9_000)]
    made = replay(tmp_path, "next", *rows, ("u", "a", at(1), "view"))
    assert np.bincount(made.user).tolist() == [30, 1]


def test_an_order_gives_carts_whose_targets_are_its_other_items(tmp_path):
    made = replay(tmp_path, "basket", *(("u", item, at(1), "view") for item in "abc"))
    assert [len(request.cart) for request in made.requests] == [1, 2]
    for at_request, request in enumerate(made.requests):
        rest = made.item_ids.filter(made.request_index == at_request).to_pylist()
        assert sorted(request.cart + rest) == ["a", "b", "c"]
