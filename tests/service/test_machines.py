"""One machine that trains and two that only serve, with S3 and PostgreSQL servers on loopback."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Event

import httpx
import pytest
from fastapi.testclient import TestClient

from okaeri import Recommender
from okaeri.app.service.api import create_app
from okaeri.serving.ab_test import latest_test
from okaeri.serving.event_store import EventStore
from okaeri.serving.exposures import Exposures
from okaeri.serving.recorded_lists import RecordedLists
from okaeri.serving.shared import mirror, replica
from okaeri.tasks.runtime.stores import open_database
from okaeri.workspace import Workspace
from tests.ingest.test_remote import postgres, s3  # noqa: F401
from tests.service.helpers import (
    add_version,
    ask,
    eventually,
    point_at,
    serving,
    tell,
    write_settled,
)
from tests.sites import AS_OF

NOON = {"timestamp": "2024-03-01T03:00:00Z"}


def share(shop, followers, settings):
    """The shop with these settings added, and workspaces that have nothing else."""
    with (shop.root / "okaeri.toml").open("a", encoding="utf-8") as file:
        file.write(f"\n{settings}")
    for folder in followers:
        folder.mkdir()
        write_settled(folder / "okaeri.toml", settings)
    return [Workspace.open(folder) for folder in (shop.root, *followers)]


def stored_text(workspace):
    return b"".join(file.read_bytes() for file in workspace.root.rglob("*.sqlite*"))


def test_a_machine_without_logs_serves_what_is_published(shop, run, tmp_path):
    settings = f"[operations]\nversions_url = 'file://{tmp_path}/store'"
    shop, follower = share(shop, [tmp_path / "follower"], settings)
    with TestClient(create_app(follower), base_url="http://localhost") as client:
        assert client.get("/health").status_code == 503
        items = shop.root / "logs" / "items.csv"
        write_settled(items, items.read_text("utf-8") + "fresh,Fresh,Author,Pets,900,2020-01-01,\n")
        write_settled(shop.root / "blocked.txt", "b1")
        write_settled(shop.root / "placements.toml", "home.pin = [{item_id = 'fresh'}]")
        assert run("items", "accept")[0] == 0
        eventually(lambda: client.get("/health").status_code == 200)
        asked = {"placement": "home", "k": 1000} | NOON
        there = list(Recommender(shop).recommend([asked | {"user_id": "u1"}])["item_id"])
        assert (there[0], "b1" in there) == ("fresh", False)
        eventually(lambda: follower.settings.timezone == "Asia/Tokyo")
        assert ask(client, "u1", **asked) == there
        login = "okaeri", follower.secret
        assert client.get("/console/explore", auth=login).status_code == 200
        assert "has no logs" in client.get("/console/results", auth=login).text

        add_version(shop, "v2")
        (shop.root / "blocked.txt").unlink()
        assert run("rollback", "v2")[0] == 0
        eventually(lambda: client.get("/health").json()["version"] == "v2")
        eventually(lambda: "b1" in ask(client, k=1000))
        eventually(lambda: not (follower.versions / "v1").exists())
    code, _, error = run("rollback", folder=follower.root)
    assert (code, "machine that trains" in error) == (2, True)
    assert "v2" in run("status", folder=follower.root)[1]
    (tmp_path / "store").rename(tmp_path / "gone")
    assert Recommender(follower.root).version == "v2"


@pytest.mark.services
def test_two_servers_act_as_one(shop, run, tmp_path, s3, postgres):  # noqa: F811
    def administer(statement):
        psql = max(Path("/usr/lib/postgresql").glob("*/bin/psql"))
        subprocess.run([psql, "-q", postgres, "-c", statement], check=True)

    administer("create database site")
    database = postgres.rpartition("/")[0] + "/site"
    settings = f"[operations]\nversions_url = 's3://shop/v'\n[service]\ndatabase_url = '{database}'"
    shop, *followers = share(shop, [tmp_path / "a", tmp_path / "b"], settings)
    assert run("ab", "start", "--control", "popular")[0] == 0
    test, stop = latest_test(shop), Event()

    def has_bought(client, user, item):
        return not ask(client, user, candidates=[item], exclude_bought=True)

    def keep_asking(url):
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
            while not stop.wait(0.05):
                assert len(ask(client, "steady")) == 10

    with ExitStack() as stack:
        servers = [stack.enter_context(serving(follower)) for follower in followers]
        a, b = (
            stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=60))
            for _, url in servers
        )
        load = stack.enter_context(ThreadPoolExecutor()).submit(keep_asking, servers[1][1])
        stack.callback(stop.set)

        assert ask(a, "u1", **NOON) == ask(b, "u1", **NOON)
        tell(a, [{"item_id": "b6", "event": "purchase"}], [{"query": "a\0 worry"}], user="someone")
        assert has_bought(a, "someone", "b6")
        eventually(lambda: has_bought(b, "someone", "b6"), seconds=2)

        login = next(f"l{n}" for n in range(99) if test.arm(f"l{n}") != test.arm("cookie"))
        ask(a, None, anonymous_id="cookie")
        eventually(lambda: Exposures(followers[1], test).first_at("cookie"))
        answer = b.post("/v1/recommend", json={"user_id": login, "anonymous_id": "cookie"}).json()
        assert answer["arm"] == test.arm("cookie")
        eventually(
            lambda: (
                replica.catch_up(shop)
                or answer["recommendation_id"]
                in RecordedLists(shop).table().to_pydict()["recommendation_id"]
            )
        )

        administer("alter database site allow_connections false")
        posted = {"events": [{"user_id": "refused", "item_id": "b6"}]}
        assert a.post("/v1/events", json=posted).status_code == 503
        assert has_bought(a, "someone", "b6")
        eventually(lambda: "could not be reached" in b.get("/health").text)
        administer("alter database site allow_connections true")

        eventually(
            lambda: (
                not any(
                    "wait" in c.get("/health").text or "recorded" in c.get("/health").text
                    for c in (a, b)
                )
            )
        )
        assert replica.erase_everywhere(shop, ["someone"]).posts == 2
        for follower in followers:
            eventually(lambda follower=follower: b"someone" not in stored_text(follower))
        with open_database(database) as cursor:
            cursor.execute(
                "select count(*) from okaeri_log as log where log::text ~ 'someone|worry'"
            )
            assert cursor.fetchall() == [(0,)]

        tell(a, [{"item_id": "b6", "event": "purchase"}], user="last")
        servers[0][0].kill()
        add_version(shop, "v2")
        point_at(shop, "v2")
        mirror.synchronise(shop)
        eventually(lambda: b.get("/health").json()["version"] == "v2")
        eventually(lambda: has_bought(b, "last", "b6"))
    load.result()
    assert EventStore(followers[1]).user_ids(AS_OF) == ["last"]
