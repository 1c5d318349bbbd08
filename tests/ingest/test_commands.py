import csv
import io
import json
import tomllib

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from okaeri.app.cli import app
from okaeri.errors import InputError
from tests.ingest.helpers import LOG, log, write

COUNTS = "note,Recency,frequency,samples,revisits\n007,1,1,100,10\nb,2,1,100,20\nc,1,2,100,50\n"


@pytest.fixture
def okaeri(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, files=None):
        write(tmp_path, files or {})
        return CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout

    return run


def test_init_writes_what_it_understood(okaeri, tmp_path):
    files = {
        "site/orders/a.csv": "CustomerID,StockCode,InvoiceDate\n"
        "17850.0,a,13/01/2021 10:01\n,b,14/01/2021 10:00\n",
        "site/orders/README.md": "No data.",
        "searches.csv": "user_id,timestamp,query,City,station\n"
        "17850,2021-01-13 10:00,,Tokyo,Ueno\n",
        "items.csv": "sku,city,station,rent\na,Tokyo,Ueno,1\nb,Tokyo,Kanda,2\n",
    }
    said = okaeri(
        "-C site init --events site/orders --searches searches.csv "
        "--items items.csv --timezone Asia/Tokyo",
        files,
    )
    assert tomllib.loads((tmp_path / "site/okaeri.toml").read_text()) == {
        "timezone": "Asia/Tokyo",
        "goal": "next",
        "search_timing": "live",
        "areas": ["station", "city"],
        "events": {
            "path": "orders",
            "date_order": "day-first",
            "columns": {
                "user_id": "CustomerID",
                "item_id": "StockCode",
                "timestamp": "InvoiceDate",
            },
        },
        "searches": {"path": str(tmp_path / "searches.csv")},
        "items": {"path": str(tmp_path / "items.csv"), "columns": {"item_id": "sku"}},
    }
    assert "search_timing is live" in said
    events = json.loads(okaeri("-C site check --json"))["events"]
    assert (events["rows"], events["first"], events["skipped"]) == (
        1,
        "2021-01-13 10:01:00",
        {"no user": 1},
    )
    with pytest.raises(InputError, match="exists already"):
        okaeri("-C site init --events items.csv")


def test_the_flag_in_a_refusal_settles_it(okaeri, tmp_path):
    files = {"log.csv": "CustomerID,member id,sku,date,action\nv,m,a,2021-01-13,clicked\n"}
    with pytest.raises(InputError) as refusal:
        okaeri("-C site init --events log.csv", files)
    assert not (tmp_path / "site").exists()
    flag = str(refusal.value).partition("with init: ")[2].rstrip(").")
    said = okaeri(f"-C site init --events log.csv {flag}")
    assert "user_id = CustomerID" in said
    assert "views: 1" in said


def test_files_may_name_their_columns_differently(okaeri):
    files = {"a.csv": LOG, "b.csv": "date,sku,CustomerID\n2021-01-15,7,u3\n", "c.csv": log()}
    assert "events: 3 rows" in okaeri("init --events .", files)
    assert "events: 3 rows" in okaeri("check")


def test_check_shows_no_terminal_codes(okaeri):
    files = {
        "log.csv": "user_id,item_id,timestamp,event\n"
        "u,a,2021-01-13,view\nu,a,2021-01-13,\x1b[2Jhm\n"
    }
    said = okaeri("init --events log.csv", files)
    assert "[2Jhm: 1" in said
    assert "\x1b" not in said


def test_smooth_keeps_rows_and_adds_the_probability(okaeri, tmp_path):
    table = list(csv.DictReader(io.StringIO(okaeri("smooth counts.csv", {"counts.csv": COUNTS}))))
    assert list(table[0]) == ["note", "Recency", "frequency", "samples", "revisits", "probability"]
    assert [row["note"] for row in table] == ["007", "b", "c"]
    assert [float(row["probability"]) for row in table] == pytest.approx(
        [0.15005, 0.14995, 0.5], abs=1e-5
    )
    okaeri("smooth counts.csv --out table.parquet")
    assert pq.read_table(tmp_path / "table.parquet")["samples"].to_pylist() == [100] * 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("d,2,2,-1,0", "line 5: a number is negative"),
        ("d,2,2,5,6", "line 5: there are more revisits than samples"),
        ("d,2,2,5.5,1", "line 5: .* whole numbers"),
        ("d,2,2,,1", "line 5: .* whole numbers"),
        ("d,2,2", "line 5: fewer cells"),
        ("d,1,1,5,1", "line 5: frequency 1 with recency 1 comes twice"),
        ("d,900,900,5,1", "the limit is 2,500"),
    ],
)
def test_smooth_refuses_bad_counts(okaeri, line, message):
    with pytest.raises(InputError, match=message):
        okaeri("smooth counts.csv", {"counts.csv": f"{COUNTS}{line}\n"})
