"""`okaeri forget` as a real command, beside a running service. No file may keep the person."""

import sqlite3
from contextlib import closing

import pandas as pd
from fastapi.testclient import TestClient

from okaeri.app.service.api import create_app
from okaeri.serving.release_state import stored_versions
from okaeri.tasks.ab.control import start
from tests.operations.helpers import AS_OF, DAY, run, small_shop
from tests.service.helpers import eventually

LOGIN, COOKIE, POSTED_COOKIE = "login-to-forget", "cookie-to-forget", "phone-to-forget"
QUERY = "a private worry"


def holding(workspace, text):
    """The workspace's files that have this text anywhere in their bytes."""
    files = (file for file in workspace.root.rglob("*") if file.is_file())
    return {str(file.relative_to(workspace.root)) for file in files if text in file.read_bytes()}


def export(workspace, name, **cells):
    view = {"user_id": "", "anonymous_id": COOKIE, "item_id": "b1", "event": "view", "page": "book"}
    file = workspace.root / "logs" / "events" / name
    pd.DataFrame([view | cells]).to_csv(file, index=False)
    return file


def test_a_person_is_erased_under_every_id_from_every_file(tmp_path):
    shop, _ = small_shop(tmp_path / "shop")
    # Only this person came on the last day, so without them the log ends before the version's date.
    login = export(shop, "login.csv", user_id=LOGIN, timestamp=f"{AS_OF} 10:00:00")
    visit = export(shop, "visit.csv", timestamp=f"{AS_OF} 11:00:00")
    assert run(shop, "train", "--models", "revisit", "--force").returncode == 0
    assert stored_versions(shop) == [f"{AS_OF + DAY}.1"]

    shard = login.with_name("no-header.csv")
    shard.write_text(f"{LOGIN},b1,{AS_OF} 10:00:00\n{LOGIN},b2,{AS_OF} 10:01:00\n")
    assert run(shop, "train", "--models", "revisit").returncode == 2
    shard.unlink()
    assert "versions/serving.json" not in holding(shop, LOGIN.encode())
    with closing(sqlite3.connect(shop.root / "prefect" / "prefect.db")) as database, database:
        # As the first release could leave it.
        database.execute("update log set level = 40, message = ?", [f"It has {LOGIN}, b1."])

    start(shop, control="none")
    with TestClient(create_app(shop), base_url="http://localhost:8000") as client:
        eventually(lambda: client.get("/health").json()["ab_test"])
        for ids, query in (
            ({"user_id": LOGIN, "anonymous_id": POSTED_COOKIE}, QUERY),
            ({"anonymous_id": POSTED_COOKIE}, QUERY),
            ({"anonymous_id": COOKIE}, QUERY),
            ({"user_id": "someone-else"}, "kept"),
        ):
            posts = {"searches": [ids | {"query": query}], "events": [ids | {"item_id": "b1"}]}
            assert client.post("/v1/events", json=posts).is_success
            assert client.post("/v1/recommend", json=ids).is_success
        eventually(lambda: any(name.startswith("ab/") for name in holding(shop, b"someone-else")))
        places = {name.partition("/")[0] for name in holding(shop, b"-to-forget")}
        assert places >= {"logs", "versions", "live", "ab", "mlflow", "prefect"}

        for file in (login, visit):
            refused = run(shop, "forget", f" {LOGIN} ")
            assert (refused.returncode, "still has" in refused.stderr) == (2, True)
            assert holding(shop, QUERY.encode())
            file.unlink()
        done = run(shop, "forget", LOGIN, "misspelt")
        assert done.returncode == 0, done.stderr
        assert "1 of these users, such as 'misspelt'" in done.stderr
        assert holding(shop, b"-to-forget") == holding(shop, QUERY.encode()) == set()
        assert client.get("/health").json()["version"] == f"{AS_OF}.1"

    assert stored_versions(shop) == [f"{AS_OF}.1"]
    assert holding(shop, b"-to-forget") == set()
    assert {name.partition("/")[0] for name in holding(shop, b"someone-else")} == {"live", "ab"}
