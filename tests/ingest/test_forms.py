"""The same rows, however they were saved."""

import codecs
import csv
import gzip
import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from okaeri.errors import InputError
from tests.ingest.helpers import LOG, ROWS, read, rows

OBJECTS = [
    '{"user_id": "u1", "item_id": "007", "timestamp": "2021-01-13 09:05:00"}',
    '{"timestamp": 1610649000, "item_id": 7, "user_id": "u2"}',
]
FORMS = {
    "byte-order mark": codecs.BOM_UTF8 + LOG.encode(),
    "CRLF": LOG.replace("\n", "\r\n"),
    "CR": LOG.replace("\n", "\r"),
    "mixed line ends": LOG.replace("\n", "\r\n", 2),
    "no final line break": LOG.strip(),
    "tabs": LOG.replace(",", "\t"),
    "Excel's sep line": "sep=;\n" + LOG.replace(",", ";"),
    "spaces after commas": LOG.replace(",", ", "),
    "title": 'Views, "January"\nDate,2021-02-01\n\n' + LOG,
    "blank rows": LOG.replace("\n", "\n\n  \n,,\n"),
    "comma after the header": LOG.replace("\n", ",\n", 1),
    "comma after each row": LOG.replace(":00\n", ":00,\n"),
    "two files joined": LOG.replace("u2", "\ufeffuser_id,item_id,timestamp\nu2"),
    "gzip": gzip.compress(LOG.encode()),
    "JSON Lines": "\n\n".join(OBJECTS),
    "JSON array": f"[\n{','.join(OBJECTS)}\n]",
    "RecBole": LOG.replace("_id", "_id:token").replace("stamp", "stamp:float").replace(",", "\t"),
    "Japanese": LOG.replace("user_id,item_id,timestamp", "ユーザーＩＤ,商品ID,日時"),
    "other names": LOG.replace("user_id,item_id,timestamp", "Visitor ID ,SKU,event_time"),
}


def as_parquet(columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


@pytest.mark.parametrize("form", FORMS)
def test_a_form_changes_nothing(tmp_path, form):
    logs = read(tmp_path / "it's a [folder] ü", {"events.TXT": FORMS[form]})
    assert rows(logs.events) == ROWS
    assert logs.summary["events"]["skipped"] == {}


@pytest.mark.parametrize("encoding", ["cp932", "utf-16", "utf-16-le", "cp1252"])
def test_an_encoding_is_set_and_never_guessed(tmp_path, encoding):
    user = "café" if encoding == "cp1252" else "髙橋"
    files = {"events.csv": LOG.replace("u2", user).encode(encoding)}
    with pytest.raises(InputError, match=r'events\.csv.*encoding = "'):
        read(tmp_path, files)
    assert (user,) in rows(read(tmp_path, files, events={"encoding": encoding}).events, "user_id")


@pytest.mark.parametrize(
    ("delimiter", "cell", "query"),
    [
        (",", '"two\r\nlines, ""quoted"""', 'two\nlines, "quoted"'),
        (",", r'"Spark\"s, way"', 'Spark"s, way'),
        (",", '27" screen', '27" screen'),
        ("\t", '"exact phrase" shoes', '"exact phrase" shoes'),
        (",", "x'); drop table file; --", "x'); drop table file; --"),
    ],
)
def test_text_is_kept_exactly(tmp_path, delimiter, cell, query):
    lines = [("user_id", "keyword", "date"), ("u1", cell, "2021-01-13")]
    searches = "".join(delimiter.join(line) + "\n" for line in lines)
    logs = read(tmp_path, {"events.csv": LOG, "searches.csv": searches})
    assert rows(logs.searches, "query") == [(query,)]


def test_ids_stay_text(tmp_path):
    kept = [
        "007",
        "7",
        "NA",
        "12E3",
        "9007199254740993",
        "1.10",
        "true",
        "a b",
        "12.000",
        "12",
        "12,000",
    ]
    cells = [*kept, "17850.0", "\u00a0padded ", "NULL", ""]
    logs = read(
        tmp_path,
        {"events.csv": "item,user,day\n" + "".join(f'i,"{c}",2021-01-13\n' for c in cells)},
    )
    assert {user for (user,) in rows(logs.events, "user_id")} == {*kept, "17850", "padded"}
    assert logs.summary["events"]["skipped"] == {"no user": 2}


def test_typed_ids_join_text(tmp_path):
    files = {
        "events/a.parquet": as_parquet(
            {
                "user_id": [17850.0, float("nan")],
                "item_id": [2**53 + 1, 1],
                "day": [date(2021, 1, 1)] * 2,
            }
        ),
        "events/b.parquet": as_parquet(
            {"user_id": [Decimal("17850.00")], "item_id": [str(2**53 + 1)], "ts": [1610649000000]}
        ),
        "events/c.jsonl": '{"user_id": 17850.0, "item_id": 9007199254740993, "day": "2021-01-03"}',
    }
    logs = read(tmp_path, files)
    assert rows(logs.events, "user_id item_id") == [("17850", "9007199254740993")] * 3


def test_event_names_and_a_key_that_comes_late(tmp_path):
    kinds = [None] * 30_000 + ["View Item", "PURCHASE", "transaction", "enquiry", "click", "scroll"]
    events = [
        {"user_id": 1, "item_id": 2, "day": "2021-01-13"} | ({"event": k} if k else {})
        for k in kinds
    ]
    files = {"events.jsonl": "\n".join(map(json.dumps, events))}
    summary = read(tmp_path, files, events={"event_names": {"Enquiry": "conversion"}}).summary[
        "events"
    ]
    assert (summary["rows"], summary["views"], summary["conversions"]) == (30_005, 30_001, 3)
    assert summary["unused_events"] == {"scroll": 1}


def test_decimal_commas(tmp_path):
    files = {
        "events.csv": "user;item;date;dwell\n"
        "u;a;2021-01-13;1,5\nu;b;2021-01-13;1.200,25\nu;c;2021-01-13;n/a\n",
        "items.csv": "sku;price;weight;sizes\na;1.200,5;1.250;1,2,3\nb;15.000;2.5;1,2\n",
    }
    logs = read(tmp_path, files)
    assert rows(logs.events, "item_id dwell_seconds") == [("a", 1.5), ("b", 1200.25), ("c", None)]
    assert rows(logs.items, "price weight sizes") == [
        ("1200.5", "1.250", ["1", "2", "3"]),
        ("15000", "2.5", ["1", "2"]),
    ]


def test_a_number_has_one_spelling(tmp_path):
    items = 'sku,rent,floor,zip\na,"¥90,000",3.0,007\nb,1.2E+05,#DIV/0!,12E3\nc,ask,３,1\n'
    logs = read(tmp_path, {"events.csv": LOG, "items.csv": items})
    assert rows(logs.items, "rent floor zip") == [
        ("120000", None, "12E3"),
        ("90000", "3", "007"),
        ("ask", "3", "1"),
    ]


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the catalogue"])
    sheet = book.create_sheet()
    for row in (
        ["Catalogue"],
        [],
        [None, "商品ID", "商品名", "price", "listed_until"],
        [None, 7, "Two\nlines", 1200.5, date(2021, 1, 13)],
        [None, 17850.0, None, None, datetime(2021, 1, 13, 12)],
        [None, "Total", None, 1200.5],
    ):
        sheet.append(row)
    sheet["B4"].number_format = "000"
    book.save(file := io.BytesIO())
    logs = read(tmp_path, {"events.csv": LOG, "items.xlsx": file.getvalue()})
    assert rows(logs.items, "item_id title price listed_until") == [
        ("007", "Two\nlines", "1200.5", datetime(2021, 1, 14)),
        ("17850", None, None, datetime(2021, 1, 13, 12)),
    ]


TOKYO = ZoneInfo("Asia/Tokyo")
TIME_FORMS = [
    str,
    lambda t: t.replace(tzinfo=TOKYO).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    lambda t: t.replace(tzinfo=TOKYO).astimezone(ZoneInfo("America/St_Johns")).isoformat(),
    lambda t: int(t.replace(tzinfo=TOKYO).timestamp()) * 1000,
    lambda t: f"{t.year}/{t.month}/{t.day} {t.hour}:{t:%M:%S}",
    lambda t: t.strftime("%d %b %Y %I:%M:%S %p"),
]
ids = st.text("ab07éあ,;\"' =", min_size=1, max_size=6).filter(lambda text: text == text.strip())
ids = ids.map(lambda text: text + "x" if "," in text else text)
times = st.datetimes(datetime(2021, 1, 1), datetime(2021, 3, 1)).map(
    lambda t: t.replace(microsecond=0)
)


@given(st.lists(st.tuples(ids, ids, times), min_size=1, max_size=8), st.data())
def test_a_random_log_in_a_random_form_reads_back(tmp_path_factory, events, data):
    def choose(*options):
        return data.draw(st.sampled_from(options))

    spell = choose(*TIME_FORMS)
    columns = {
        choose("user_id", "CustomerID", "ユーザーID"): [user for user, _, _ in events],
        choose("item_id", "Stock Code", "商品ID"): [item for _, item, _ in events],
        choose("timestamp", "EVENT_TIME", "日時"): [spell(time) for *_, time in events],
        "note": ["two\nlines"] * len(events),
    }
    columns = dict(data.draw(st.permutations(list(columns.items()))))
    records, form, encoding = (
        zip(*columns.values(), strict=True),
        choose("csv", "csv", "jsonl", "parquet"),
        "utf-8",
    )
    if form == "csv":
        encoding = choose("utf-8", "utf-8-sig", "utf-16")
        csv.writer(
            text := io.StringIO(),
            delimiter=choose(*",;\t|"),
            lineterminator=choose("\n", "\r\n"),
            quoting=choose(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
        ).writerows([*choose([], [["Export"], []]), columns, *records])
        content = text.getvalue().removesuffix(choose("", "\n")).encode(encoding)
    elif form == "jsonl":
        content = "\n".join(
            json.dumps(dict(zip(columns, r, strict=True))) for r in records
        ).encode()
    else:
        content = as_parquet(columns)
    files = choose(
        {f"events.{form}": content}, {f"events/a.{form}.gz": gzip.compress(content, mtime=0)}
    )
    source = {"encoding": encoding.removesuffix("-sig")}
    logs = read(tmp_path_factory.mktemp("log"), files, timezone="Asia/Tokyo", events=source)
    assert rows(logs.events) == sorted(events, key=repr)
