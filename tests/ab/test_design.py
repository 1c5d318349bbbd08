"""Tests of one placement, and between two placements' rules."""

import pytest

from okaeri import Recommender
from okaeri.errors import InputError
from okaeri.tasks.ab.control import start
from okaeri.tasks.ab.report import make_report
from tests.service.helpers import copy_of

RULES = """
[home]
[home-pinned]
pin = [{ item_id = "s4" }]
[page]
kind = "similar"
"""


@pytest.fixture
def shop(trained, tmp_path):
    shop = copy_of(trained, tmp_path / "shop")
    (shop.root / "placements.toml").write_text(RULES)
    return shop


@pytest.mark.parametrize("named", [{"placement": "home"}, {"control": "home"}])
def test_each_arm_gets_its_own_rules_on_the_tested_placement_alone(shop, named):
    test = start(shop, treatment="home-pinned", **named).test
    assert (test.placement, test.name("control"), test.model_variants) == ("home", "home", set())
    requests = [
        {"user_id": f"{placement}{number}", "placement": placement, "k": 1}
        for placement in ("home", "for-you")
        for number in range(20)
    ]
    rows = Recommender(shop).recommend(requests, record=True)
    treated = {f"home{n}" for n in range(20) if test.arm(f"home{n}") == "treatment"}
    assert (len(rows), set(rows["user_id"][rows["item_id"] == "s4"])) == (40, treated)
    assert make_report(shop).users_waiting == 20


@pytest.mark.parametrize(
    ("named", "cause"),
    [
        ({"placement": "hom"}, "no placement hom. Use one of .*home"),
        ({"treatment": "home-pinned"}, "--placement"),
        ({"placement": "home", "treatment": "page"}, "page cannot answer .* needs the item"),
    ],
)
def test_a_test_that_could_not_run_is_refused(shop, named, cause):
    with pytest.raises(InputError, match=cause):
        start(shop, **named)
