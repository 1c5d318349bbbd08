import pandas as pd
import pytest

from okaeri.models.core.request import Request
from okaeri.tasks.ingest import ingest
from tests.models.helpers import at, listed, views
from tests.sites import site, train

IDS = ["17850.0", " 7,00 ", "-3.0", "1.50", "007", "v1.0", "10"]


def test_an_id_in_a_request_is_read_as_in_a_file(tmp_path):
    [part] = ingest(site(tmp_path, views(*((user, "a", at(0)) for user in IDS)))).events
    asked = [Request(request_id=user, user_id=user) for user in IDS]
    assert {request.user_id for request in asked} == set(pd.read_parquet(part)["user_id"])
    assert asked[0].request_id == "17850.0"


@pytest.fixture(scope="module")
def recommender(tmp_path_factory):
    items = {"item_id": list("abc"), "new": ["TRUE", "false", "true"], "cost": ["5.50", "5", "5.5"]}
    events = views(*((f"u{day}", item, at(day)) for day in range(9) for item in "abc"))
    return train(site(tmp_path_factory.mktemp("where"), events, items=items), models=["popular"])[0]


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ({"new": True}, "ac"),
        ({"new": [False]}, "b"),
        ({"cost": 5.5}, "ac"),
        ({"cost": [5.0, 6.5]}, "b"),
    ],
)
def test_a_filter_takes_json_values_however_the_file_spells_them(recommender, where, items):
    assert sorted(listed(recommender, Request(user_id="new", where=where))) == list(items)
