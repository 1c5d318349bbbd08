"""Sources and outputs on an S3 server and in PostgreSQL. Both servers run on loopback."""

import getpass
import io
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from okaeri.errors import InputError, OkaeriError, UnreachableError
from okaeri.tasks.ingest import ingest, is_source, items_tick, rows_since
from okaeri.tasks.ingest.setup import create_workspace
from okaeri.tasks.runtime.output import write_rows
from okaeri.tasks.runtime.stores import open_database, open_store
from tests.ingest.helpers import LOG, ROWS, log, rows

LISTS = pa.table({"user_id": ["u", "u"], "rank": [1, 2], "item_id": ["007", "=7"]})
PASSWORD = "only-for-this-test"


def free_port():
    with closing(socket.create_server(("127.0.0.1", 0))) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, is_ready, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet, **options) as server:
        try:
            while not is_ready():
                assert server.poll() is None
                time.sleep(0.2)
            yield
        finally:
            server.terminate()


@pytest.fixture
def s3(monkeypatch):
    pytest.importorskip("s3fs")
    program = shutil.which("moto_server") or shutil.which(Path(sys.prefix, "bin/moto_server"))
    if not program:
        pytest.skip("needs moto_server")
    port = free_port()
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)

    def is_ready():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with running([program, "-H", "127.0.0.1", "-p", str(port)], is_ready):
        store, _ = open_store("s3://shop")
        store.mkdir("shop")
        yield store


@pytest.fixture
def postgres(monkeypatch):
    pytest.importorskip("adbc_driver_postgresql")
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if not programs:
        pytest.skip("needs PostgreSQL")
    # PostgreSQL refuses to run as root.
    user = {"user": "postgres"} if getpass.getuser() == "root" else {}
    port = str(free_port())
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, **user)
        setup = ["-D", "data", "-U", "shop", "-A", "scram-sha-256", "--pwfile", "password", "-N"]
        subprocess.run([programs / "initdb", *setup], cwd=folder, check=True, **user)
        address = ["-h", "127.0.0.1", "-p", port]

        def is_ready():
            return subprocess.call([programs / "pg_isready", "-q", *address]) == 0

        command = [programs / "postgres", "-D", "data", "-k", "", *address]
        with running(command, is_ready, cwd=folder, **user):
            yield f"postgresql://shop@127.0.0.1:{port}/postgres"


def has_password(folder):
    return any(PASSWORD.encode() in f.read_bytes() for f in folder.rglob("*") if f.is_file())


@pytest.mark.services
def test_objects_are_read_once_and_lists_are_written(tmp_path, s3):
    objects = {"logs/a.csv": LOG, "logs/_SUCCESS": "", "logs/_tmp/b.csv": "x", "items": "sku\n7\n"}
    s3.pipe({f"shop/{name}": text.encode() for name, text in objects.items()})
    workspace = create_workspace(tmp_path, events="s3://shop/logs/", items="s3://shop/items")
    assert rows(ingest(workspace).events) == ROWS
    assert items_tick(workspace)
    assert is_source(workspace, "s3://shop/logs/a.csv")
    assert not is_source(workspace, "s3://shop/lists.parquet")
    [copy] = tmp_path.glob("cache/ingest/events/object-*/*")
    fetched = copy.stat().st_ctime_ns
    s3.pipe("shop/logs/b.csv", log("u3,7,2021-01-15").encode())
    assert len(rows(ingest(workspace).events)) == 3
    assert copy.stat().st_ctime_ns == fetched
    s3.pipe("shop/logs/a.csv", LOG.replace("u1", "u9").encode())
    assert rows(ingest(workspace).events, "user_id") == [("u2",), ("u3",), ("u9",)]
    assert not copy.exists()
    assert rows_since(workspace, datetime(2021, 1, 15))[0]["user_id"].to_pylist() == ["u3"]
    assert not has_password(tmp_path)

    s3.pipe("shop/logs/b.csv", log("u3,7,soon").encode())
    for place, message in {
        "s3://shop/logs/*.csv": r"s3://shop/logs/b\.csv, line 2",
        "s3://shop/nothing": "does not exist",
        "s3://no-such-bucket/logs": "does not exist",
    }.items():
        with pytest.raises(InputError, match=message):
            create_workspace(tmp_path / "other", events=place)

    assert write_rows([LISTS, LISTS], "s3://shop/lists.parquet") == 4
    assert pq.read_table(io.BytesIO(s3.cat_file("shop/lists.parquet")))[:2] == LISTS


@pytest.mark.services
def test_a_database_gives_orders_and_takes_lists(tmp_path, postgres, monkeypatch):
    def run(statement):
        with open_database(postgres) as cursor:
            cursor.execute(statement)
            return cursor.fetchall() if statement.startswith("select") else None

    def create(name, sql):
        options = {"timezone": "Asia/Tokyo", "overrides": [f"events.sql={sql}"]}
        return create_workspace(tmp_path / name, events=postgres, **options)

    run("""create table orders as select 7 as order_id, md5('u')::uuid as customer_id,
        '007' as sku, 2.50::numeric as price, timestamptz '2021-01-13 00:05Z' as created_at""")
    logs = ingest(create("shop", "select * from orders;"))
    assert rows(logs.events, "event item_id price timestamp") == [
        ("conversion", "007", 2.5, datetime(2021, 1, 13, 9, 5))
    ]
    assert not has_password(tmp_path)
    with pytest.raises(InputError, match="nowhere"):
        create("typo", "select * from nowhere")
    with pytest.raises(OkaeriError) as failure:
        create("cast", "select (sku || 'private')::int from orders")
    assert "private" not in str(failure.value)

    def failing():
        yield LISTS[:1]
        raise KeyboardInterrupt

    for _ in range(2):
        assert write_rows([LISTS[:1], LISTS[1:]], postgres, 'public.My "lists"') == 2
    with pytest.raises(KeyboardInterrupt):
        write_rows(failing(), postgres, 'My "lists"')
    assert run('select item_id from "My ""lists""" order by rank') == [("007",), ("=7",)]
    with pytest.raises(OkaeriError):
        write_rows([LISTS], postgres, "orders")
    assert run("select count(*) from orders") == [(1,)]

    monkeypatch.setenv("PGPASSWORD", "another-one")
    with pytest.raises(UnreachableError, match="password authentication failed"):
        create("locked", "select * from orders")


def test_a_password_or_a_missing_extra_is_named_before_anything_is_opened(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql.dbapi", None)
    query = ["events.sql=select 1"]
    with pytest.raises(InputError, match="PGPASSWORD") as refusal:
        create_workspace(tmp_path, events=f"postgresql://a:{PASSWORD}@db/shop", overrides=query)
    assert PASSWORD not in str(refusal.value)
    with pytest.raises(InputError, match=r"pip install '\.\[postgres\]'"):
        create_workspace(tmp_path, events="postgresql://db/shop", overrides=query)
