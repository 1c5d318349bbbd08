"""Logs that lack most of what the models look for still train, and give full lists."""

import pytest

from okaeri.models.request import Request
from tests.models.helpers import at, listed, views
from tests.sites import site, train

ORDERS = views(*((f"u{n % 7}", f"i{n % 5}", at(40 + n % 9, n)) for n in range(60)))
ODD_LOGS = {
    "purchases alone": {"events": ORDERS.assign(event="conversion")},
    "three views of one item": {"events": views(*((f"u{day}", "i0", at(day)) for day in range(3)))},
    "the longest ids and text": {
        "events": ORDERS.assign(user_id=ORDERS.user_id * 256, item_id=ORDERS.item_id * 256),
        "searches": ORDERS.assign(user_id=ORDERS.user_id * 256, query="あ" * 1000, city="x" * 2000),
        "items": {"item_id": [f"i{n}" * 256 for n in range(5)], "city": "x" * 2000},
        "settings": {"areas": ["city"], "search_timing": "live"},
    },
    "one search, long before any view": {
        "events": ORDERS,
        "searches": {"user_id": ["u1"], "timestamp": [at(0)], "query": ["x"]},
    },
    "searches for areas alone": {
        "events": ORDERS,
        "searches": {"user_id": ["u1"], "timestamp": [at(30)], "query": [""], "city": ["Kobe"]},
        "items": {"item_id": [f"i{n}" for n in range(5)], "city": "Kobe"},
        "settings": {"areas": ["city"]},
    },
}


@pytest.mark.parametrize("name", ODD_LOGS)
def test_every_model_answers(tmp_path, name):
    log = ODD_LOGS[name]
    settings = {"neural": {"max_epochs": 1}} | log.get("settings", {})
    recommender, _ = train(site(tmp_path, **log | {"settings": settings}))
    for choice in recommender.choices:
        for request in (Request(user_id="u1"), Request(user_id="new", searches=[{"query": "y"}])):
            assert set(listed(recommender, request, *choice)) == set(log["events"].item_id)
