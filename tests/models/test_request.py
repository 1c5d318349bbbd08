import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pydantic import ValidationError

from okaeri import InputError
from okaeri.models.core.catalogue import Attribute
from okaeri.models.core.request import Request
from okaeri.tasks.ingest import ingest
from tests.models.helpers import at, listed, views
from tests.sites import site, train

IDS = ["17850.0", " 7,00 ", "-3.0", "1.50", "007", "v1.0", "10", "12", "12,000", "12.000", "5.0000"]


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


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ({"cost": {"min": 6, "max": 5}}, "min is above max"),
        ({"cost": []}, "empty list"),
        ({"new": {"min": 1}}, "holds no numbers"),
    ],
)
def test_a_filter_that_can_never_match_is_an_error(recommender, where, cause):
    with pytest.raises((ValidationError, InputError), match=cause):
        listed(recommender, Request(where=where))


def test_an_attribute_matches_by_any_of_its_values_in_any_case():
    cells = pa.chunked_array([[["Action", "Comedy"], None, ["COMEDY", "12"], [], ["Été"]]])
    attribute = Attribute(cells)
    assert attribute.has_any(("comedy", "ÉTÉ")).nonzero()[0].tolist() == [0, 2, 4]
    paths = Attribute(pa.array(["Clothing > Shirts > Silk", "Clothing", "Shirts", "Clothing set"]))
    assert paths.has_any(("clothing",)).nonzero()[0].tolist() == [0, 1]
    assert paths.has_any(("Clothing > Shirts",)).nonzero()[0].tolist() == [0]
    assert attribute.is_within((10, 20)).nonzero()[0].tolist() == [2]
    position, value = attribute.values_of(np.array([2, 1, 0, 99]))
    assert (position.tolist(), value[0]) == ([0, 0, 2, 2], value[3])


def test_the_items_of_a_cart_are_never_listed(recommender):
    assert listed(recommender, Request(cart=["c", "a", "unknown"])) == ["b"]
