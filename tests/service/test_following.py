"""Lists follow the items file, the block list and the serving pointer."""


import pytest

from okaeri import InputError, OkaeriError, Recommender
from okaeri.serving.catalogue import read_blocked
from tests.service.helpers import add_version, eventually, point_at, write_settled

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
    half = "".join(lines[:70])
    written = {"empty": "", "header": lines[0], "within a row": half[:-30], "between rows": half}
    write_settled(file, written[cut]) if cut in written else file.unlink()
    assert offered(running) == offered(Recommender(shop)) == before
    assert "b1" not in before
    assert "items.csv" in caplog.text


def test_a_damaged_version_is_refused_while_the_old_one_goes_on(shop, client):
    damaged = add_version(shop, "v2") / "state" / "profile.npy"
    damaged.write_bytes(damaged.read_bytes()[:-8])
    point_at(shop, "v2")
    health = eventually(lambda: (state := client.get("/health").json())["problems"] and state)
    assert (health["status"], health["version"]) == ("degraded", "v1")
    assert "v2 is damaged" in health["problems"][0]

    def first():
        return client.post("/v1/recommend", json={"user_id": "u1"}).json()["items"][0]["item_id"]

    write_settled(shop.root / "blocked.txt", blocked := first())
    eventually(lambda: first() != blocked)
    with pytest.raises(OkaeriError, match="v2 is damaged"):
        Recommender(shop)
    add_version(shop, "v3")
    point_at(shop, "v3")
    eventually(lambda: client.get("/health").json()["status"] == "ok")
    assert client.get("/health").json()["version"] == "v3"


def test_nothing_is_answered_without_a_readable_block_list(shop):
    (shop.root / "blocked.txt").write_text("b1", "utf-16")
    with pytest.raises(InputError, match=r"blocked\.txt is not UTF-8"):
        Recommender(shop)
