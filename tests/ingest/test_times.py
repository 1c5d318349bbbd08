from collections import Counter
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from okaeri.clock import wall_clock
from okaeri.errors import InputError
from okaeri.tasks.ingest import ingest
from okaeri.tasks.ingest.trimming import stray_days
from tests.ingest.helpers import LOG, busy_day, log, read, rows, workspace_of

MORNING = datetime(2021, 1, 13, 9, 5)
IN_TOKYO = {
    MORNING: [
        "2021-01-13 09:05:00",
        "2021-01-13T09:05",
        "2021-01-13T00:05:00Z",
        "2021-01-13T00:05:00.000Z",
        "2021-01-13 00:05:00 UTC",
        "2021-01-13T09:05:00+09:00",
        "2021-01-12T19:05:00-05:00",
        "2021-01-12 20:35:00 -0330",
        "2021-01-13 00:05:00.000000+00",
        "2021-01-13 01:05:00 Europe/Berlin",
        "Wed, 13 Jan 2021 00:05:00 GMT",
        "1610496300",
        "1610496300.0",
        "1610496300000",
        "1610496300000000",
        "1610496300000000000",
        "2021/1/13 9:05",
        "2021年1月13日(水) 9時5分",
        "20210113090500",
        "January 13, 2021 9:05 am",
        "13/01/2021 09:05",
        "13.1.21 9:05:00",
        "44209.37847222",
    ],
    MORNING.replace(hour=21): ["2021-01-13 09:05:00 PM", "2021/01/13 9:05 PM"],
    MORNING.replace(microsecond=250_000): [
        "2021-01-13 09:05:00.25",
        "1610496300.25",
        "2021-01-13T09:05:00,25",
    ],
    datetime(2021, 1, 13): ["2021-01-13", "2021/1/13", "20210113", "13-Jan-21", "44209"],
}


def times(tmp_path, *cells, **source):
    text = log(*(f'u,"{number}","{cell}"' for number, cell in enumerate(cells)))
    logs = read(tmp_path, {"events.csv": text}, timezone="Asia/Tokyo", events=source)
    found = dict(rows(logs.events, "item_id timestamp"))
    return [found.get(str(number)) for number in range(len(cells))]


def test_spellings_of_a_time(tmp_path):
    expected = {cell: time for time, cells in IN_TOKYO.items() for cell in cells}
    assert dict(zip(expected, times(tmp_path, *expected), strict=True)) == expected


def test_what_is_no_time_is_not_made_one(tmp_path):
    cells = [
        "",
        "soon",
        "infinity",
        "2021-02-30",
        "2021-01-13 25:00",
        "1.6105E+12",
        "2021-01-13 09:05:00 CST",
        "12",
    ]
    found = times(tmp_path, MORNING, *cells, unreadable_share=1)
    assert found == [MORNING] + [None] * len(cells)


def test_a_source_has_its_own_zone_for_times_that_name_none(tmp_path):
    cells = ("2021-01-12 19:05:00", "2021/1/12 19:05", "2021-01-13T00:05:00Z", "1610496300")
    assert times(tmp_path, *cells, timezone="America/New_York") == [MORNING] * 4


def test_typed_times(tmp_path):
    zoned = pd.Timestamp(datetime(2021, 1, 13, 0, 5, tzinfo=UTC))
    files = {
        f"events/{user}.parquet": pd.DataFrame(
            {"user_id": [user], "item_id": [1], "timestamp": [time]}
        ).to_parquet()
        for user, time in enumerate([zoned, pd.Timestamp(MORNING).as_unit("ns"), zoned.timestamp()])
    }
    assert (
        rows(read(tmp_path, files, timezone="Asia/Tokyo").events, "timestamp") == [(MORNING,)] * 3
    )


@pytest.mark.parametrize(
    ("telling", "day"), [("13/02/2021", date(2021, 2, 1)), ("1/13/21", date(2021, 1, 2))]
)
def test_one_file_settles_the_date_order_of_all(tmp_path, telling, day):
    files = {"events/a.csv": log("u,a,01/02/2021 10:00"), "events/b.csv": log(f"u,b,{telling}")}
    assert rows(read(tmp_path, files).events)[0][2].date() == day


@pytest.mark.parametrize("cells", [("01/02/2021", "03/03/2021"), ("13/01/2021", "01/14/2021")])
def test_an_unclear_date_order_is_refused_by_name(tmp_path, cells):
    with pytest.raises(InputError, match="date_order") as refusal:
        times(tmp_path, *cells)
    assert cells[0] in refusal.value.excerpt
    assert cells[0] not in str(refusal.value)


def test_the_date_order_can_be_set(tmp_path):
    assert times(tmp_path, "01/02/2021", date_order="month-first") == [datetime(2021, 1, 2)]


def test_listing_dates(tmp_path):
    items = """item_id,listed_from,listed_until
        a,0000-00-00,9999-12-31
        b,01/02/2021,13/02/2021
        c,2021-01-13 09:05,2021-01-14 00:00:00
    """
    assert rows(
        read(tmp_path, {"events.csv": LOG, "items.csv": items}).items,
        "item_id listed_from listed_until",
    ) == [
        ("a", None, None),
        ("b", datetime(2021, 2, 1), datetime(2021, 2, 14)),
        ("c", MORNING, datetime(2021, 1, 14)),
    ]


def test_stray_dates_do_not_move_the_span(tmp_path):
    strays = ["u,i,0", "u,i,2099-01-01", "u,i,2023-06-01", f"u,i,{date.today() + timedelta(3)}"]
    summary = read(tmp_path, {"events.csv": log(*busy_day("2021-01-13"), *strays)}).summary[
        "events"
    ]
    assert (summary["first"][:10], summary["last"][:10]) == ("2021-01-13", "2021-01-13")
    assert summary["skipped"] == {"stray date": 4}


def test_a_site_that_comes_back_is_no_stray():
    assert stray_days(Counter({"2020-01-01": 5000, "2021-01-01": 400}), date(2022, 1, 1)) == []


@given(
    st.dictionaries(
        st.dates(date(2015, 1, 1), date(2021, 1, 1)).map(str), st.sampled_from([1, 30, 5000])
    )
)
def test_later_days_never_change_which_are_strays(days):
    today, cut = date(2020, 6, 1), "2018-01-01"
    earlier = Counter({day: count for day, count in days.items() if day < cut})
    assert [day for day in stray_days(Counter(days), today) if day < cut] == stray_days(
        earlier, today
    )


@pytest.mark.parametrize("zone", ["America/Vancouver", "Australia/Lord_Howe", "Asia/Kolkata"])
def test_files_and_requests_share_a_clock_that_keeps_the_order(tmp_path, zone):
    starts = [(2024, 11, 3), (2024, 4, 6), (2025, 3, 9), (2026, 11, 1), (2026, 12, 1)]
    instants = sorted(
        datetime(*day, tzinfo=UTC) + timedelta(minutes=20 * step)
        for day in starts
        for step in range(72)
    )
    text = log(*(f"u,{n:03},{t.astimezone(ZoneInfo(zone))}" for n, t in enumerate(instants)))
    workspace = workspace_of(tmp_path, {"events.csv": text}, timezone=zone)
    found = [time for _, time in rows(ingest(workspace).events, "item_id timestamp")]
    assert found == [wall_clock(instant, zone) for instant in instants][: len(found)]
    assert len(found) >= 3 * 72
    assert all(earlier < later for earlier, later in pairwise(found))
    usual = [instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None) for instant in instants]
    assert sum(ours != theirs for ours, theirs in zip(found, usual, strict=False)) <= 12
