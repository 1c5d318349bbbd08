import gzip
import random

import pytest

from tests.ingest.helpers import busy_day, log, read, rows

DAYS = [f"2021-01-1{n}" for n in range(5)]


def views(day, timed):
    """A day with repeat views, some of them identical rows."""
    draw = random.Random(day).randrange
    lines = [
        f"u{draw(60)},i{draw(9)},{day}" + f" {n // 10:02}:{draw(60):02}" * timed for n in range(200)
    ]
    return [line for n, line in enumerate(lines) for _ in range(1 + (n % 10 == 0))]


def exports(days):
    whole = [line for day in days for line in day]
    return {
        "rolling": [[line for day in days[n : n + 3] for line in day] for n in range(3)],
        "a day again, with its late rows": [*days[:4], days[4][:120], days[4]],
        "a copy": [whole, whole],
        "a copy in another order": [whole, whole[::-1]],
        "shards in turn": [whole[n::3] for n in range(3)],
        "shards by size": [whole[:331], whole[331:]],
        "a day again, in shards": [whole, days[2][::2], days[2][1::2]],
    }


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("way", exports([[]] * 5))
def test_each_view_counts_once(tmp_path, way, timed):
    days = [views(day, timed) for day in DAYS]
    files = {f"events/{n}.csv": log(*lines) for n, lines in enumerate(exports(days)[way])}
    logs = read(tmp_path, files)
    found = [f"{u},{i},{time:%Y-%m-%d{' %H:%M' * timed}}" for u, i, time in rows(logs.events)]
    assert sorted(found) == sorted(line for day in days for line in day)
    assert bool(logs.summary["events"]["overlaps"]) != way.startswith("shards")


def test_an_hour_of_overlap_is_found_and_named(tmp_path):
    day = busy_day(DAYS[0], 1200)
    files = {
        "events/a.csv": log(*day[:700]),
        "events/b.csv.gz": gzip.compress(log(*day[640:]).encode()),
    }
    summary = read(tmp_path, files).summary["events"]
    assert (summary["rows"], summary["skipped"]) == (1200, {"overlap": 60})
    assert summary["overlaps"] == [
        {
            "file": "events/b.csv.gz",
            "repeats": "events/a.csv",
            "rows": 60,
            "first": DAYS[0],
            "last": DAYS[0],
        }
    ]


def test_event_ids_settle_it(tmp_path):
    header = "event_id,user_id,item_id,timestamp\n"
    files = {
        "events/a.csv": header
        + "1,u,a,2021-01-13\n2,u,b,2021-01-13\n2,u,b,2021-01-13\n2,u,c,2021-01-13\n",
        "events/b.csv": header + "3,u,a,2021-01-13\n2,u,b,2021-01-14\n",
    }
    found = [(item, time.day) for _, item, time in rows(read(tmp_path, files).events)]
    assert found == [("a", 13), ("a", 13), ("b", 13), ("c", 13)]


def test_later_rows_change_nothing_earlier(tmp_path):
    first, later = views(DAYS[0], timed=True), busy_day(DAYS[1], 900)
    shards = [first[::2], first[1::2]]

    def kept(extra):
        files = {f"events/{n}.csv": log(*shard, *extra) for n, shard in enumerate(shards)}
        return [row for row in rows(read(tmp_path, files).events) if row[2].day == 10]

    assert kept(later) == kept([])


def test_searches_overlap_too(tmp_path):
    searches = log(*busy_day(DAYS[0])).replace("item_id", "query")
    files = {
        "events.csv": log("u1,a,2021-01-10"),
        "searches/a.csv": searches,
        "searches/b.csv": searches + "u,q,2021-01-11\n",
    }
    assert read(tmp_path, files).summary["searches"]["rows"] == 201


def test_the_search_that_led_to_two_views_is_no_event_id(tmp_path):
    text = "search_id,user,item,time\ns,u,a,2021-01-13 09:00\ns,u,a,2021-01-13 09:05\n"
    assert len(rows(read(tmp_path, {"events.csv": text}).events)) == 2
