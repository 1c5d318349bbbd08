"""Whether HTTP, Python and batch export give the same items, scores and reasons.

python -m benchmarks.parity WORKSPACE REQUESTS.jsonl
"""

import json
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx
import pandas as pd

from benchmarks.services import OKAERI, arguments, listening, scratch_copy, serve_command
from okaeri import Recommender


def lists(rows: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    by_request = defaultdict(list)
    fields = rows[["request_id", "item_id", "score", "reason", "because"]]
    for row in fields.astype(object).where(fields.notna(), None).to_dict("records"):
        by_request[row.pop("request_id")].append(row)
    return by_request


def main() -> None:
    options = arguments(__doc__).parse_args()
    requests = [json.loads(line) for line in options.requests.read_text("utf-8").splitlines()]
    with scratch_copy(options.workspace) as workspace:
        out = workspace.root / "lists.parquet"
        export = ["recommend", "--requests", options.requests, "--out", out]
        subprocess.run([*OKAERI, "-C", workspace.root, *export], check=True)
        batch = lists(pd.read_parquet(out))
        python = lists(Recommender(workspace).recommend(pd.DataFrame(requests)))
        # Several at a time, so that the service answers in batches of every size.
        with (
            listening(serve_command(workspace)) as (url, _),
            httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
            ThreadPoolExecutor(8) as pool,
        ):
            answers = pool.map(lambda one: client.post("/v1/recommend", json=one).json(), requests)
            http = {
                one["request_id"]: answer["items"]
                for one, answer in zip(requests, answers, strict=True)
            }
    same = sum(bool(items) and items == batch[key] == python[key] for key, items in http.items())
    print(f"{same:,} of {len(requests):,} requests get identical lists from all three interfaces")
    sys.exit(same != len(requests))


if __name__ == "__main__":
    main()
