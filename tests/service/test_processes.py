"""The real service, with two workers."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx
import psutil

from okaeri.serving.event_store import EventStore
from tests.service.helpers import add_version, eventually, point_at, serving
from tests.sites import AS_OF

# A connection for each request, so that they spread over the workers.
CLIENT = {"headers": {"connection": "close"}, "trust_env": False, "timeout": 60}


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_no_request_fails_during_swaps_and_no_acknowledged_event_is_lost_to_a_kill(shop):
    add_version(shop, "v2")
    acknowledged, versions, killed = [], [], []

    def visit(url, name):
        with httpx.Client(base_url=url, **CLIENT) as client:
            try:
                for number in count():
                    user = {"user_id": f"{name}-{number}"}
                    posted = {"events": [user | {"item_id": "b1"}]}
                    client.post("/v1/events", json=posted).raise_for_status()
                    acknowledged.append(user["user_id"])
                    asked = user | {"candidates": ["b1", "b6"], "exclude_seen": True}
                    answer = client.post("/v1/recommend", json=asked).raise_for_status().json()
                    assert [item["item_id"] for item in answer["items"]] == ["b6"]
                    versions.append(answer["version"])
            except httpx.TransportError:
                assert killed

    with ThreadPoolExecutor() as pool, serving(shop, "--workers", 2) as (process, url):
        visitors = [pool.submit(visit, url, name) for name in "abcd"]
        for version in ("v1", "v2", "v1", "v2"):
            point_at(shop, version)
            eventually(lambda version=version: versions[-20:] == [version] * 20)
        answered = len(versions)
        counts = httpx.get(f"{url}/metrics", **CLIENT).text.split('"/v1/events",status="200"} ')
        assert float(counts[1].split()[0]) >= answered - 4
        family = [process, *process.children()]
        killed.append(True)
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    for visitor in visitors:
        visitor.result()
    assert set(acknowledged) <= set(EventStore(shop).user_ids(since=AS_OF))


def test_workers_do_not_outlive_a_killed_parent(shop):
    point_at(shop, None)
    with serving(shop, "--workers", 2) as (process, _):
        workers = process.children()
        process.kill()
        assert len(workers) >= 2
        eventually(lambda: not any(map(alive, workers)))


def test_ctrl_c_is_clean_and_a_taken_port_is_explained(shop, run):
    with serving(shop) as (process, url):
        code, _, error = run("serve", "--port", url.rpartition(":")[2])
        assert (code, "--port" in error) == (2, True)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) in (0, 130)
        assert b"Traceback" not in process.stderr.read()
