"""A minute under 32 connections, with three version swaps; then `kill -9` while events arrive.

    python -m benchmarks.http_soak WORKSPACE REQUESTS.jsonl

Needs wrk.
"""

import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx

from benchmarks.services import arguments, listening, scratch_copy, serve_command, wrk
from okaeri.models.storage.version import read_manifest, write_version
from okaeri.serving.event_store import EventStore
from okaeri.serving.release_state import serving_version
from okaeri.tasks.ab.control import start
from okaeri.tasks.release.publishing import roll_back


def post_until_killed(url: str) -> list[str]:
    acknowledged = []
    with httpx.Client(trust_env=False, timeout=30) as client, suppress(httpx.TransportError):
        for number in count():
            event = {"user_id": f"poster-{number}", "item_id": "something"}
            client.post(f"{url}/v1/events", json={"events": [event]}).raise_for_status()
            acknowledged.append(event["user_id"])
    return acknowledged


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    options = parser.parse_args()
    bodies = options.requests.read_text("utf-8").splitlines()

    with scratch_copy(options.workspace) as workspace, ThreadPoolExecutor() as pool:
        first = workspace.versions / str(serving_version(workspace))
        manifest = read_manifest(first)
        parts = {part.name: part for part in first.iterdir() if part.is_dir()}
        write_version(
            first.with_name("twin"),
            parts,
            manifest.as_of,
            manifest.model_variants,
            manifest.default,
        )
        start(workspace, control="popular")

        with listening(serve_command(workspace, workers=2)) as (url, server):
            load = pool.submit(wrk, f"{url}/v1/recommend", bodies, options.seconds)
            posting = pool.submit(post_until_killed, url)
            swaps = 0
            for version in ("twin", first.name, "twin"):
                time.sleep(options.seconds / 8)
                roll_back(workspace, version)
                time.sleep(options.seconds / 8)
                swaps += httpx.get(f"{url}/health", trust_env=False).json()["version"] == version
            run, interrupted = load.result(), posting.done()
            os.killpg(server.pid, signal.SIGKILL)
        acknowledged = posting.result()
        lost = set(acknowledged) - set(EventStore(workspace).user_ids(since=manifest.as_of))

    failed = run["failed"] + interrupted
    print(f"{run['requests']:,} requests through {swaps} version swaps: {failed} failed")
    print(f"{len(acknowledged):,} events acknowledged before kill -9: {len(lost)} lost")
    sys.exit(bool(failed or lost or swaps < 3))


if __name__ == "__main__":
    main()
