"""How much requests with 1,000 searches slow the light requests of the same worker.

    python -m benchmarks.http_heavy WORKSPACE REQUESTS.jsonl

Needs wrk.
"""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor

from benchmarks.services import arguments, listening, scratch_copy, serve_command, wrk
from okaeri.models.core.request import MAX_LIST


def heavy_request(query_length: int) -> str:
    searches = [{"query": secrets.token_hex(query_length // 2)} for _ in range(MAX_LIST)]
    return json.dumps({"user_id": "a new visitor", "searches": searches})


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--seconds", type=int, default=10)
    options = parser.parse_args()
    light = options.requests.read_text("utf-8").splitlines()
    with (
        scratch_copy(options.workspace) as workspace,
        listening(serve_command(workspace)) as (url, _),
        ThreadPoolExecutor() as pool,
    ):
        route = f"{url}/v1/recommend"
        wrk(route, light, 2)
        alone = wrk(route, light, options.seconds, connections=4)
        print(
            f"alone: {alone['rate']:,.0f}/s, p50 {alone['p50']:.1f} ms, p99 {alone['p99']:.1f} ms"
        )
        for length in (20, 1000):
            heavy = pool.submit(wrk, route, [heavy_request(length)], options.seconds, 8)
            run = wrk(route, light, options.seconds, connections=4)
            print(
                f"beside {heavy.result()['rate']:,.0f}/s with queries of {length} characters: "
                f"{run['rate']:,.0f}/s ({alone['rate'] / run['rate']:.1f} times slower), "
                f"p50 {run['p50']:.1f} ms, p99 {run['p99']:.1f} ms, "
                f"{run['failed'] + heavy.result()['failed']:.0f} failed"
            )


if __name__ == "__main__":
    main()
