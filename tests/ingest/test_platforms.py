"""Exports in the layouts of shops and trackers, and columns that would do better."""

import re
import tomllib
from datetime import datetime
from pathlib import Path

import pytest

from okaeri.errors import InputError
from okaeri.settings import Settings
from okaeri.tasks.ingest import ingest
from okaeri.workspace import Workspace
from tests.ingest.helpers import LOG, init, json_lines, log, read, rows, write

NOON = "2021-01-13 21:00:00"
UTC = "2021-01-13 12:00:00"
LINE = {"sku": "a", "quantity": 2, "price": "5.00"}
SAME_ORDER = {
    "Shopify": "Name,Email,Created at,Lineitem quantity,Lineitem price,Lineitem sku,Id\n"
    f"7,u,{UTC} +0000,2,5.00,a,5001\n",
    "Magento": "item_id,order_id,customer_id,product_id,sku,qty_ordered,price,created_at\n"
    f"91,7,u,4,a,2.0000,5.0000,{NOON}\n",
    "WooCommerce": "Order Number,Order Date,Email (Billing),SKU,Item #,Quantity (- Refund),"
    f"Item Cost\n7,{NOON},u,a,1,2,5\n",
    "Amazon": "order-id\tpurchase-date\tbuyer-email\tsku\tquantity-purchased\titem-price\n"
    f"7\t{UTC}Z\tu\ta\t2\t10.00\n",
    "Snowplow": "domain_userid,derived_tstamp,event,ti_orderid,ti_sku,ti_quantity,ti_price\n"
    f"u,{UTC},transaction_item,7,a,2,5\n",
    "Matomo": f"idvisitor,server_time,idorder,idaction_sku,price,quantity\nu,{UTC},7,a,5,2\n",
    "an API": json_lines(
        [{"id": 7, "customer": {"id": "u"}, "date_created_gmt": UTC, "line_items": [LINE]}]
    ),
    "Segment": json_lines(
        [
            {"anonymousId": "u", "event": "Order Completed", "timestamp": f"{UTC}Z"}
            | {"properties": {"order_id": 7, "products": [LINE]}}
        ]
    ),
    "Amplitude": json_lines(
        [
            {"amplitude_id": 1, "device_id": "u", "event_type": "Purchase", "event_time": UTC}
            | {"event_properties": LINE | {"Order ID": 7}}
        ]
    ),
    "Mixpanel": json_lines(
        [
            {
                "event": "Product Purchased",
                "properties": LINE | {"distinct_id": "u", "time": 1610539200, "order_id": 7},
            }
        ]
    ),
}


@pytest.mark.parametrize("platform", SAME_ORDER)
def test_an_order_reads_the_same_from_each_platform(tmp_path, platform):
    logs = read(tmp_path, {"events.txt": SAME_ORDER[platform]}, timezone="Asia/Tokyo")
    assert rows(logs.events, "user_id item_id event order_id quantity price timestamp") == [
        ("u", "a", "conversion", "7", 2, 5, datetime(2021, 1, 13, 21))
    ]


def test_nested_views_and_orders_share_their_columns(tmp_path):
    common = {"userId": "u", "timestamp": NOON, "context": {"page": {"path": "/"}}}
    events = [
        common | {"event": "Product Viewed", "properties": {"sku": "b"}},
        common | {"event": "Order Completed", "properties": {"products": [LINE, {"sku": "c"}]}},
    ]
    logs = ingest(init(tmp_path, {"events.jsonl": json_lines(events)}))
    expected = [("a", "conversion"), ("b", "view"), ("c", "conversion")]
    assert rows(logs.events, "item_id event") == expected


BETTER = {
    "the catalogue's id": (
        {"events.csv": LOG, "items.csv": "ID,SKU\n7,x\n007,y\n"},
        ("items", "item_id", "ID"),
    ),
    "the events' id": (
        {"events.csv": "user,item_id,sku,day\nu,1,x,2021-01-13\n", "items.csv": "sku\nx\n"},
        ("events", "item_id", "sku"),
    ),
    "a cookie": (
        {"events.csv": "user_id,browser_cookie,sku,day\n,c,x,2021-01-13\n"},
        ("events", "anonymous_id", "browser_cookie"),
    ),
    "a filled item": (
        {"events.csv": "user,item_id,variant_code,order_date\nu,,x,2021-01-13\n"},
        ("events", "item_id", "variant_code"),
    ),
    "a telling event": (
        {"events.csv": "user,sku,day,event,event_name\nu,x,2021-01-13,track,view\n"},
        ("events", "event", "event_name"),
    ),
}


@pytest.mark.parametrize("case", BETTER)
def test_a_better_column_stops_a_run_and_is_taken_by_init(tmp_path, case):
    files, (kind, ours, column) = BETTER[case]
    with pytest.raises(InputError, match=f"{column} would do better.*columns.{ours}"):
        read(tmp_path, files)
    workspace = init(tmp_path, files)
    assert workspace.settings.sources(kind)[0].columns[ours] == column
    assert not ingest(workspace).summary["warnings"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("items.event=view", "items.event: this setting has no meaning"),
        ("events.event=cart", "would be ignored"),
        ("events.event=peek", "events.event: 'peek' is no kind"),
        ("events.2.event=cart", "numbered 1 to 1"),
    ],
)
def test_a_setting_that_would_be_ignored_is_an_error(tmp_path, setting, message):
    files = {"events.csv": "user,sku,day,event\nu,x,2021-01-13,view\n", "items.csv": "sku\nx\n"}
    with pytest.raises(InputError, match=message):
        init(tmp_path, files, setting)


def test_the_examples_in_the_manual_read_their_files(tmp_path):
    page = (Path(__file__).parents[2] / "docs/shops.md").read_text()
    write(
        tmp_path,
        {
            "views/a.csv": log("u,p,2021-01-13"),
            "orders.csv": f"customer_id,sku,created_at\nu,v,{NOON}\n",
            "products.csv": "Handle,Variant SKU\np,v\n",
            "access.log": '::1 - - [13/Jan/2021:09:05:00 +0000] "GET /item/p?x=1 HTTP/1.1" 200 9\n'
            '::1 - - [13/Jan/2021:09:05:01 +0000] "GET / HTTP/1.1" 200 9\n',
        },
    )
    found = []
    for example in re.findall(r"```toml\n(.*?)```", page, re.DOTALL):
        workspace = Workspace(tmp_path, Settings.model_validate(tomllib.loads(example)))
        found.append(rows(ingest(workspace).events, "item_id event"))
    assert found == [
        [("p", "view"), ("v", "conversion")],
        [("p", "conversion")],
        [("p", "view")],
    ]
