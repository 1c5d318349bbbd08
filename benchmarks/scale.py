"""Times every step on simulated logs of several sizes: a first run, then one with one new day.

python -m benchmarks.scale 1e6 1e7 [--models revisit] [--memory-limit 4GB] [--first-only]
"""

import argparse
import sqlite3
from collections import Counter
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import new_site, timed
from benchmarks.logs import DAYS, write_log
from benchmarks.services import OKAERI

STEPS = """
    select name, sum(julianday(end_time) - julianday(start_time)) * 86400
    from task_run group by name order by min(start_time)"""


def measure(folder: Path, rows: int, options: argparse.Namespace) -> dict[str, float]:
    write_log(folder, rows, seed=2, days=DAYS + 1, searches=not options.models)
    late = sorted(folder.glob("events/*"))
    late = [file for file in late if file.name[:10] == late[-1].name[:10]]
    for file in late:
        file.rename(folder / file.name)
    settings = ["events.path = '../events'"]
    settings += [] if options.models else ["searches.path = '../searches.parquet'"]
    settings += [f"memory_limit = '{options.memory_limit}'"] if options.memory_limit else []
    site = new_site(folder / "site", *settings)
    okaeri = (*OKAERI, "-C", site)
    train = (*okaeri, "train", "--force", *(["--models", options.models] if options.models else []))

    check, first = timed(*okaeri, "check"), timed(*train)
    with closing(sqlite3.connect(site / "prefect" / "prefect.db")) as prefect:
        steps = Counter(dict(prefect.execute(STEPS)))
    # A command takes these steps while it waits for Prefect, which then sees them cached.
    del steps["ingest"], steps["plan run"], steps["check logs"]
    export = timed(*okaeri, "recommend", "--all", "--out", site / "all.parquet")
    figures = {
        "read the files (`check`)": check.seconds,
        **steps,
        "start, plan, gate and stop": first.seconds - steps.total(),
        "**the first run**": check.seconds + first.seconds,
        "`recommend --all`": export.seconds,
        "peak GB, `train`": max(check.gigabytes, first.gigabytes),
        "peak GB, `recommend --all`": export.gigabytes,
    }
    if not options.first_only:
        for file in late:
            (folder / file.name).rename(file)
        daily = figures["**the next day's run**"] = timed(*train).seconds
        figures["its speed over the first's"] = figures["**the first run**"] / daily
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=float, nargs="+")
    parser.add_argument("--models", help="only these, and no search log")
    parser.add_argument("--memory-limit")
    parser.add_argument("--first-only", action="store_true")
    options = parser.parse_args()
    columns = []
    for size in options.sizes:
        with TemporaryDirectory() as scratch:
            columns.append(measure(Path(scratch), int(size), options))
    print("| Seconds |", " | ".join(f"{size:,.0f} events" for size in options.sizes), "| Growth |")
    print("|---" * (len(columns) + 2) + "|")
    for name in columns[-1]:
        values = [column[name] for column in columns]
        if values[-1] >= 1 or "GB" in name:
            growth = ", ".join(f"{later / earlier:.1f}×" for earlier, later in pairwise(values))
            print(f"| {name} |", " | ".join(f"{value:,.1f}" for value in values), f"| {growth} |")


if __name__ == "__main__":
    main()
