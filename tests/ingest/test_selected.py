"""Sources whose rows a query makes: Google Analytics 4, and the user's own SQL."""

import json
from datetime import datetime

import pandas as pd
import pytest

from okaeri.tasks.ingest import ingest, read_items
from okaeri.tasks.ingest.setup import create_workspace
from tests.ingest.helpers import LOG, ROWS, init, json_lines, read, rows, write


def ga4_event(name, minute, items=(), **parameters):
    return {
        "event_name": name,
        "event_timestamp": 1610496000_000000 + minute * 60_000000,
        "user_id": None,
        "user_pseudo_id": "3435.8982710060",
        "event_params": [
            {
                "key": key,
                "value": {"int_value" if isinstance(value, int) else "string_value": value},
            }
            for key, value in ({"ga_session_id": 78} | parameters).items()
        ],
        "items": [
            {"item_id": item, "item_name": title, "item_brand": "(not set)", "price": 2.5}
            for item, title in items
        ],
    }


GA4 = [
    ga4_event("page_view", 0),
    ga4_event("view_search_results", 1, search_term="blue mug"),
    ga4_event("view_item", 2, [("007", "Mug")]),
    ga4_event("view_item", 3),
    ga4_event("purchase", 4, [("007", "Mug, renamed"), ("8", "Pen")]),
]


@pytest.mark.parametrize("form", ["parquet", "json"])
def test_a_ga4_export_is_read_as_it_is(tmp_path, form):
    content = (
        pd.DataFrame(GA4).to_parquet() if form == "parquet" else "\n".join(map(json.dumps, GA4))
    )
    write(tmp_path, {f"export.{form}": content})
    workspace = create_workspace(
        tmp_path, events=tmp_path / f"export.{form}", timezone="Asia/Tokyo"
    )
    logs = ingest(workspace)
    assert rows(logs.events, "item_id event session_id timestamp") == [
        ("007", "conversion", "78", datetime(2021, 1, 13, 9, 4)),
        ("007", "view", "78", datetime(2021, 1, 13, 9, 2)),
        ("8", "conversion", "78", datetime(2021, 1, 13, 9, 4)),
    ]
    assert logs.summary["events"]["skipped"] == {"unused event": 2, "no item": 1}
    assert rows(logs.searches, "user_id query") == [("3435.8982710060", "blue mug")]
    assert rows(logs.items, "item_id title price") == [("007", "Mug", "2.5"), ("8", "Pen", "2.5")]
    assert read_items(workspace) is None
    assert workspace.settings.search_timing == "live"


def test_sql_reshapes_each_file(tmp_path):
    lines = [
        {"who": {"id": user}, "url": f"/item/{item}", "ts": str(time)} for user, item, time in ROWS
    ]
    query = "select who ->> 'id' as user_id, url[7:] as item_id, ts from file; "
    logs = read(
        tmp_path, {"events.jsonl": "\n".join(map(json.dumps, lines))}, events={"sql": query}
    )
    assert rows(logs.events) == ROWS


def test_sql_alone_follows_what_it_reads(tmp_path):
    write(tmp_path, {"log.csv": LOG})
    workspace = create_workspace(
        tmp_path, events="select * from read_csv('log.csv', all_varchar = true)"
    )
    assert rows(ingest(workspace).events) == ROWS
    write(tmp_path, {"log.csv": LOG.replace("u1", "u0")})
    assert rows(ingest(workspace).events, "user_id") == [("u0",), ("u2",)]


def test_a_ga4_export_with_logins_repeats_and_odd_shards(tmp_path):
    mug = [("007", "Mug")]
    events = [
        ga4_event("select_item", 0, [("007", "(not set)")]),
        ga4_event("search", 1, search_term="mug"),
        ga4_event("view_search_results", 1, search_term="mug"),
        ga4_event("view_item", 2, [("8", "Pen")]) | {"batch_event_index": 2},
        ga4_event("view_item", 2, mug) | {"batch_event_index": 1},
        ga4_event("login", 3) | {"user_id": "member"},
        *(ga4_event("purchase", minute, mug, transaction_id="T1") for minute in (4, 4, 5)),
        ga4_event("refund", 6, transaction_id="T1"),
        ga4_event("view_item", 7, [("9", "Test")]) | {"stream_id": "staging"},
    ]
    without_consent = {"event_name": "page_view", "event_timestamp": 1, "event_params": []}
    files = {
        "events/0.json": json_lines(events),
        "events/1.json": json_lines([without_consent | {"stream_id": "web"}]),
        "events/2.json": "",
    }
    logs = ingest(init(tmp_path, files, "events.sql=from file where stream_id is null"))
    assert [row[1:] for row in sorted(rows(logs.events, "timestamp event item_id"))] == [
        ("click", "007"),
        ("view", "007"),
        ("view", "8"),
        ("conversion", "007"),
        ("return", "007"),
    ]
    assert rows(logs.links, "user_id") == [("member",)]
    assert rows(logs.searches, "query") == [("mug",)]
    assert rows(logs.items, "item_id title") == [("007", "Mug"), ("8", "Pen")]


def test_the_name_is_the_id_of_ga4_items_that_have_none(tmp_path):
    views = [ga4_event("view_item", 0, [("(not set)", "Mug")])]
    logs = ingest(init(tmp_path, {"events.json": json_lines(views)}))
    assert rows(logs.events, "item_id") == rows(logs.items, "item_id") == [("Mug",)]


def test_searches_that_are_added_later_are_timed_by_the_logs(tmp_path):
    files = {"events.csv": LOG, "searches.csv": "user_id,query,ts\nu1,mug,2021-01-13 09:04\n"}
    assert read(tmp_path, files).search_timing == "live"
    assert read(tmp_path, files, search_timing="frozen").search_timing == "frozen"
