"""Lists follow the items file, the block list and the serving pointer."""

from datetime import timedelta
from itertools import count
from types import SimpleNamespace

import pandas as pd
import pytest
from fastapi.testclient import TestClient

from okaeri import InputError, Recommender
from okaeri.app.service.api import create_app
from okaeri.serving.catalogue import accept_items, read_blocked
from okaeri.serving.reloading import file_problems
from okaeri.serving.service import RecommendationService
from okaeri.workspace import Workspace
from tests.service.helpers import add_version, ask, eventually, point_at, write_settled

MODELS = ("blend", "revisit", "neural", "popular", "recent", "frequent")


def offered(recommender, model=None):
    request = {"user_id": "u1", "k": 1000, "events": [{"item_id": "b1"}, {"item_id": "b6"}]}
    return set(recommender.recommend([request], model)["item_id"])


@pytest.fixture
def items(shop):
    file = shop.root / "logs" / "items.csv"
    return file, file.read_text("utf-8").splitlines(keepends=True)


def test_an_item_that_is_gone_or_blocked_stays_out_of_every_model_and_version(shop, items):
    file, lines = items
    recommender = Recommender(shop)
    before = offered(recommender)
    assert {"b1", "b6"} < before
    added = "fresh,Fresh,Author 001,Pets,900,2020-01-01,\n"
    write_settled(file, "".join(line for line in lines if not line.startswith("b1,")) + added)
    write_settled(shop.root / "blocked.txt", "\ufeffb6\r\n\n")
    add_version(shop, "v2")
    for version in ("v2", "v1"):
        point_at(shop, version)
        assert recommender.version == version
        for model in MODELS:
            assert offered(recommender, model) == before - {"b1", "b6"} | {"fresh"}
    (shop.root / "blocked.txt").unlink()
    assert "b6" in offered(recommender)


def test_a_block_list_may_be_typed_or_saved_from_a_spreadsheet(shop):
    write_settled(shop.root / "blocked.txt", '"b1"\nb2 # recalled\nb3,,\n17.0\nsize #2\n')
    assert read_blocked(shop) >= {"b1", "b2", "b3", "17", "size #2"}


@pytest.mark.parametrize("cut", ["empty", "header", "within a row", "between rows", "deleted"])
def test_a_half_written_items_file_is_not_taken_even_after_a_restart(shop, items, cut, caplog):
    file, lines = items
    del lines[1]
    write_settled(file, "".join(lines))
    running = Recommender(shop)
    before = offered(running)
    half = "".join(lines[:40])
    written = {"empty": "", "header": lines[0], "within a row": half[:-30], "between rows": half}
    write_settled(file, written[cut]) if cut in written else file.unlink()
    assert offered(running) == offered(Recommender(shop)) == before
    assert "b1" not in before
    assert "items.csv" in caplog.text


@pytest.mark.parametrize("fault", ["renamed", "last three", "a tenth twice", "bestsellers gone"])
def test_a_file_that_loses_over_half_is_held_until_accepted(shop, items, run, fault):
    file, (header, *rows) = items
    recommender = Recommender(shop)
    before = offered(recommender)
    state = RecommendationService(shop).current().models.state
    least_viewed = state.items["item_id"].take(state.popularity["popularity"][:-1].argsort())
    kept = least_viewed.to_pylist()[: int(0.7 * len(rows))]
    written = {
        "renamed": [f"SKU-{row}" for row in rows],
        "last three": rows[-3:],
        "a tenth twice": rows[: len(rows) // 10] * 2,
        "bestsellers gone": [row for row in rows if row.split(",")[0] in kept],
    }
    for _ in range(2):
        write_settled(file, "".join([header, *written[fault]]))
        assert offered(recommender) == offered(Recommender(shop)) == before
    assert "okaeri items accept" in file_problems(shop)[0]
    assert run("items", "accept")[0] == 0
    assert offered(recommender) <= {row.split(",")[0] for row in written[fault]}
    assert file_problems(shop) == []


def test_a_first_file_is_judged_against_the_versions_own_items(shop, items):
    file, lines = items
    write_settled(file, "".join(lines[:4]))
    assert len(offered(Recommender(shop))) > 100


@pytest.mark.parametrize(("kept", "reported"), [(0.97, False), (0.7, True)])
def test_a_smaller_loss_counts_at_once(shop, items, client, kept, reported):
    file, lines = items
    lines, gone = lines[: int(kept * len(lines))], lines[int(kept * len(lines)) :]
    for _ in range(2):
        write_settled(file, "".join(lines))
        assert not offered(Recommender(shop)) & {line.split(",")[0] for line in gone}
        assert bool(file_problems(shop)) == reported
    eventually(lambda: ("no longer on offer" in client.get("/health").text) == reported)


def test_the_passing_of_time_neither_spoils_items_from_sql_nor_confirms_their_loss(
    tmp_path, monkeypatch
):
    settings = "events.path = 'none'\nitems.sql = \"from 'items.csv'\""
    write_settled(tmp_path / "okaeri.toml", settings)
    workspace, minutes = Workspace.open(tmp_path), count()
    monkeypatch.setattr(
        "okaeri.tasks.ingest.time", SimpleNamespace(time=lambda: 60 * next(minutes))
    )

    def accepted(items, confirmed=False):
        pd.DataFrame({"item_id": range(items)}).to_csv(tmp_path / "items.csv", index=False)
        return len(pd.read_parquet(accept_items(workspace, confirmed)))

    assert [accepted(100), accepted(200)] == [100, 200]
    for _ in range(2):
        with pytest.raises(InputError, match="lost 180 of its items"):
            accepted(20)
    assert accepted(20, confirmed=True) == 20


def test_listing_dates_are_judged_at_the_present_everywhere(shop, items, client):
    file, _ = items
    expired = ask(client, "u1")[0]
    rows = pd.read_csv(file, dtype=str).set_index("item_id")
    rows.loc[expired, "listed_until"] = str(shop.now().date() - timedelta(days=4))
    rows.loc["fresh"] = rows.loc[expired]
    rows.loc["fresh", ["listed_from", "listed_until"]] = [str(shop.now().date()), None]
    write_settled(file, rows.to_csv())
    recommender = Recommender(shop)
    everyone = set(recommender.recommend_all(k=1000, model="popular")["item_id"])
    assert everyone == offered(recommender)
    assert everyone & {expired, "fresh"} == {"fresh"}
    eventually(lambda: set(ask(client, "u1", k=1000)) == everyone)
    then = recommender.recommend([{"user_id": "u1", "k": 1000, "timestamp": "2024-03-01"}])
    assert set(then["item_id"]) & {expired, "fresh"} == {expired}


def test_a_damaged_version_leaves_the_earlier_one_answering_also_after_a_restart(shop, client):
    damaged = add_version(shop, "v2") / "state" / "profile.npy"
    damaged.write_bytes(damaged.read_bytes()[:-8])
    point_at(shop, "v2")
    health = eventually(lambda: "damaged" in (state := client.get("/health")).text and state).json()
    assert (health["status"], health["version"]) == ("degraded", "v1")
    assert "v2 is damaged" in health["problems"][0]

    def first():
        return client.post("/v1/recommend", json={"user_id": "u1"}).json()["items"][0]["item_id"]

    write_settled(shop.root / "blocked.txt", blocked := first())
    eventually(lambda: first() != blocked)
    with TestClient(create_app(shop), base_url="http://localhost") as restarted:
        assert len(ask(restarted)) == 10
        assert "Version v1 answers in place" in restarted.get("/health").text
    add_version(shop, "v3")
    point_at(shop, "v3")
    eventually(lambda: "damaged" not in client.get("/health").text)
    assert client.get("/health").json()["version"] == "v3"


def test_nothing_is_answered_without_a_readable_block_list(shop):
    (shop.root / "blocked.txt").write_text("b1", "utf-16")
    with pytest.raises(InputError, match=r"blocked\.txt is not UTF-8"):
        Recommender(shop)
