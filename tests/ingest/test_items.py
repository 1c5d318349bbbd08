"""Catalogues: lists of values, variants, overrides and snapshots."""

import io
import os
from datetime import datetime

import openpyxl
import pandas as pd
import pytest

from okaeri.errors import InputError
from okaeri.tasks.ingest import read_items
from tests.ingest.helpers import json_lines, rows, workspace_of


@pytest.fixture
def items(tmp_path):
    def read(files, columns="item_id", **settings):
        workspace = workspace_of(tmp_path, files, events={"path": "none"}, **settings)
        return rows(read_items(workspace), columns)

    return read


def test_a_cell_may_hold_several_values(items):
    text = """sku,title,genre,category,tags,brand,description,city,price
a,A,Action|Comedy,"Men > Shirts, Sale","x, y","Acme, Inc.","Soft | warm, dry",A|B,15.00 USD
b,B,Drama,Men > Shirts,"['y', 'z']",Bolt,Soft,C,"EUR 1,200.50"
"""
    columns = "genre category tags brand description city price"
    lists = (["Action", "Comedy"], ["Men > Shirts", "Sale"], ["x", "y"])
    assert items({"items.csv": text}, columns, areas=["city"]) == [
        (*lists, "Acme, Inc.", "Soft | warm, dry", "A|B", "15"),
        (["Drama"], ["Men > Shirts"], ["y", "z"], "Bolt", "Soft", "C", "1200.50"),
    ]


def test_lists_in_json_and_parquet(items):
    files = {
        "items/a.jsonl": json_lines([{"id": "a", "kind": ["m, n", 7]}, {"id": "b", "kind": []}]),
        "items/b.parquet": pd.DataFrame({"id": ["c"], "kind": [["it's", "x"]]}).to_parquet(),
    }
    expected = [("a", ["m, n", "7"]), ("b", None), ("c", ["it's", "x"])]
    assert items(files, "item_id kind") == expected


@pytest.mark.parametrize(
    "text",
    [
        "Handle,Title,Vendor,Variant SKU,size\nmug,Mug,Acme,a,S\nmug,,,b,M\nmug,,,,\npen,Pen,,c,\n",
        "ID,SKU,Name,Vendor,Parent,size\n1,,Mug,Acme,,\n2,a,,,id:1,S\n3,b,,,id:1,M\n4,c,Pen,,,\n",
        "Item,Name,SKU,Vendor,size\nProduct,Mug,,Acme,\nVariant,,a,,S\nVariant,,b,,M\n"
        "Product,Pen,c,,\n",
        "sku,store,name,Vendor,size\na,,Mug,Acme,S\nb,,Mug,Acme,S\nc,,Pen,,\nb,fr,,,M\n",
    ],
)
def test_a_row_that_continues_or_overrides_a_product_keeps_its_other_cells(items, text):
    assert items({"items.csv": text}, "item_id title Vendor size") == [
        ("a", "Mug", "Acme", "S"),
        ("b", "Mug", "Acme", "M"),
        ("c", "Pen", None, None),
    ]


def test_an_item_that_is_listed_again_loses_the_old_end(items):
    text = "id,listed_from,listed_until\na,2021-03-01,\na,2021-01-01,2021-01-31\n"
    assert items({"items.csv": text}, "listed_from listed_until") == [(datetime(2021, 3, 1), None)]


def test_loose_quotes_in_a_feed_hide_no_rows(items):
    text = 'id\ttitle\tbrand\na\t"Best mug\tx\nb\tPen\tx\nc\tMonitor 24"\tx\n'
    assert items({"items.tsv": text}, "title") == [('"Best mug',), ('Monitor 24"',), ("Pen",)]


@pytest.mark.parametrize(
    ("files", "kept"),
    [
        ({"2021-01-02.csv": "bcde", "2021-01-01.csv": "abcd"}, "bcde"),
        ({"20210101/0.csv": "abcd", "20210102/0.csv": "bc", "20210102/1.csv": "de"}, "bcde"),
        ({"old.csv": "abcd", "current.csv": "bcd"}, "bcd"),
        ({"books.csv": "abcd", "toys.csv": "efg"}, "abcdefg"),
        ({"all.csv": "abcdefg", "changes.csv": "ah"}, "abcdefgh"),
    ],
)
def test_the_newest_of_several_snapshots_is_the_catalogue(tmp_path, files, kept):
    texts = {
        f"items/{name}": "id,title\n" + "".join(f"{item},x\n" for item in ids)
        for name, ids in files.items()
    }
    workspace = workspace_of(tmp_path, texts, events={"path": "none"})
    for second, name in enumerate(texts):
        os.utime(tmp_path / name, (second, second))
    assert rows(read_items(workspace), "item_id") == [(item,) for item in kept]


def test_a_file_of_other_columns_is_no_snapshot(items):
    files = {"items/names.csv": "id,title\na,Mug\n", "items/stock.csv": "id,stock\na,3\n"}
    assert items(files, "title stock") == [("Mug", "3")]


def test_a_workbook_with_midnight_and_a_formula_that_was_never_calculated(items):
    book = openpyxl.Workbook()
    book.active.append(["id", "listed_until", "price"])
    book.active.append(["a", datetime(2021, 1, 14)])
    book.active["B2"].number_format = "YYYY-MM-DD HH:MM"
    book.save(file := io.BytesIO())
    assert items({"items.xlsx": file.getvalue()}, "listed_until") == [(datetime(2021, 1, 14),)]
    book.active["C2"] = "=1+1"
    book.save(file := io.BytesIO())
    with pytest.raises(InputError, match="cell C2: a formula has no saved result"):
        items({"items.xlsx": file.getvalue()})
