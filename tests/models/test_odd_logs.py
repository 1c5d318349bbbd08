"""Logs that lack most of what the models look for still train, and give full lists."""

import re
from pathlib import Path

import pandas as pd
import pytest

import okaeri.sql
from okaeri.models.core.request import Request
from okaeri.models.storage.version import stamps
from okaeri.tasks.features.past import open_past
from okaeri.tasks.ingest import ingest
from okaeri.tasks.ingest.columns import ranked
from okaeri.tasks.ingest.names import OPTIONAL, REQUIRED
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
    recommender, validation = train(site(tmp_path, **log | {"settings": settings}))
    assert "general weights" in validation.fallbacks["similar"]
    for model_variant in recommender.model_variants:
        for request in (Request(user_id="u1"), Request(user_id="new", searches=[{"query": "y"}])):
            assert set(listed(recommender, request, *model_variant)) == set(log["events"].item_id)
    for kind in ("similar", "bought-together", "new-for-you", "trending"):
        request = Request(placement=kind, item_id="unknown")
        assert set(listed(recommender, request)) == set(log["events"].item_id)


def test_attributes_and_areas_may_be_called_anything_that_the_sql_calls_its_own(tmp_path):
    files = Path(okaeri.sql.__file__).parent.glob("[fnr]*/*.sql")
    code = re.sub("--.*", "", "".join(file.read_text("utf-8") for file in files))
    words = sorted(set(re.findall(r"\b[a-z_]{2,}\b", code)))

    def unclaimed(*kinds):
        ours = ((kind, name) for kind in kinds for name in (*REQUIRED[kind], *OPTIONAL[kind]))
        claimed = {
            word for kind, name in ours for tier in ranked(kind, name, words) for word in tier
        }
        return dict.fromkeys((word for word in words if word not in claimed), "x")

    areas = ["area", "kind", "level", "number", "partition", "popularity", "events", "position"]
    workspace = site(
        tmp_path,
        pd.concat([ORDERS.assign(event="view"), ORDERS.assign(event="conversion")]),
        {"areas": areas, "search_timing": "live", "neural": {"max_epochs": 1}},
        items={"item_id": [f"i{n}" for n in range(5)]} | unclaimed("items"),
        users={"user_id": ["u1", "u2"]} | unclaimed("users"),
        searches=ORDERS.assign(query="q", **dict.fromkeys(areas, "x")),
    )
    recommender, _ = train(workspace)
    request = Request(user_id="u1", where={"views": "x", "partition": "x"})
    assert set(listed(recommender, request)) == set(ORDERS.item_id)


def test_clicks_teach_nothing(tmp_path):
    click = views(("clicker", "banner", at(45))).assign(event="click", dwell_seconds=3)
    plain, clicked = (
        stamps(train(site(tmp_path / name, pd.concat(rows)), models=["revisit"])[0].artifacts)
        for name, rows in (("plain", [ORDERS]), ("clicked", [ORDERS, click]))
    )
    assert clicked == plain


def test_a_crawler_on_the_search_box_gives_the_encoder_no_pairs(tmp_path):
    typed = [("person", 0), ("person", 1), ("bot", 2), ("bot", 3), ("bot", 4)]
    searches = [{"user_id": user, "timestamp": at(1, n), "query": str(n)} for user, n in typed]
    workspace = site(tmp_path, ORDERS, searches=searches)
    with open_past(workspace, ingest(workspace), at(2).date()) as db:
        db.connection.sql("select n::text as query, n as number from range(5) t(n)").create(
            "queries"
        )
        pairs = db.run("neural/query_pairs", since=at(0), most_pairs=9, crawler_events=2)
        assert pairs.fetchall() == [(0, 1)]
