"""Python, batch export and HTTP give the same lists, in and out of an A/B test."""

import json
import subprocess
import sys
from datetime import timedelta

import pandas as pd
import pytest

from okaeri import InputError, Recommender
from okaeri.app.demo.site import Rewound
from okaeri.serving.exposures import Exposures
from okaeri.tasks import ab
from okaeri.tasks.ab.control import start, stop
from tests.service.helpers import add_version, eventually, point_at

NOON = "2024-03-01 12:00:00"
EXTRAS = [
    {},
    {"item_id": "b3"},
    {"events": [{"item_id": "b7", "timestamp": "2024-03-01T02:59:00Z"}, {"item_id": "new"}]},
    {"searches": [{"query": "子猫 写真"}]},
    {"where": {"genre": ["Pets", "Music"], "price": {"max": 1500}}, "exclude_seen": True},
    {"candidates": ["b1", "b2", "b9"], "exclude": ["b2"], "exclude_bought": True},
    {"placement": "similar", "item_id": "b3"},
    {"placement": "bought-together", "cart": ["b3", "b4"]},
]
REQUESTS = [
    {"request_id": f"r{n}", "user_id": f"u{n}", "k": 1 + n % 7, "timestamp": NOON} | EXTRAS[n % 8]
    for n in range(60)
]


def by(column, rows):
    fields = ["item_id", "score", "reason", "because"]
    rows = rows.astype(object).where(rows.notna(), None)
    return {
        key: group[fields].to_dict("records") for key, group in rows.groupby(column, sort=False)
    }


def requests_file(folder, requests):
    (folder / "requests.jsonl").write_text("".join(json.dumps(one) + "\n" for one in requests))
    return folder / "requests.jsonl"


def begin(shop, client, **design):
    test = start(shop, **design).test
    eventually(lambda: client.get("/health").json()["ab_test"])
    return test


@pytest.mark.parametrize("in_test", [False, True])
def test_all_interfaces_give_the_same_lists(shop, client, run, tmp_path, in_test):
    if in_test:
        begin(shop, client, control="popular", treatment="neural", share=0.7)
    posted = [
        {"user_id": f"u{n}", "item_id": "b20", "timestamp": "2024-03-01 11:00"} for n in range(9)
    ]
    assert client.post("/v1/events", json={"events": posted}).status_code == 200

    over_http = {
        one["request_id"]: client.post("/v1/recommend", json=one).json()["items"]
        for one in REQUESTS
    }
    out = tmp_path / "lists.parquet"
    assert run("recommend", "--requests", requests_file(tmp_path, REQUESTS), "--out", out)[0] == 0
    in_python = Recommender(shop.root).recommend(pd.DataFrame(REQUESTS))
    assert all(over_http.values())
    assert over_http == by("request_id", pd.read_parquet(out)) == by("request_id", in_python)
    assert list(by("request_id", in_python)) == list(over_http)


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_everyone_gets_what_they_would_get_alone(shop, client, share, monkeypatch):
    recommender = Recommender(shop)
    before = by("user_id", recommender.recommend_all(k=3))
    users = list(before)
    if share:
        start(shop, "popular", "revisit", share)
    views = [{"user_id": users[5], "item_id": "b20", "timestamp": NOON}] * 3
    client.post("/v1/events", json={"events": views})
    # After a post, lists are for the present, and their scores drift with it.
    now = shop.now()
    monkeypatch.setattr(type(shop), "now", lambda _: now)
    everyone = by("user_id", recommender.recommend_all(k=3))
    assert everyone == by("user_id", recommender.recommend([{"user_id": u, "k": 3} for u in users]))
    assert everyone[users[5]] != before[users[5]]


def test_each_arm_gets_its_model_and_every_http_answer_is_an_exposure(shop, client):
    recommender = Recommender(shop)
    lists = {
        "treatment": by("request_id", recommender.recommend(REQUESTS, "popular")),
        None: by("request_id", recommender.recommend(REQUESTS)),
    }
    test = begin(shop, client, control="none", treatment="popular", share=0.6)
    arms = {}
    for request in REQUESTS * 2:
        answer = client.post("/v1/recommend", json=request).json()
        arm = arms[request["user_id"]] = answer["arm"]
        assert arm == recommender.arm(request["user_id"])
        assert answer["items"] == ([] if arm == "control" else lists[arm][request["request_id"]])
    assert set(arms.values()) == {"control", "treatment", None}
    with Exposures(shop, test).transaction() as connection:
        recorded = dict(connection.execute("select user_id, answers from exposures"))
    assert recorded == {user: 2 for user, arm in arms.items() if arm}


def test_an_export_is_recorded_only_when_asked_and_written(shop, run, tmp_path):
    exposures = Exposures(shop, start(shop).test)
    assert run("recommend", "--all", "--out", tmp_path / "a.parquet")[0] == 0
    assert run("recommend", "--all", "--record", "--out", tmp_path / "a.txt")[0] == 2
    assert run("recommend", "--all", "--record", "--model", "popular")[0] == 2
    assert len(exposures.table()) == 0
    assert run("recommend", "--all", "--record", "--out", tmp_path / "a.parquet")[0] == 0
    exported = set(pd.read_parquet(tmp_path / "a.parquet")["user_id"])
    assert set(exposures.table()["user_id"].to_pylist()) == exported


def test_a_test_ends_when_stopped_or_due_and_pauses_without_an_arm(shop):
    recommender = Recommender(shop)
    test = start(shop).test
    assert [test.name("control"), test.name("treatment")] == [
        "blend:without-search",
        "blend:with-search",
    ]
    assert (test.primary, ab.required_models(shop)) == ("buyers", {"blend"})
    with pytest.raises(InputError, match="ab stop"):
        start(shop)
    assert Recommender(Rewound.to(shop, shop.now() + timedelta(days=15))).arm("u1") is None

    add_version(shop, "v2", without=test.control)
    for version, running in (("v2", False), ("v1", True)):
        point_at(shop, version)
        assert (recommender.arm("u1") is not None) == running
    stop(shop)
    assert (recommender.arm("u1"), ab.required_models(shop)) == (None, set())


def test_the_command_prints_titles(run):
    code, out, _ = run("recommend", "--user", "stranger", "-k", 3)
    header, *rows = out.splitlines()
    assert header.split() == ["user_id", "rank", "item_id", "title", "score", "reason", "because"]
    assert (code, len(rows)) == (0, 3)
    header, *rows = run("recommend", "--all", "-k", 20)[1].splitlines()
    assert len(rows) == 20 * len({row.split("\t")[0] for row in rows}) > 1000


@pytest.mark.parametrize(
    ("arguments", "lines", "message"),
    [
        (["recommend"], None, "--user, --all and --requests"),
        (["recommend", "--user", "u1", "-k", 0], None, "k: "),
        (["recommend", "--all", "--model", "oracle"], None, "no oracle"),
        (["recommend", "--requests", "missing.jsonl"], None, "missing.jsonl"),
        (["recommend"], [{"user_id": "u1"}, {"k": 0}], "line 2: k"),
        (["recommend"], [{"user_id": "u1", "where": {"colour": "red"}}], "line 1: where.colour"),
        (["recommend", "--all", "--placement", "similar"], None, "item_id"),
        (["recommend", "--item", "b1", "--columns", "colour"], None, "no attribute 'colour'"),
        (["recommend", "--all", "--table", "lists"], None, "postgresql://"),
        (["ab", "start", "--share", 20], None, "a fraction"),
        (["ab", "start", "--control", "neural:best"], None, "no neural:best"),
        (["ab", "stop"], None, "No A/B test"),
        (["ab", "report"], None, "okaeri ab start"),
        (["serve", "--host", "0.0.0.0"], None, "OKAERI_API_KEY"),
    ],
)
def test_bad_input_gets_one_line(run, tmp_path, monkeypatch, arguments, lines, message):
    monkeypatch.delenv("OKAERI_API_KEY", raising=False)
    if lines:
        arguments = [*arguments, "--requests", requests_file(tmp_path, lines)]
    code, out, error = run(*arguments)
    assert (code, out, error.count("\n")) == (2, "", 1)
    assert message in error


def test_serving_imports_nothing_that_only_training_needs(shop):
    script = (
        "import sys, okaeri, okaeri.app.service.api\n"
        "request = {'user_id': 'x', 'searches': [{'query': 'a'}]}\n"
        "okaeri.Recommender(sys.argv[1]).recommend([request])\n"
        "print(*{'prefect', 'mlflow', 'lightning', 'torch', 'cvxpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, shop.root]).strip() == b""


def test_lists_are_never_written_over_a_file_that_is_read(shop, run):
    items = shop.root / "logs" / "items.csv"
    before = items.read_bytes()
    code, _, error = run("recommend", "--all", "--out", items)
    assert (code, "Okaeri reads" in error, items.read_bytes()) == (2, True, before)
