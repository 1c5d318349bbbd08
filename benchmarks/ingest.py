"""Times reading a CSV log, beside DuckDB's bare `read_csv` into a table. The log is simulated.

python -m benchmarks.ingest [--rows 10000000] [--repeats 3] [--forms plain,untidy]
"""

import argparse
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import duckdb

from okaeri.settings import Settings
from okaeri.tasks.ingest import ingest
from okaeri.workspace import Workspace

# Each form's cells, and the workspace's time zone.
FORMS = {
    "plain": ("'u' || person as user_id, 'item-' || item as item_id, moment as timestamp", "UTC"),
    "epoch": ("person as visitorid, item as itemid, epoch_ms(moment) as timestamp", "UTC"),
    # A fifth of the rows have no customer, ids end in .0, and times change zone.
    "untidy": (
        """if(n % 5 = 0, null, person || '.0') as CustomerID, 'item-' || item as sku,
        strftime(moment, '%Y-%m-%dT%H:%M:%SZ') as event_time""",
        "Asia/Tokyo",
    ),
    "summer-time": (
        "person as user_id, item as item_id, epoch_ms(moment) as timestamp",
        "Europe/Berlin",
    ),
    # A third of the people are logged in, and purchases have an order and a price.
    "shop": (
        """if(person % 3 = 0, 'u' || person, null) as user_id, 'c' || person as anonymous_id,
        'item-' || item as item_id, moment as timestamp, if(n % 50 = 0, n, null) as order_id,
        if(n % 50 = 0, 1, null) as quantity, if(n % 50 = 0, 12.5, null) as price""",
        "UTC",
    ),
}


def write_log(file: Path, rows: int, cells: str) -> None:
    duckdb.execute(
        f"""set enable_progress_bar = false;
        copy (
            select {cells}, if(n % 50 = 0, 'purchase', 'view') as event
            from (
                select
                    n,
                    floor(({rows} / 10) * (hash(n) / 2 ** 64) ** 2)::bigint as person,
                    floor(200000 ** (hash(n, 1) / 2 ** 64))::bigint as item,
                    timestamp '2024-01-01' + to_seconds(n * 60 * 86400 // {rows}) as moment
                from range({rows}) numbers(n)
            )
        ) to ?""",
        [str(file)],
    )


def seconds(work: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def compare(folder: Path, form: str, rows: int, repeats: int) -> None:
    cells, zone = FORMS[form]
    file = folder / "events.csv"
    write_log(file, rows, cells)
    settings = Settings.model_validate({"timezone": zone, "events": {"path": file.name}})
    workspace = Workspace(folder, settings)

    def bare() -> None:
        with duckdb.connect() as connection:
            connection.execute("set enable_progress_bar = false")
            connection.execute("create table events as from read_csv(?)", [str(file)])

    pairs = []
    for _ in range(repeats):
        shutil.rmtree(workspace.cache, ignore_errors=True)
        pairs.append((seconds(lambda: ingest(workspace)), seconds(bare)))
    unchanged, _ = seconds(lambda: ingest(workspace))
    ratios = [ours[0] / theirs[0] for ours, theirs in pairs]
    print(
        f"{form}, {rows:,} rows: ingest {median(ours[0] for ours, _ in pairs):.1f} s, "
        f"read_csv {median(theirs[0] for _, theirs in pairs):.1f} s; "
        f"{median(ratios):.2f}× as long ({min(ratios):.2f} to {max(ratios):.2f}), "
        f"{median(ours[1] / theirs[1] for ours, theirs in pairs):.2f}× the CPU time; "
        f"unchanged {unchanged:.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--forms", default=",".join(FORMS))
    options = parser.parse_args()
    for form in options.forms.split(","):
        with TemporaryDirectory() as folder:
            compare(Path(folder), form, options.rows, options.repeats)


if __name__ == "__main__":
    main()
