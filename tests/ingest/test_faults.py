"""Bad input is named, and never passes for less input."""

import gzip
import re

import pandas as pd
import pytest

from okaeri.errors import InputError
from okaeri.tasks.ingest import read_items
from tests.ingest.helpers import HEADER, LOG, busy_day, log, read, workspace_of

DAY = busy_day("2021-01-13", 1000)
WHOLE = log(*DAY)
FRAME = pd.DataFrame([line.split(",") for line in DAY], columns=HEADER.strip().split(","))
KINDS = WHOLE.replace("timestamp", "timestamp,event").replace(":00\n", ":00,view\n")
REFUSED = {
    "gzip cut": (gzip.compress(WHOLE.encode())[:-20], "is cut short"),
    "Parquet cut": (FRAME.to_parquet()[:-20], "is cut short"),
    "JSON Lines cut": (FRAME.to_json(orient="records", lines=True)[:-9], "is cut short"),
    "JSON array cut": (FRAME.to_json(orient="records")[:-9], "is cut short"),
    "workbook cut": (b"PK\x03\x04 and no more", "is cut short"),
    "row cut": (WHOLE[:-23], "is cut short"),
    "time cut": (WHOLE[:-2], "is cut short"),
    "time cut to a date": (WHOLE[:-11], "is cut short"),
    "event cut": (KINDS[:-3], "is cut short"),
    "no bytes": ("", "is an empty log"),
    "no rows": (HEADER, "is an empty log"),
    "open quote": (log(*DAY[:500], 'u,"i,2021-01-13', *DAY[500:]), "line 502: a quotation mark"),
    "bad times": (log(*DAY, *["u,i,soon"] * 11), "line 1002: the time.* 11 of its 1,011 rows"),
    "rounded ids": (log("1.23457E+15,i,2021-01-13"), "line 2: an id"),
    "long id": (log(f"u,{'i' * 513},2021-01-13"), "line 2: an id is over 512"),
    "long row": (log("u,i,2021-01-13", f"u,{'i' * 2_100_000},2021-01-13"), "line 3: longer than"),
    "huge row": (log(*DAY, f"u,{'i' * 10**7},2021-01-13", *DAY), "line 1002: longer than"),
    "XML": ('<?xml version="1.0"?>\n<rss><item><id>7</id></item></rss>', "is XML"),
    "Avro": (b"Obj\x01\x04\x14avro.codec\xff", "is Avro"),
    "access log": ('::1 - - [13/Jan/2021:09:05:00 +0000] "GET /item/7" 200\n', "no header.*`sql`"),
    "too wide": (HEADER.strip() + ",x" * 1000, "the limit is 1,000"),
    "no column": (
        "who,item_id,timestamp\n",
        "no column for user_id.*--set events.columns.user_id=",
    ),
    "two columns": ("member_id,CustomerID,sku,date\n", "member_id or CustomerID.*--set events"),
    "one name twice": ("user_id,user_id,sku,date\n", "user_id could be"),
    "no known event": (KINDS.replace("view", "peek"), "--set events.event_names.NAME=view"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_file_is_refused_in_one_line(tmp_path, case):
    content, message = REFUSED[case]
    with pytest.raises(InputError, match=rf"^events\.dat.*{message}") as refusal:
        read(tmp_path, {"events.dat": content})
    assert "\n" not in str(refusal.value)


def test_a_few_bad_rows_are_counted_and_named(tmp_path):
    text = "Title\n" + log(
        '"two\nlines",i,2021-01-13', "", "u,i", "u,i,soon", ",i,2021-01-13", "u,,2021-01-13", *DAY
    )
    objects = '{"user_id": 1, "item_id": 2, "timestamp": "2021-01-14"}\n\n{oops\n'
    summary = read(tmp_path, {"events/a.csv": text, "events/b.jsonl": objects}).summary["events"]
    assert summary["skipped"] == {
        "no user": 1,
        "no item": 1,
        "unreadable row": 2,
        "unreadable time": 1,
    }
    places = [example.partition(":")[0] for example in summary["unreadable"]]
    assert places == ["events/a.csv, line 6", "events/a.csv, line 7", "events/b.jsonl, line 3"]


def test_one_bad_day_is_not_hidden_by_many_good_ones(tmp_path):
    files = {"events/a.csv": log(*DAY * 5), "events/b.csv": log(*["u,i,soon"] * 20)}
    with pytest.raises(InputError, match=r"b\.csv, line 2"):
        read(tmp_path, files)


@pytest.mark.parametrize(
    "searches",
    [
        "u1,secret,2021-01-13\nu2,secret,2021-01-13\n",
        "user_id,query,timestamp\nu1,secret,secret,2021-01-13\n",
        '[{"user_id": "u1", "query": secret}]',
    ],
)
def test_no_message_quotes_a_query(tmp_path, searches):
    with pytest.raises(InputError) as refusal:
        read(tmp_path, {"events.csv": LOG, "searches.txt": searches})
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    "items", ["", "item_id,title\n", 'item_id,title\na,A\nb,"Half a', "item_id,title\na,A\nb"]
)
def test_a_half_written_catalogue_is_refused_without_reading_events(tmp_path, items):
    with pytest.raises(InputError, match=r"^items\.csv"):
        read_items(workspace_of(tmp_path, {"items.csv": items}, events={"path": "nowhere"}))


def test_side_files_that_match_nothing_are_called_out(tmp_path):
    files = {"events.csv": LOG, "items.csv": "id\n7\n7\n8\n", "users.csv": "id,gender\n1,f\n"}
    summary = read(tmp_path, files).summary
    assert summary["events"]["absent_from_items"] == 1
    assert summary["items"]["skipped"] == {"repeated id": 1}
    [warning] = summary["warnings"]
    assert re.search(r"users\.csv.* 0 of the 2 users", warning)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"path": "elsewhere/*.csv"}, "does not exist"),
        ({"columns": {"page": "Section"}}, "no column Section"),
        ({"columns": {"usr": "user_id"}}, "usr is no column of ours"),
        ({"sql": "select nothing from file"}, "sql of .events. failed.*nothing"),
        ({"sql": "from read_csv('events.csv')"}, "does not read events.csv"),
        ({"event_names": {"peek": "view"}}, "event_names would be ignored"),
        ({"sql": "select 1; select 2"}, "one `select`"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, {"events.csv": LOG}, events=settings)


def test_a_shard_with_no_header_is_not_quoted_or_stored(tmp_path):
    files = {"events/a.csv": LOG, "events/b.csv": "alice,product,2021-01-15\n"}
    with pytest.raises(InputError, match=r"b\.csv") as refusal:
        read(tmp_path, files)
    assert "alice" not in str(refusal.value)
    stored = (file for file in (tmp_path / "cache").rglob("*") if file.is_file())
    assert not any(b"alice" in file.read_bytes() for file in stored)


def test_files_with_no_header_are_given_one(tmp_path):
    header = {"header": HEADER.strip().split(",")}
    logs = read(tmp_path, {"events.tsv": LOG[len(HEADER) :].replace(",", "\t")}, events=header)
    assert logs.summary["events"]["rows"] == 2


def test_no_file_in_a_folder_is_passed_over_in_silence(tmp_path):
    names = {"licenses.csv": LOG, "_old.csv": LOG, "LICENSE": "Ours.", "_SUCCESS": ""}
    names |= {"2021-01-15.csv": "", "2021-01-16.csv": HEADER, "2021-01-17.gz": gzip.compress(b"")}
    summary = read(tmp_path, {f"events/{name}": text for name, text in names.items()}).summary
    assert summary["events"]["rows"] == 2
    assert [name[7:17] for name in summary["events"]["empty_files"]] == [
        f"2021-01-{day}" for day in (15, 16, 17)
    ]
    [warning] = summary["warnings"]
    assert re.match(r"1 file.*_old\.csv", warning)
