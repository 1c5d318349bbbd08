import asyncio
import re
import sqlite3
from contextlib import closing

from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from okaeri.app.service.api import create_app
from okaeri.app.service.batching import Batcher, SlowLane
from okaeri.serving.event_store import EventStore
from okaeri.serving.exposures import Exposures
from okaeri.tasks.ab.control import start
from tests.service.helpers import ask, eventually, known, point_at, tell
from tests.sites import AS_OF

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
    ("recommend", b'{"user_id": "u", "searches": [{"q": "secret"}]}', "searches.0.q"),
    ("recommend", b'{"placement": "nowhere"}', "placement"),
    ("events", b'{"searches": [{"user_id": "u", "q": "secret"}]}', "searches.0.q"),
    ("events", b'{"events": [{"user_id": "u"}]}', "events.0.item_id"),
    ("events", b'{"events": [{"item_id": "b1"}]}', "events.0"),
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
        for path in ("/health", "/docs", "/docs/static/swagger-ui.css"):
            assert client.get(path).status_code == 200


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
        assert "Exposures wait in memory" in client.get("/health").text
    eventually(lambda: exposures.table()["user_id"].to_pylist() == ["first", "second"])


def test_lists_outlast_a_ruined_file_of_posted_events(shop, client):
    EventStore(shop).file.write_text("not a database" * 100)
    assert len(ask(client)) == 10
    assert "posted.sqlite" in client.get("/health").json()["problems"][0]
    posted = {"events": [{"user_id": "u", "item_id": "b1"}]}
    assert client.post("/v1/events", json=posted).status_code == 503
    assert "Posts are being refused" in client.get("/health").text
    EventStore(shop).file.unlink()
    tell(client, [{"item_id": "b1"}])
    ask(client)
    assert "posted.sqlite" not in client.get("/health").text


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


def test_health_and_metrics(shop, client):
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
    assert "days old" in client.get("/health").json()["problems"][0]


def test_the_reference_loads_nothing_from_elsewhere_and_its_examples_work(client):
    files = re.findall(r'(?:src|href)="(.*?)"', client.get("/docs").text)
    assert [client.get(file).status_code for file in files if file.startswith("/")] == [200] * 3
    assert len(files) == 3
    paths = client.get("/openapi.json").json()["paths"]
    for path in ("/v1/recommend", "/v1/events"):
        examples = paths[path]["post"]["requestBody"]["content"]["application/json"]["examples"]
        assert {client.post(path, json=one["value"]).status_code for one in examples.values()} == {
            200
        }


def test_a_heavy_request_is_answered_by_its_newest_searches(client):
    searches = [{"query": "ramen"}] * 900 + [{"query": "子猫 写真"}] * 100
    at = {"timestamp": "2024-03-01 10:00"}
    assert ask(client, searches=searches, **at) == ask(client, searches=searches[900:], **at)


def test_heavy_requests_take_turns():
    lane, steps = SlowLane(), []

    async def heavy(name):
        async with lane.turn():
            steps.append(name)
            await asyncio.sleep(0)
            steps.append(name)

    async def both():
        await asyncio.gather(heavy("a"), heavy("b"))

    asyncio.run(both())
    assert steps == list("aabb")
