"""Orders, logins and several sources of events."""

import os
from datetime import datetime

import pytest

from okaeri.errors import InputError
from okaeri.tasks.ingest import ingest, logs_stamp, rows_since
from okaeri.tasks.ingest.suspects import suspect_ids
from tests.ingest.helpers import LOG, busy_day, init, log, read, rows, workspace_of, write

ORDERS = "Invoice No,Customer ID,SKU,Qty,Unit Price,Date\n"


def test_an_order_file_is_purchases_and_returns(tmp_path):
    text = ORDERS + '1,u,a,2,"$1,000.50",2021-01-13\n1,u,b,1,3 USD,2021-01-13\n'
    text += "C2,u,a,-1,1000.50,2021-01-14\n3,u,,1,4,2021-01-15\n4,u,c,0,4,2021-01-15\n"
    logs = read(tmp_path, {"events.csv": text})
    assert rows(logs.events, "order_id item_id event quantity price") == [
        ("1", "a", "conversion", 2, 1000.5),
        ("1", "b", "conversion", 1, 3),
        ("3", None, "conversion", 1, 4),
        ("C2", "a", "return", 1, 1000.5),
    ]
    events = logs.summary["events"]
    assert (events["kinds"], events["revenue"]) == ({"conversion": 3, "return": 1}, 1007.5)
    assert events["skipped"] == {"no quantity": 1}


def test_decimal_commas_and_line_totals(tmp_path):
    text = "user;item;order_date;qty;row_total\nu;a;2021-01-13;1.000;2.500,00 €\n"
    logs = read(tmp_path, {"events.csv": text})
    assert rows(logs.events, "event quantity price") == [("conversion", 1000, 2.5)]


def test_an_order_counts_once_though_it_may_list_an_item_twice(tmp_path):
    def order(time, number=1, user="u"):
        return "".join(f"{number},{user},{item},1,5,2021-01-{time}\n" for item in "aab")

    files = {
        "events/a.csv": ORDERS + order("13 09:00") + order("13 09:01") + order("13 10:00", 2) * 2,
        "events/b.csv": ORDERS + order("14 09:00") + order("14 09:00", user="same number"),
    }
    logs = read(tmp_path, files)
    kept = [("1", "same number", 14), ("1", "u", 13), ("2", "u", 13)]
    found = [(o, user, t.day) for o, user, t in rows(logs.events, "order_id user_id timestamp")]
    assert found == sorted(kept * 3)
    assert logs.summary["events"]["skipped"] == {"repeated order": 9}


def test_a_return_that_names_only_the_order_returns_its_lines(tmp_path):
    text = "order_id,user_id,item_id,price,event,date\n1,u,a,5,buy,2021-01-13\n"
    text += "1,u,b,6,buy,2021-01-13\n1,office,,,refund,2021-01-14\n9,u,,,refund,2021-01-14\n"
    logs = read(tmp_path, {"events.csv": text})
    returned = [row for row in rows(logs.events, "event user_id item_id") if row[0] == "return"]
    assert returned == [("return", "u", "a"), ("return", "u", "b")]
    assert logs.summary["events"]["revenue"] == 0
    assert logs.summary["events"]["skipped"] == {"no item": 1}


def test_each_source_has_its_own_columns_zone_and_kind(tmp_path):
    files = {
        "events-web.csv": "cookie_id,item_id,ts,event,order_id\n"
        "c,a,2021-01-13 09:00,view,\nc,a,2021-01-13 09:05,purchase,T1\n",
        "events-orders.csv": ORDERS + "T1,u,a,1,5,2021-01-13 18:06\n",
        "events-saved.csv": "who,what,day\nu,b,2021-01-13\n",
    }
    settings = ("2.timezone=Asia/Tokyo", "3.event=wishlist", "3.columns.user_id=who")
    overrides = [f"events.{one}" for one in (*settings, "3.columns.item_id=what")]
    logs = ingest(init(tmp_path, files, *overrides))
    assert rows(logs.events, "event user_id timestamp") == [
        ("conversion", "u", datetime(2021, 1, 13, 9, 6)),
        ("view", "c", datetime(2021, 1, 13, 9)),
        ("wishlist", "u", datetime(2021, 1, 13)),
    ]
    assert [source["rows"] for source in logs.summary["events"]["sources"]] == [1, 1, 1]


def test_two_sources_may_overlap_but_none_may_be_useless(tmp_path):
    files = {"events-a.csv": LOG, "events-b.csv": LOG + "u3,7,2021-01-15\n"}
    workspace = init(tmp_path, files)
    assert ingest(workspace).summary["events"]["rows"] == 3
    write(tmp_path, {"events-b.csv": log(",7,2021-01-15")})
    with pytest.raises(InputError, match=r"events-b\.csv has no usable events"):
        ingest(workspace)


def test_init_maps_the_variants_of_one_source_to_the_products_of_another(tmp_path):
    files = {
        "events-views.csv": log("u,p1,2021-01-13", "u,p2,2021-01-13"),
        "events-orders.csv": ORDERS + "1,u,v1,1,5,2021-01-14\n1,u,v3,1,5,2021-01-14\n",
        "items.csv": "item_id,variant\np1,v1\np2,v3\n",
    }
    workspace = init(tmp_path, files)
    assert workspace.settings.sources("events")[1].item_map.from_column == "variant"
    assert rows(ingest(workspace).events, "item_id") == [("p1",), ("p1",), ("p2",), ("p2",)]


def test_any_row_with_both_ids_links_them_from_its_time(tmp_path):
    files = {
        "events.csv": "user_id,anonymous_id,item_id,event,ts\n,c1,a,view,2021-01-10\n"
        "m,c1,,login,2021-01-11\nm,c1,a,view,2021-01-12\n,c2,a,view,2021-01-12\n"
        ",c3,a,view,2021-01-12\n",
        "events-logins.csv": "user_id,anonymous_id,ts\nn,c3,2021-01-14\n",
        "searches.csv": "user_id,cookie_id,query,ts\nm,c2,mug,2021-01-13\n,c1,pen,2021-01-10\n",
    }
    logs = ingest(init(tmp_path, files, "events.2.event=ignore"))
    assert rows(logs.links, "anonymous_id user_id timestamp") == [
        ("c1", "m", datetime(2021, 1, 11)),
        ("c2", "m", datetime(2021, 1, 13)),
        ("c3", "n", datetime(2021, 1, 14)),
    ]
    people = [("c1", "c1"), ("c2", "c2"), ("c3", "c3"), ("m", "c1")]
    assert rows(logs.events, "user_id anonymous_id") == people
    assert rows(logs.searches, "user_id") == [("c1",), ("m",)]
    assert logs.summary["events"]["users"] == 2


def test_a_guest_id_and_postage_are_named_but_the_user_id_is_not_stored(tmp_path):
    lines = [
        f"{n},{'xq7' if n % 5 < 2 else n},{item},1,5,2021-01-13\n"
        for n in range(60)
        for item in (f"i{n % 9}", "POST")
    ]
    workspace = workspace_of(tmp_path, {"events.csv": ORDERS + "".join(lines)})
    logs = ingest(workspace)
    assert "One user id has 40% of the events" in logs.summary["warnings"][0]
    assert "xq7" not in str(logs.summary)
    guest, postage = suspect_ids(workspace, logs)
    assert "xq7" in guest
    assert "The item POST rides along" in postage


def test_recent_rows_come_from_the_files_written_since(tmp_path):
    files = {"events/old.csv": "damaged", "events/new.csv": log(*busy_day("2021-01-13", 3))}
    workspace = workspace_of(tmp_path, files)
    os.utime(tmp_path / "events/old.csv", (0, 0))
    since, before = datetime(2021, 1, 13, 0, 1), logs_stamp(workspace)
    events, searches = rows_since(workspace, since)
    assert (events["user_id"].to_pylist(), searches.num_rows) == (["u1", "u2"], 0)
    assert logs_stamp(workspace) == before
    write(tmp_path, {"events/new.csv": log(*busy_day("2021-01-13", 4))})
    assert logs_stamp(workspace) != before
    assert rows_since(workspace, since)[0].num_rows == 3


def with_status(*lines):
    """An order file from lines of `order,user,item,status`, all of one moment."""
    header = "order_id,customer_id,sku,status,order_date\n"
    return header + "".join(f"{line},2021-01-13 09:00\n" for line in lines)


@pytest.mark.parametrize("status", ["Cancelled", "canceled", "wc-failed", "VOIDED", "キャンセル"])
def test_a_cancelled_order_is_no_purchase_even_if_only_its_first_line_says_so(tmp_path, status):
    text = with_status(f"1,u,a,{status}", "1,u,b,", "2,u,c,pending", f",v,d,{status}")
    logs = read(tmp_path, {"events.csv": text})
    assert rows(logs.events, "item_id event") == [("c", "conversion")]
    assert logs.summary["events"]["skipped"] == {"cancelled order": 3}


def test_the_last_file_decides_an_orders_status(tmp_path):
    files = {
        "events/1.csv": with_status("1,u,a,pending", "2,v,b,pending"),
        "events/2.csv": with_status("1,u,a,failed", "2,v,b,paid"),
        "events/3.csv": with_status("1,u,a,paid", "2,v,b,cancelled"),
    }
    assert rows(read(tmp_path, files).events, "item_id event") == [("a", "conversion")]


def test_a_cancelled_order_leaves_every_source_with_its_refund(tmp_path):
    tracked = (
        "user_id,item_id,event,order_id,timestamp\n"
        "cookie,a,view,,2021-01-13 08:00\n"
        "cookie,a,purchase,1,2021-01-13 09:01\n"
        "u,a,refund,1,2021-01-14 09:00\n"
        "another buyer,b,purchase,1,2021-01-15 09:00\n"
    )
    write(tmp_path, {"orders.csv": with_status("1,u,a,cancelled"), "tracked.csv": tracked})
    logs = read(tmp_path, {}, events=[{"path": "orders.csv"}, {"path": "tracked.csv"}])
    assert rows(logs.events, "item_id event") == [("a", "view"), ("b", "conversion")]


def test_a_status_says_nothing_about_a_view(tmp_path):
    text = "user_id,item_id,event,order_id,status,timestamp\nu,a,view,,failed,2021-01-13\n"
    assert rows(read(tmp_path, {"events.csv": text}).events, "event") == [("view",)]
