"""Logs for timings alone: simulated ones, and real ones whose users are copied."""

import shutil
from pathlib import Path

import duckdb

DAYS = 60
START = "2024-01-01"

# Ten events a user and fifty an item. A visit has five views; two in five repeat a favourite.
_EVENTS = """
create macro unit(a, b) as hash(a, b, $seed) / 2 ** 64;
create view simulated as
with visits as (
    select
        n,
        floor($rows / 7 * unit(n // 5, 1) ** 1.6)::bigint as person,
        timestamp '$start' + to_seconds(n // 5 * 5 * $days * 86390 // $rows + n % 5 * 40) as moment
    from range($rows) numbers(n)
)
select
    *,
    if(unit(n, 2) < 0.4, unit(person, hash(n) % 3), unit(n, 3)) as taste,
    floor($rows / 50 * taste ** 3)::bigint as item
from visits
"""


def write_log(
    folder: Path, rows: int, seed: int = 0, days: int = DAYS, searches: bool = False
) -> None:
    """events/ with a Parquet file a day and, if asked, searches.parquet: one before every tenth."""
    (folder / "events").mkdir(parents=True)
    setup = _EVENTS
    for name, value in {"seed": seed, "rows": rows, "start": START, "days": days}.items():
        setup = setup.replace(f"${name}", str(value))
    with duckdb.connect() as db:
        db.execute("set enable_progress_bar = false;" + setup)
        events = """select 'user-' || person as user_id, 'item-' || item as item_id,
            moment as timestamp, moment::date as day from simulated"""
        db.execute(
            f"copy ({events}) to ? (format parquet, partition_by day)", [str(folder / "events")]
        )
        for file in list(folder.glob("events/*/*.parquet")):
            file.rename(folder / "events" / f"{file.parent.name[4:]}-{file.name}")
        for emptied in folder.glob("events/day=*"):
            emptied.rmdir()
        if searches:
            db.sql("""select 'user-' || person as user_id, moment - to_seconds(20) as timestamp,
                md5((item // 4)::text)[:6] || ' ' || ['book', 'sale', 'new'][1 + n % 3] as query
                from simulated where n % 10 = 0""").to_parquet(str(folder / "searches.parquet"))


def write_copies(folder: Path, log: Path, copies: int) -> None:
    """A log's events and items, with each of its users there several times under other ids."""
    (folder / "events").mkdir(parents=True)
    with duckdb.connect() as db:
        db.execute("set enable_progress_bar = false")
        events = db.read_parquet(str(log / "events.parquet"))
        ids = [name for name in ("user_id", "session_id", "order_id") if name in events.columns]
        renamed = ", ".join(f"{name} || '-' || range as {name}" for name in ids)
        copied = events.cross(db.sql(f"from range({copies})"))
        rows = copied.select(f"* exclude (range) replace ({renamed})")
        rows.to_parquet(str(folder / "events" / "all.parquet"))
    for items in log.glob("items.parquet"):
        shutil.copy(items, folder)
