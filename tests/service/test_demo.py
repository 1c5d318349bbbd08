import json
import re
from datetime import date, time, timedelta

import numpy as np
import pandas as pd
import pytest

from okaeri import Recommender
from okaeri.app.demo import Bookshop, traffic
from okaeri.app.demo.site import Rewound, set_up
from okaeri.errors import InputError
from okaeri.tasks.ab.control import start
from okaeri.tasks.ab.report import make_report
from tests.sites import AS_OF


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_the_demo_can_be_made_twice_and_comes_out_the_same(tmp_path):
    workspace, _ = set_up(tmp_path / "demo", AS_OF, 0.01)
    first = files(workspace.root / "simulated")
    (workspace.root / "notes.txt").write_text("mine")
    set_up(tmp_path / "demo", date(2024, 4, 1), 0.01)
    set_up(tmp_path / "demo", AS_OF, 0.01)
    assert files(workspace.root / "simulated") == first
    assert (workspace.root / "notes.txt").exists()
    assert workspace.settings.search_timing == "frozen"


def test_the_demo_never_touches_a_real_workspace(shop, tmp_path):
    turned, _ = set_up(tmp_path / "demo", AS_OF, 0.01)
    (turned.root / "okaeri.toml").write_text('[events]\npath = "real.csv"\n')
    for folder in (shop.root, turned.root, tmp_path):
        before = files(folder)
        with pytest.raises(InputError, match="new folder"):
            set_up(folder, AS_OF, 0.01)
        assert files(folder) == before


def test_the_shop_shows_only_listed_books_and_is_revisited_by_frequency_and_recency():
    shop = Bookshop(date(2024, 1, 1), size=0.3, days=20)
    views = pd.concat(shop.play()[0] for _ in range(20)).query("event == 'view'")
    views = views.drop(columns="price")
    listed = views.merge(shop.books.frame(shop.first_day))
    assert (listed["timestamp"] >= listed["listed_from"]).all()
    assert not (listed["timestamp"].dt.normalize() > listed["listed_until"]).any()

    past, future = (views[(views["timestamp"] < "2024-01-17") == was] for was in (True, False))
    pairs = past.groupby(["user_id", "item_id"])["timestamp"].agg(["size", "max"])
    again = pairs.index.isin(future.set_index(["user_id", "item_id"]).index)
    assert again[pairs["size"] > 2].mean() > 1.5 * again[pairs["size"] == 1].mean()
    assert again[pairs["max"] > "2024-01-14"].mean() > again[pairs["max"] < "2024-01-10"].mean()


def test_the_shop_has_orders_of_series_returns_reorders_and_logins():
    shop = Bookshop(date(2024, 1, 1), size=0.3, days=12)
    events = pd.concat(shop.play()[0] for _ in range(30))
    assert set(events["event"]) == {"view", "wishlist", "cart", "conversion", "return"}
    lines, returns = (events[events["event"] == kind] for kind in ("conversion", "return"))
    assert lines[["user_id", "order_id", "quantity", "price"]].notna().all(axis=None)
    assert len(returns.merge(lines, on=["user_id", "order_id", "item_id"])) == len(returns)

    ordered = set(zip(lines["order_id"], lines["item_id"], strict=True))
    first_volumes = [
        (order, int(item[1:])) for order, item in ordered if re.fullmatch(r"b\d*[16]", item)
    ]
    assert np.mean([(order, f"b{book + 1}") in ordered for order, book in first_volumes]) > 0.4
    coffee = lines[lines["item_id"] == "s1"].groupby("user_id")["timestamp"].diff().dropna()
    assert coffee.min() > timedelta(days=6)

    assert 0.05 < events["user_id"].isna().mean() < 0.2
    assert set(events.groupby("anonymous_id")["user_id"].nunique()) >= {0, 1, 2}


@pytest.fixture
def demo(shop):
    """The trained workspace laid out as a demo, and the shop that wrote its logs."""
    settings = shop.root / "okaeri.toml"
    settings.write_text(settings.read_text("utf-8").replace("logs/", "simulated/"), "utf-8")
    (shop.root / "logs").rename(shop.root / "simulated")
    bookshop = Bookshop(date(2024, 1, 1), size=0.03)
    for _ in range(60):
        bookshop.play()
    return shop.open(shop.root), bookshop


def test_served_visits_have_results_in_every_placement(demo, run):
    workspace, bookshop = demo
    bookshop.export(workspace.root / "simulated", days=3)
    (workspace.root / "placements.toml").write_text(traffic.PLACEMENTS)
    count = traffic.serve_past_visits(workspace, AS_OF)
    code, out, _ = run("results", "--days", 3650, "--json")
    rows = json.loads(out)["placements"]
    assert (code, sum(row["lists"] for row in rows)) == (0, count)
    assert {row["placement"] for row in rows if row["revenue"]} == {"home", "product-page", "cart"}
    assert "do not show cause" in run("results", "--days", 3650)[1]
    assert "No list was recorded" in run("results")[1]


def test_a_new_book_takes_off_from_posted_views(demo):
    workspace, _ = demo
    workspace = Rewound.to(workspace, AS_OF, time(12))
    traffic.list_new_book(workspace)

    def trending():
        return Recommender(workspace).recommend([{"placement": "trending", "k": 1}])["item_id"][0]

    assert trending() != traffic.NEW_BOOK["item_id"]
    traffic.post_last_hour(workspace, Bookshop(AS_OF, size=5))
    assert trending() == traffic.NEW_BOOK["item_id"]


def test_played_days_reach_the_report_and_mlflow(demo, run, monkeypatch):
    from okaeri.tasks import ab, tracking

    workspace, bookshop = demo
    with monkeypatch.context() as seeded:
        # The salt decides the arms, and so what the simulated visitors do.
        seeded.setattr("secrets.token_hex", lambda size: "00" * size)
        start(Rewound.to(workspace, AS_OF), control="none", days=3)

    for day in (1, 2):
        traffic.play_day(workspace, bookshop)
        ab.refresh_report(Rewound.to(workspace, bookshop.today))
        visitors = pd.concat(map(pd.read_csv, workspace.root.glob("simulated/events/2024-03*")))
        report = make_report(workspace)
        # The shop greets people by their login, which a few of their visits never show.
        logins = visitors["user_id"].nunique()
        never_logged_in = (visitors.groupby("anonymous_id")["user_id"].count() == 0).sum()
        assert logins <= sum(report.users.values()) <= logins + never_logged_in
        assert (len(report.days), report.verdict) == (day, "too early")

    client, experiment = tracking.connect(workspace)
    [tracked] = client.search_runs([experiment])
    assert tracked.data.tags["verdict"] == "too early"
    lifts = client.get_metric_history(tracked.info.run_id, "ctr_book_lift")
    assert [lift.step for lift in lifts] == [1, 2]
    assert "report.html" in [file.path for file in client.list_artifacts(tracked.info.run_id)]

    # Long after, the exposures go and the report stays.
    ab.refresh_report(workspace)
    assert not list(workspace.root.glob("ab/1/exposures*"))
    code, out, _ = run("ab", "report", "--json")
    assert (code, json.loads(out)["users"]) == (0, report.users)
