"""Requests a second of `okaeri serve`, beside `mlflow models serve` and an empty FastAPI route.

    python -m benchmarks.http_throughput WORKSPACE REQUESTS.jsonl

Each has one worker and gets the same requests. Okaeri runs an A/B test on every user, so that it
records an exposure for each answer, and it looks up posted events for each. Needs wrk.
"""

import sys
from contextlib import ExitStack
from statistics import median

import httpx
import psutil
from fastapi import FastAPI

from benchmarks.services import CONNECTIONS, arguments, listening, scratch_copy, serve_command, wrk
from okaeri.errors import InputError
from okaeri.serving.exposures import Exposures
from okaeri.tasks.ab.control import start
from okaeri.tasks.runtime.servers import name_on
from okaeri.tasks.tracking import connect

JSON = {"content-type": "application/json"}

empty = FastAPI()


@empty.post("/")
async def nothing() -> dict[str, str]:
    return {}


def cpu_seconds(pid: int) -> float:
    server = psutil.Process(pid)
    return sum(sum(one.cpu_times()[:2]) for one in (server, *server.children(recursive=True)))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    bodies = options.requests.read_text("utf-8").splitlines()
    records = [f'{{"dataframe_records": [{body}]}}' for body in bodies]

    with scratch_copy(options.workspace) as workspace, ExitStack() as servers:
        try:
            test = start(workspace).test
        except InputError:  # no search log: the default model on both sides
            test = start(workspace, control="blend").test
        client, _ = connect(workspace)
        model = client.get_model_version_by_alias(name_on(workspace, "mlflow"), "champion").source
        mlflow = ["mlflow", "models", "serve", "-m", model, "--env-manager", "local"]
        uvicorn = ["uvicorn", "benchmarks.http_throughput:empty", "--no-access-log"]
        contenders = {
            "okaeri serve": (serve_command(workspace), "/v1/recommend", bodies),
            "mlflow models serve": ([sys.executable, "-m", *mlflow], "/invocations", records),
            "empty FastAPI route": ([sys.executable, "-m", *uvicorn], "/", bodies),
        }
        running = {
            name: servers.enter_context(listening(one[0])) for name, one in contenders.items()
        }
        posted = {"events": [{"user_id": "someone", "item_id": "something"}]}
        httpx.post(f"{running['okaeri serve'][0]}/v1/events", json=posted, trust_env=False)

        runs: dict[str, list[dict[str, float]]] = {name: [] for name in contenders}
        for seconds in (2, *[options.seconds] * options.rounds):
            for name, (_, path, sent) in contenders.items():
                url, server = running[name]
                before = cpu_seconds(server.pid)
                run = wrk(url + path, sent, seconds)
                if run["failed"]:
                    answer = httpx.post(url + path, content=sent[0], headers=JSON, trust_env=False)
                    sys.exit(f"{name} failed {run['failed']} requests. One answer: {answer.text}")
                cpu = (cpu_seconds(server.pid) - before) / max(1, run["requests"])
                runs[name].append(run | {"cpu": cpu * 1e6})
        with Exposures(workspace, test).transaction() as connection:
            (exposures,) = connection.execute("select sum(answers) from exposures").fetchone()

    print(f"{CONNECTIONS} connections; medians of {options.rounds} rounds of {options.seconds} s")
    rates = {}
    for name, (_, *rounds) in runs.items():
        middle = {figure: median(run[figure] for run in rounds) for figure in rounds[0]}
        rates[name], each = middle["rate"], [run["rate"] for run in rounds]
        print(
            f"{name:20} {middle['rate']:7,.0f}/s ({min(each):,.0f} to {max(each):,.0f})  "
            f"p50 {middle['p50']:.1f} ms  p99 {middle['p99']:.1f} ms  "
            f"CPU {middle['cpu']:,.0f} µs a request"
        )
    ours, theirs, ceiling = rates.values()
    answered = sum(run["requests"] for run in runs["okaeri serve"])
    print(f"{ours / theirs:.1f}× MLflow's rate, and {ours / ceiling:.0%} of the empty route's")
    print(f"{exposures:,} exposures recorded for {answered:,} answers received")


if __name__ == "__main__":
    main()
