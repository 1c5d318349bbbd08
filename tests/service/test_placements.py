"""Named placements and their rules."""

import json
from collections import Counter
from datetime import date

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from okaeri import InputError, Recommender, Request
from okaeri.models.registry import PLACEMENTS
from okaeri.serving.ab_test import editing_tests
from okaeri.serving.placements import placement_kinds
from okaeri.serving.preview import preview
from okaeri.serving.recorded_lists import RecordedLists
from okaeri.serving.reloading import file_problems
from okaeri.serving.service import RecommendationService
from okaeri.tasks.ab.control import start
from tests.service.helpers import ask, copy_of, eventually, tell, write_settled


def set_rules(shop, text):
    write_settled(shop.root / "placements.toml", text)


def listed(recommender, **fields):
    return list(recommender.recommend([{"user_id": "u1"} | fields])["item_id"])


@pytest.fixture(scope="module")
def tagged(trained, tmp_path_factory):
    """A shop whose items have a `colour` and several `tags`, its Recommender, and those cells."""
    shop = copy_of(trained, tmp_path_factory.mktemp("tagged") / "shop")
    items = pd.read_csv(shop.root / "logs" / "items.csv", dtype=str)
    items["colour"] = [["red", "red", "red", "Blue", "green", None][n % 6] for n in items.index]
    items["tags"] = [json.dumps([f"a{n % 4}", f"b{n % 7}"]) for n in items.index]
    write_settled(shop.root / "logs" / "items.csv", items.to_csv(index=False))
    cells = {
        row.item_id: {"colour": [] if pd.isna(row.colour) else [row.colour.lower()]}
        | {"tags": json.loads(row.tags)}
        for row in items.itertuples()
    }
    return shop, Recommender(shop), cells


@given(
    k=st.integers(1, 30),
    caps=st.dictionaries(st.sampled_from(["colour", "tags"]), st.integers(1, 4)),
    unless=st.sampled_from(["red", "BLUE", "none"]),
    pins=st.dictionaries(st.integers(1, 12), st.integers(0, 40), max_size=2),
)
def test_a_list_is_the_best_that_obeys_the_rules(tagged, k, caps, unless, pins):
    shop, recommender, cells = tagged
    set_rules(shop, f"[all]\nunless.colour = '{unless}'")
    users = ["u1", "u2", "nobody"]
    rankings = {user: listed(recommender, user_id=user, k=1000) for user in users}
    assert not any(unless.lower() in cells[item]["colour"] for item in rankings["u1"])
    pins = dict(sorted((at, list(cells)[n + at * 41 % 80]) for at, n in pins.items()))
    lines = [f"max_per.{name} = {most}" for name, most in caps.items()]
    lines += [f"[[mine.pin]]\nitem_id = '{item}'\nposition = {at}" for at, item in pins.items()]
    set_rules(shop, "\n".join([f"[all]\nunless.colour = '{unless}'\n[mine]", *lines]))

    rows = recommender.recommend([{"user_id": user, "k": k, "placement": "mine"} for user in users])
    for user, ranking in rankings.items():
        shown = {item: at for at, item in reversed(pins.items()) if item in ranking and at <= k}
        expected, used = [], Counter()
        for item in [*shown, *(item for item in ranking if item not in shown)]:
            groups = [(name, value) for name in caps for value in cells[item][name]]
            if item in shown or all(used[group] < caps[group[0]] for group in groups):
                used.update(groups)
                expected += [] if item in shown else [item]
        for item, at in reversed(shown.items()):
            expected.insert(at - 1, item)
        own = rows[rows["user_id"] == user]
        assert list(own["item_id"]) == expected[:k]
        assert own["score"].is_monotonic_decreasing


def test_a_boost_divides_the_position(shop):
    recommender = Recommender(shop)
    ranking = listed(recommender, k=40)
    boosts = [(ranking[11], 4), (ranking[39], 1000), (ranking[0], 0.01)]
    tables = ", ".join(f"{{where.item_id = '{item}', by = {by}}}" for item, by in boosts)
    set_rules(shop, f"for-you.boost = [{tables}]")
    assert listed(recommender, k=5) == [ranking[at] for at in (39, 1, 11, 2, 3)]


def test_a_pin_never_overrides_a_block_a_filter_or_a_date(shop):
    file = shop.root / "logs" / "items.csv"
    items = pd.read_csv(file, dtype=str).set_index("item_id")
    items.loc["b4", "listed_until"] = "2024-06-01"
    items.loc[["b1", "b2", "b3", "b5", "b6"], "listed_until"] = None
    write_settled(file, items.to_csv())
    write_settled(shop.root / "blocked.txt", "b1")
    today = shop.now().date()
    pins = [f"{{item_id = 'b{n}'}}" for n in (1, 2, 3, 4)]
    pins += [
        f"{{item_id = 'b5', until = {date(2024, 6, 1)}}}",
        f"{{item_id = 'b6', until = {today}}}",
    ]
    set_rules(shop, f"[all]\nunless.item_id = 'b2'\n[home]\npin = [{', '.join(pins)}]")
    recommender = Recommender(shop)
    rows = recommender.recommend([{"placement": "home", "exclude": ["b3"]}])
    assert (rows["item_id"][0], len(rows)) == ("b6", 10)
    assert list(rows["reason"]).count(rows["reason"][0]) == 1
    earlier = listed(recommender, placement="home", timestamp="2024-05-01")
    assert earlier[:4] == ["b3", "b4", "b5", "b6"]


def test_what_was_bought_is_left_out_for_its_days(shop, client):
    set_rules(shop, "email.exclude_bought_days = 30")
    first, second = ask(client, timestamp="2024-06-01")[:2]
    bought = {first: "2024-04-20", second: "2024-05-20"}
    tell(client, [{"item_id": i, "event": "purchase", "timestamp": at} for i, at in bought.items()])
    asked = {"user_id": "visitor", "placement": "email", "timestamp": "2024-06-01", "k": 1000}
    assert set(bought) & set(listed(Recommender(shop), **asked)) == {first}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[home", "line 1|end of document"),
        ("[home]\nwehre.genre = 'Pets'", "home.wehre: unknown rule"),
        ("[home]\nkind = 'best'", "home.kind: no such kind"),
        ("[similar]\nkind = 'trending'", "similar.kind"),
        ("exclude_bought_days = 3", "must stand in a table"),
        ("[home]\nmax_per.family = 1", "home.max_per.family: the items have no such"),
        ("[all]\nwhere.genre.min = 1", "all.where.genre: it holds no numbers"),
    ],
)
def test_a_bad_file_leaves_the_last_good_one_also_after_a_restart(shop, text, cause):
    set_rules(shop, "\ufeff[home]\nwhere.genre = 'pets'")
    running = Recommender(shop)
    before = listed(running, placement="home")
    set_rules(shop, text)
    assert (
        listed(running, placement="home") == listed(Recommender(shop), placement="home") == before
    )
    [problem] = file_problems(shop)
    assert pd.Series([problem]).str.contains(f"placements.toml: .*(?:{cause})").all()
    (shop.root / "placements.toml").unlink()
    assert (file_problems(shop), list(placement_kinds(shop))) == ([], list(PLACEMENTS))
    with pytest.raises(InputError, match="no such placement"):
        listed(running, placement="home")


def test_the_service_follows_the_file_and_records_what_it_served(shop, client):
    body = {"placement": "page", "item_id": "b2"}
    assert client.post("/v1/recommend", json=body).status_code == 422
    set_rules(shop, "page.kind = 'similar'")
    answer = eventually(lambda: (one := client.post("/v1/recommend", json=body)).is_success and one)
    answer = answer.json()
    item_ids = [item["item_id"] for item in answer["items"]]
    assert item_ids == ask(client, None, placement="similar", item_id="b2")
    assert "item_id" in client.post("/v1/recommend", json={"placement": "page"}).json()["detail"]
    recorded = eventually(lambda: RecordedLists(shop).table().to_pylist())[0]
    assert (recorded["placement"], answer["placement"]) == ("page", "page")
    assert recorded["recommendation_id"] == answer["recommendation_id"]
    assert json.loads(recorded["item_ids"]) == item_ids
    set_rules(shop, "page.kind = 3")
    eventually(lambda: "page.kind" in client.get("/health").text)


def test_a_mailing_is_each_users_own_list_with_the_items_columns(shop, run, tmp_path):
    rules = "max_per.genre = 1\nexclude_bought_days = 30\npin = [{item_id = 'b7', position = 2}]"
    set_rules(shop, f"[email]\nkind = 'new-for-you'\nwhere.price.max = 1500\n{rules}")
    out = tmp_path / "mailing.csv"
    options = ["--placement", "email", "--columns", "title,price,genre", "-k", 4, "--out", out]
    assert run("recommend", "--all", "--record", *options)[0] == 0
    rows = pd.read_csv(out)
    assert rows["price"].max() <= 1500
    assert set(rows.groupby("user_id")["genre"].nunique()) == {4}
    requests = [{"user_id": u, "k": 4, "placement": "email"} for u in rows["user_id"].unique()]
    alone = Recommender(shop).recommend(requests, columns=["title"])
    assert list(alone["title"]) == list(rows["title"])
    recorded = RecordedLists(shop).table().to_pandas().set_index("recommendation_id")["item_ids"]
    assert recorded.map(json.loads).to_dict() == dict(
        rows.groupby("recommendation_id")["item_id"].agg(list)
    )


def test_a_preview_names_the_rules_that_acted(shop):
    plain = listed(Recommender(shop), timestamp=shop.now(), k=20)
    pin = f"pin = [{{item_id = '{plain[-1]}'}}]"
    set_rules(shop, f"[home]\nunless.item_id = '{plain[0]}'\nmax_per.genre = 1\n{pin}")
    service = RecommendationService(shop)
    shown = preview(service, service.current(), Request(user_id="u1", placement="home", k=8))
    assert [item["rule"] for item in shown.items] == ["pinned", *[None] * 7]
    assert shown.left_out[0] == (plain[0], f"unless item_id = '{plain[0]}'")
    assert "max_per genre = 1" in dict(shown.left_out).values()
    assert not RecordedLists(shop).exists()


def test_an_ab_test_compares_two_placements_rules_on_one_placement(shop):
    pins = "[home]\npin = [{item_id = 'b1'}]\n[bold]\npin = [{item_id = 'b6'}]"
    set_rules(shop, pins)
    start(shop, "popular", "revisit")
    arms = {"control_placement": "home", "treatment_placement": "bold", "placement": "home"}
    with editing_tests(shop) as tests:
        tests[0] = tests[0].model_copy(update=arms | {"control": None, "treatment": None})
    recommender = Recommender(shop)
    rows = recommender.recommend_all(k=1, placement="home")
    assert set(rows["placement"]) == {"home"}
    shown = set(zip(rows["user_id"].map(recommender.arm), rows["item_id"], strict=True))
    assert shown == {("control", "b1"), ("treatment", "b6")}
    assert set(recommender.recommend_all(k=1, placement="bold")["item_id"]) == {"b6"}
    set_rules(shop, pins.partition("[bold]")[0])
    assert set(recommender.recommend_all(k=1, placement="home")["item_id"]) == {"b1"}
