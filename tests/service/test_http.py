import asyncio
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from okaeri.app.demo.site import Rewound
from okaeri.app.service.api import create_app
from okaeri.app.service.batching import Batcher
from okaeri.models.core.request import Request
from okaeri.serving.event_store import EventStore
from okaeri.serving.exposures import Exposures
from okaeri.tasks.ab.control import start
from tests.service.helpers import eventually, point_at
from tests.sites import AS_OF


def ask(client, user="visitor", **fields):
    response = client.post("/v1/recommend", json={"user_id": user, **fields})
    assert response.status_code == 200, response.text
    return [item["item_id"] for item in response.json()["items"]]


def tell(client, events=(), searches=(), user="visitor"):
    kinds = {"events": events, "searches": searches}
    body = {kind: [{"user_id": user} | one for one in sent] for kind, sent in kinds.items()}
    assert client.post("/v1/events", json=body).json() == {k: len(v) for k, v in kinds.items()}


def known(shop, **fields):
    [request] = EventStore(shop).complete([Request(user_id="visitor", **fields)], since=AS_OF)
    return request


@pytest.mark.parametrize("ahead", [None, -60, 3600])
def test_a_posted_event_counts_in_the_very_next_answer(shop, client, ahead):
    first, second = ask(client)[:2]
    when = {"timestamp": str(shop.now() + timedelta(seconds=ahead))} if ahead else {}
    tell(client, [{"item_id": first} | when, {"item_id": second, "event": "conversion"} | when])
    assert first not in ask(client, exclude_seen=True, k=1000)
    assert second not in ask(client, exclude_bought=True, k=1000)
    assert ask(client, "another")[:2] == [first, second]


def test_a_posted_search_counts_like_the_requests_own(shop, client):
    search = {"query": "子猫 写真", "timestamp": "2024-03-01 09:00"}
    tell(client, searches=[search])
    told, carried, neither = (
        client.post("/v1/recommend", json=body | {"timestamp": "2024-03-01 10:00"}).json()
        for body in (
            {"user_id": "visitor"},
            {"user_id": "b", "searches": [search]},
            {"user_id": "c"},
        )
    )
    assert told == carried != neither


def test_nothing_counts_twice(shop, client):
    view = {"item_id": "b1", "timestamp": "2024-03-01T00:00:00Z"}
    for _ in range(2):
        tell(client, [view | {"event_id": 1}], [{"query": "q", "event_id": 1}])
    tell(client, [{"item_id": "b2", "timestamp": "2024-02-29 23:59"}])  # the version has that day
    assert [event.item_id for event in known(shop).events] == ["b1"]
    assert len(known(shop).searches) == 1
    assert len(known(shop, events=[view]).events) == 1
    assert known(shop, item_id="b1", timestamp="2024-03-01 09:00:01").events == []
    assert len(known(shop, item_id="b1", timestamp="2024-03-01 09:05").events) == 1
    tell(client, [{"item_id": "b1", "event": "click", "timestamp": "2024-03-01T00:00:01Z"}])
    [click] = known(shop, item_id="b1", timestamp="2024-03-01 09:00:02").events
    assert click.event == "click"


def test_the_lines_of_one_order_may_share_an_event_id(shop, client):
    order = [{"item_id": item, "event": "conversion", "event_id": 7} for item in ("b1", "b2")]
    for _ in range(2):
        tell(client, order)
    assert [event.item_id for event in known(shop).events] == ["b1", "b2"]


def test_posted_events_are_kept_for_their_days_and_no_longer(shop, client):
    tell(client, [{"item_id": "b1"}])
    for days, left in ((29, 1), (31, 0)):
        EventStore(Rewound.to(shop, shop.now() + timedelta(days))).prune()
        assert len(known(shop).events) == left


BAD = [
    ("recommend", b"{", "body"),
    ("recommend", b"\xff", "body"),
    ("recommend", b"[" * 100_000, "body"),
    ("recommend", b'{"user_id": ""}', "user_id"),
    ("recommend", b'{"user_id": "\\ud800"}', "body"),
    ("recommend", b'{"user_id": "u", "k": 1001}', "k"),
    ("recommend", b'{"user_id": "u", "kk": 1}', "kk"),
    ("recommend", b'{"user_id": "u", "exclude": [' + b'"a",' * 1000 + b'"a"]}', "exclude"),
    ("recommend", b'{"user_id": "u", "where": {"colour": "red"}}', "where.colour"),
    ("recommend", b'{"user_id": "u", "where": {"price": null}}', "where.price"),
    ("recommend", b'{"user_id": "u", "searches": [{"query": ["secret"]}]}', "searches.0.query"),
    ("events", b'{"events": [{"user_id": "u"}]}', "events.0.item_id"),
    (
        "events",
        b'{"events": [{"user_id": "visitor", "item_id": "b1"}],'
        b' "searches": [{"user_id": "u", "query": "secret", "timestamp": "2150-01-01"}]}',
        "searches.0.timestamp",
    ),
]


def test_a_bad_request_is_told_its_field_and_leaves_nothing_behind(shop, client):
    for route, body, field in BAD:
        response = client.post(f"/v1/{route}", content=body)
        assert (response.status_code, response.json()["detail"].split(":")[0]) == (422, field)
        assert "secret" not in response.text
    assert client.post("/v1/events", content=b" " * 1_048_577).status_code == 413
    assert known(shop).events == []


def test_a_page_from_elsewhere_cannot_call_a_service_without_a_key(shop, client):
    body = {"events": [{"user_id": "visitor", "item_id": "b1"}]}
    for headers in (
        {"origin": "http://shop.example"},
        {"origin": "http://localhost:3000"},
        {"origin": "null"},
        {"host": "shop.example:8000"},
        {"host": "localhost.shop.example", "origin": "http://localhost.shop.example"},
    ):
        assert client.post("/v1/events", json=body, headers=headers).status_code == 403
        assert client.get("/health", headers=headers).status_code == 403
    assert known(shop).events == []
    for headers in ({"origin": "http://localhost:8000"}, {"host": "[::1]:8000"}):
        assert client.get("/health", headers=headers).status_code == 200


def test_a_service_with_a_key_demands_it(shop):
    with TestClient(create_app(shop, key="right"), base_url="http://shop.example") as client:
        for headers, status in (
            ({}, 401),
            ({"authorization": "Bearer wrong"}, 401),
            ({"authorization": "Bearer right"}, 200),
            ({"x-api-key": "right"}, 200),
        ):
            for path, body in (("/v1/recommend", {"user_id": "u"}), ("/v1/events", {})):
                assert client.post(path, json=body, headers=headers).status_code == status
            assert client.get("/metrics", headers=headers).status_code == status
        assert client.get("/health").status_code == 200


def test_it_starts_without_a_version_and_serves_the_first(shop):
    point_at(shop, None)
    with TestClient(create_app(shop), base_url="http://localhost") as client:
        response = client.post("/v1/recommend", json={"user_id": "u"})
        assert (response.status_code, client.get("/health").status_code) == (503, 503)
        assert "okaeri train" in response.text
        point_at(shop, "v1")
        eventually(lambda: client.get("/health").status_code == 200)
        assert len(ask(client)) == 10


def test_a_busy_exposure_file_costs_neither_the_answer_nor_the_exposure(shop, client):
    exposures = Exposures(shop, start(shop).test)
    eventually(lambda: client.get("/health").json()["ab_test"])
    ask(client, "first")
    with closing(sqlite3.connect(exposures.file)) as other:
        other.execute("begin immediate")
        assert len(ask(client, "second")) == 10
        assert client.get("/health").json()["status"] == "degraded"
    eventually(lambda: exposures.table()["user_id"].to_pylist() == ["first", "second"])


def test_lists_outlast_a_ruined_file_of_posted_events(shop, client):
    EventStore(shop).file.write_text("not a database" * 100)
    assert len(ask(client)) == 10
    assert "posted.sqlite" in client.get("/health").json()["problems"][0]
    posted = {"events": [{"user_id": "u", "item_id": "b1"}]}
    assert client.post("/v1/events", json=posted).status_code == 503


def test_those_who_wait_together_are_handled_together_and_fail_alone():
    batches = []

    async def invert(numbers):
        batches.append(numbers)
        return [1 / number for number in numbers]

    async def submit_all():
        batcher = Batcher(invert)
        return await asyncio.gather(*map(batcher.submit, [2, 0, 4]), return_exceptions=True)

    half, failure, quarter = asyncio.run(submit_all())
    assert (batches[0], half, type(failure), quarter) == ([2, 0, 4], 0.5, ZeroDivisionError, 0.25)


def test_health_metrics_and_docs(shop, client):
    def samples():
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    ask(client)
    before = samples()
    ask(client)
    counted = ("okaeri_requests_total", "/v1/recommend", "200")
    assert samples()[counted] == before[counted] + 1
    assert before["okaeri_version", "v1"] == 1
    age = client.get("/health").json()["age_seconds"]
    assert age // 86_400 == (shop.now().date() - AS_OF).days
    page = client.get("/docs").text
    assert "exclude_bought" in page
    assert "https://" not in page
