from contextlib import nullcontext

import pandas as pd

from okaeri import Recommender
from okaeri.models.storage.version import write_version
from okaeri.serving.exposures import Exposures
from okaeri.tasks.ab.control import start
from okaeri.tasks.release.erasure import erase_records
from okaeri.tasks.release.outcome import Outcome
from okaeri.tasks.release.publishing import stored_versions
from tests.service.helpers import eventually, point_at
from tests.sites import AS_OF, train

USER, QUERY = "someone-to-forget", "a private worry"


def holding(workspace, text):
    files = (file for file in workspace.root.rglob("*") if file.is_file())
    return [file for file in files if text.encode() in file.read_bytes()]


def publish(workspace, name, names):
    models, _ = train(workspace, models=names)
    write_version(
        workspace.versions / name, models.parts, AS_OF, models.model_variants, models.default
    )
    point_at(workspace, name)


def test_an_erased_user_is_in_no_file_of_a_running_service(shop, client, run, monkeypatch):
    export = shop.root / "logs" / "events" / "more.csv"
    view = {"user_id": USER, "item_id": "b1", "timestamp": "2024-02-20 10:00:00"}
    pd.DataFrame([view | {"event": "view", "page": "book"}]).to_csv(export, index=False)
    publish(shop, "v2", ["popular"])
    test = start(shop, control="none").test
    eventually(lambda: client.get("/health").json()["ab_test"])
    for user, query in ((USER, QUERY), ("another", "kept")):
        client.post("/v1/events", json={"searches": [{"user_id": user, "query": query}]})
        client.post("/v1/recommend", json={"user_id": user})
    places = {file.relative_to(shop.root).parts[0] for file in holding(shop, USER)}
    assert places >= {"logs", "versions", "live", "ab"}

    code, _, error = run("forget", f" {USER} ")
    assert (code, "still has 1 row" in error, bool(holding(shop, QUERY))) == (2, True, True)

    def train_without_prefect(models, force):
        assert list(shop.cache.iterdir()) == []
        publish(shop, "v3", models)
        return Outcome(as_of=AS_OF, result="published", version="v3")

    monkeypatch.setattr(
        "okaeri.app.training.training", lambda _: nullcontext(train_without_prefect)
    )
    export.unlink()
    code, _, said = run("forget", USER, "misspelt")
    assert (code, "1 of these users, such as 'misspelt'" in said) == (0, True)

    assert holding(shop, USER) == holding(shop, QUERY) == []
    assert stored_versions(shop) == ["v3"]
    assert USER not in set(Recommender(shop).recommend_all(k=1, model="popular")["user_id"])
    assert Exposures(shop, test).table()["user_id"].to_pylist() == ["another"]
    assert holding(shop, '"kept"')


def test_an_id_is_erased_in_whichever_spelling_it_was_stored(shop):
    exposures = Exposures(shop, start(shop, control="none").test)
    exposures.record((user, shop.now()) for user in ("17", "17.0", "170"))
    assert erase_records(shop, ["17"]) == (0, 2)
