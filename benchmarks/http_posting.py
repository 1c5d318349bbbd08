"""What posted events cost: the rate of answers beside them, a worker's memory, and its restart.

    python -m benchmarks.http_posting WORKSPACE REQUESTS.jsonl [--stored 10000000]

The posted events are simulated. Needs wrk.
"""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import psutil

from benchmarks.services import arguments, listening, scratch_copy, serve_command, wrk
from okaeri.events import VIEW
from okaeri.models.core.state import microseconds
from okaeri.models.storage.tables import DAY
from okaeri.serving.event_store import EventStore
from okaeri.serving.posting import Row
from okaeri.serving.service import RecommendationService
from okaeri.serving.visitor_store import in_batches
from okaeri.workspace import Workspace

EVENTS_A_SECOND = 1_000
POSTERS = 10
VISITORS = 1_000_000


def post_steadily(url: str, item_ids: list[str], seconds: int, events_a_post: int) -> float:
    """Post one poster's share of the set rate, and return the rate that was reached."""
    started, posted = time.monotonic(), 0
    with httpx.Client(trust_env=False, timeout=30) as client:
        while time.monotonic() - started < seconds:
            events = [
                {"user_id": f"visitor-{random.randrange(VISITORS)}", "item_id": item_id}
                for item_id in random.choices(item_ids, k=events_a_post)
            ]
            client.post(f"{url}/v1/events", json={"events": events}).raise_for_status()
            posted += events_a_post
            time.sleep(max(0, started + posted * POSTERS / EVENTS_A_SECOND - time.monotonic()))
    return posted / (time.monotonic() - started)


def store_a_day(workspace: Workspace, item_ids: list[str], events: int) -> None:
    """Write the last 24 hours' events straight to the store."""
    now = microseconds(workspace.now())
    times = (now - DAY + DAY * at // events for at in range(events))
    rows = (
        Row(
            f"visitor-{random.randrange(VISITORS)}",
            None,
            VIEW.name,
            at,
            at,
            random.choice(item_ids),
        )
        for at in times
    )
    with closing(EventStore(workspace)) as store:
        for some in in_batches(rows, 500_000):
            store.add(some)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--events-a-post", type=int, default=20)
    parser.add_argument("--stored", type=int, default=0, help="events to store before a restart")
    options = parser.parse_args()
    bodies = options.requests.read_text("utf-8").splitlines()
    # At the present, so that the posted events count in the answers.
    bodies = [json.dumps(json.loads(body) | {"timestamp": None}) for body in bodies]
    random.seed(0)

    with scratch_copy(options.workspace) as workspace, ThreadPoolExecutor(POSTERS) as pool:
        item_ids = RecommendationService(workspace).current().models.catalogue.ids.to_pylist()
        with listening(serve_command(workspace)) as (url, _):
            wrk(f"{url}/v1/recommend", bodies, 2)
            quiet = wrk(f"{url}/v1/recommend", bodies, options.seconds)
            task = post_steadily, url, item_ids, options.seconds, options.events_a_post
            posters = [pool.submit(*task) for _ in range(POSTERS)]
            busy = wrk(f"{url}/v1/recommend", bodies, options.seconds)
            posted = sum(poster.result() for poster in posters)
            print(
                f"{quiet['rate']:,.0f} requests a second with no posts, and {busy['rate']:,.0f} "
                f"beside {posted:,.0f} events a second: {busy['rate'] / quiet['rate']:.2f}"
                f" of the rate, {quiet['failed'] + busy['failed']:.0f} failed"
            )
        if options.stored:
            store_a_day(workspace, item_ids, options.stored)
            started = time.monotonic()
            with listening(serve_command(workspace)) as (url, server):
                restart = time.monotonic() - started
                run = wrk(f"{url}/v1/recommend", bodies, options.seconds)
                memory = psutil.Process(server.pid).memory_info().rss
            print(
                f"With {options.stored:,} events stored: restart {restart:.1f} s, the worker "
                f"holds {memory / 2**30:.2f} GiB, and it answers {run['rate']:,.0f} a second"
            )


if __name__ == "__main__":
    main()
