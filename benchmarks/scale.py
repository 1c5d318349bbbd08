"""Times every step, command and route on logs of several sizes, and the next day's run.

python -m benchmarks.scale 1e6 1e7 [--goal window] [--beside OKAERI]    # simulated events
python -m benchmarks.scale 1 10 --log LOGS/grocery --first-only         # copies of a log's users

Needs wrk.
"""

import argparse
import json
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

from benchmarks.commands import new_site, timed
from benchmarks.logs import DAYS, write_copies, write_log
from benchmarks.services import OKAERI, listening, wrk

STEPS = """
    select name, sum(julianday(end_time) - julianday(start_time)) * 86400
    from task_run group by name order by min(start_time)"""
COMMANDS = (("status",), ("results",), ("recommend", "--user", "somebody"))
Figures = dict[str, float]


def first_run(okaeri: list[object], site: Path) -> Figures:
    """The run, and then the lists of all users."""
    train = timed(*okaeri, "train", "--force")
    export = timed(*okaeri, "recommend", "--all", "--out", site / "all.parquet")
    return {
        "**the first run**": train.seconds,
        "peak GB, `train`": train.gigabytes,
        "`recommend --all`": export.seconds,
        "peak GB, `recommend --all`": export.gigabytes,
    }


def steps_of(site: Path) -> Figures:
    with closing(sqlite3.connect(site / "prefect" / "prefect.db")) as prefect:
        return dict(prefect.execute(STEPS))


def routes(okaeri: list[object], site: Path, under_load: bool) -> Figures:
    """Each route's time and, if asked, that of an experiment while the service is kept busy."""
    lists = next(pq.ParquetFile(site / "all.parquet").iter_batches(20_000)).to_pylist()[::10]
    events = [{name: row[name] for name in ("user_id", "item_id")} for row in lists]
    bodies = {
        "/v1/recommend": [json.dumps({"user_id": event["user_id"]}) for event in events],
        "/v1/events": [json.dumps({"events": [event]}) for event in events],
    }
    figures, started = {}, time.perf_counter()
    with listening([*map(str, okaeri), "serve"]) as (url, _), ThreadPoolExecutor() as beside:
        figures["`serve`, until it answers"] = time.perf_counter() - started
        for route, sent in bodies.items():
            wrk(url + route, sent, 1)
            figures[f"10,000 calls of `{route}`"] = 10_000 / wrk(url + route, sent, 3)["rate"]
        if under_load:
            loads, training = [], beside.submit(timed, *okaeri, "train", "--set", "seed=1")
            while not training.done():
                loads.append(wrk(f"{url}/v1/recommend", bodies["/v1/recommend"], 3))
            figures |= {
                "an experiment beside a busy service": training.result().seconds,
                "10,000 calls meanwhile": 10_000 * len(loads) / sum(one["rate"] for one in loads),
                "failed calls meanwhile": sum(one["failed"] for one in loads),
            }
    return figures


def measure(folder: Path, size: int, options: argparse.Namespace) -> Figures:
    if options.log:
        write_copies(folder, options.log, size)
    else:
        write_log(folder, size, seed=2, days=DAYS + 1, searches=True)
    files = sorted(folder.glob("events/*"))
    late = [] if options.first_only else [f for f in files if f.name[:10] == files[-1].name[:10]]
    for file in late:
        file.rename(folder / file.name)
    settings = [f"goal = '{options.goal}'", "events.path = '../events'"]
    settings += [f"{file.stem}.path = '{file}'" for file in folder.glob("[is]*.parquet")]
    okaeri = [*OKAERI, "-C", site := new_site(folder / "site", *settings)]

    figures = first_run(okaeri, site)
    steps = Counter(steps_of(site))
    figures |= {**steps, "start, read, plan and stop": figures["**the first run**"] - steps.total()}
    if late:
        for file in late:
            (folder / file.name).rename(file)
        daily = figures["**the next day's run**"] = timed(*okaeri, "train", "--force").seconds
        figures["its speed over the first's"] = figures["**the first run**"] / daily
        for file in late:
            file.unlink()
    for command in COMMANDS:
        figures[f"`{' '.join(command[:2])}`"] = timed(*okaeri, *command).seconds
    figures |= routes(okaeri, site, options.under_load and size == options.sizes[0])
    figures["`check`"] = timed(*OKAERI, "-C", new_site(site, *settings), "check").seconds
    if options.beside and size == options.sizes[-1]:
        theirs = first_run([options.beside, "-C", new_site(site, *settings)], site)
        figures |= {f"the earlier release: {name}": value for name, value in theirs.items()}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=lambda size: int(float(size)), nargs="+")
    parser.add_argument("--log", type=Path, help="a real log. A size is then a number of copies")
    parser.add_argument("--goal", default="next")
    parser.add_argument("--first-only", action="store_true", help="without the next day's run")
    parser.add_argument("--under-load", action="store_true", help="train beside a busy service")
    parser.add_argument("--beside", type=Path, help="the `okaeri` command of an earlier release")
    options = parser.parse_args()
    columns = []
    for size in options.sizes:
        with TemporaryDirectory() as scratch:
            columns.append(measure(Path(scratch), size, options))
    title = f"{options.log.name if options.log else 'simulated'}, {options.goal}"
    print(
        f"\n| Seconds: {title} |", " | ".join(f"{size:,}" for size in options.sizes), "| Growth |"
    )
    print("|---" * (len(columns) + 2) + "|")
    for name in dict.fromkeys(name for column in columns for name in column):
        values = [column.get(name) for column in columns]
        if name.startswith(("`", "peak", "10,000", "failed")) or max(v or 0 for v in values) >= 1:
            growth = [f"{b / a:.1f}×" for a, b in pairwise(values) if a and b]
            cells = ["" if value is None else f"{value:,.1f}" for value in values]
            print(f"| {name} |", " | ".join([*cells, ", ".join(growth)]), "|", flush=True)


if __name__ == "__main__":
    main()
