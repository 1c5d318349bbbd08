"""What one fit takes over from an earlier one: unchanged users' rows, and Monday's networks."""

import logging
import shutil

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from okaeri.models.core.request import Request
from okaeri.models.storage.version import stamps
from okaeri.tasks.features import build, plan
from okaeri.tasks.ingest import ingest
from tests.models.helpers import (
    at,
    batch_of,
    cut_at,
    features_at,
    listed,
    planted_shop,
    profile_of,
    views,
)
from tests.sites import site, train

COLUMNS = ("user_id", "anonymous_id", "item_id", "timestamp", "event")
rows = st.lists(
    st.tuples(
        st.sampled_from([None, "u1", "u2", "u3"]),
        st.sampled_from(["c1", "c2", "c3", "c4"]),
        st.sampled_from("abcde"),
        st.builds(at, st.integers(0, 5), st.sampled_from([0, 10, 50])),
        st.sampled_from(["view", "view", "view", "purchase"]),
    ),
    max_size=16,
)


def state_and_views(features):
    with features.open() as db:
        # Visits are numbered through a partition, so only their differences mean anything.
        query = "select * replace (visit - min(visit) over (partition by user) as visit) from views"
        viewed = db.connection.sql(f"{query} order by all").fetchall()
        order = db.connection.sql("select user, timestamp from views").fetchall()
    assert order == sorted(order)
    return stamps({"state": features.state_folder}), viewed


@settings(max_examples=12)
@given(rows=rows)
def test_features_are_the_same_whether_or_not_they_build_on_earlier_ones(tmp_path_factory, rows):
    """Between the two cuts, a day leaves the observed window, and cookies may be linked."""
    idle = [(f"z{n}", None, item, at(2, n), "view") for n in range(3) for item in "bz"]
    workspace = site(tmp_path_factory.mktemp("site"), views(*idle, *rows, columns=COLUMNS))
    logs = ingest(workspace)
    first, last = (cut_at(at(day).date(), observed_from=at(day - 5).date()) for day in (5, 6))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "PARTITION_EVENTS", (8, 8))
        afresh = build.make_features(workspace, logs, last)
        expected = state_and_views(afresh)
        shutil.rmtree(afresh.folder)
        earlier = build.make_features(workspace, logs, first)
        assert state_and_views(build.make_features(workspace, logs, last, earlier)) == expected


def test_visits_are_counted_however_long_ago_they_were(tmp_path):
    events = views(*(("u", "ab"[day % 2], at(day, n)) for day in range(150) for n in (0, 1)))
    state = features_at(tmp_path, at(150), events).state()
    assert profile_of(batch_of(state, Request(user_id="u")))["sessions"].tolist() == [75, 75]


@pytest.fixture
def busy(tmp_path, monkeypatch, caplog):
    """Trains a shop that counts as busy, and returns its recommender and what was fitted."""
    monkeypatch.setattr(plan, "BUSY_WEEK", 100)
    monkeypatch.setattr(plan, "ENOUGH_REQUESTS", 1)
    caplog.set_level(logging.INFO, "okaeri.tasks.training")

    def night(day, events, searches, title="Book"):
        items = {"item_id": sorted(set(events["item_id"])), "title": title}
        chosen = {"neural": {"max_epochs": 4}}
        workspace = site(tmp_path, events, chosen, searches=searches, items=items)
        caplog.clear()
        recommender, _ = train(workspace, at(day).date(), ["neural"])
        return recommender, [m.split()[0] for m in caplog.messages if "epoch" not in m]

    return night


def test_a_busy_site_fits_on_monday_and_only_tunes_on_the_other_nights(busy, tmp_path):
    events, searches = planted_shop()
    assert at(21).weekday() == 0
    assert busy(23, events, searches)[1] == ["Training"] * 3 + ["Tuning"] * 4
    # A changed items file does not undo Monday's work.
    recommender, fitted = busy(24, events, searches, title="Novel")
    assert fitted == ["Tuning"] * 4
    searched = {"query": "歴史", "timestamp": at(24)}
    request = Request(user_id="new", k=4, searches=[searched], timestamp=at(24, 1))
    assert sorted(listed(recommender, request)) == ["b20", "b21", "b22", "b23"]

    networks = {name: folder for name, folder in recommender.artifacts.items() if "neural" in name}
    after_a_night = stamps(networks)
    shutil.rmtree(tmp_path / "cache")
    busy(24, events, searches, title="Novel")
    assert stamps(networks) == after_a_night


def test_networks_are_fitted_anew_when_the_items_have_changed_since_monday(busy):
    events, searches = map(pd.DataFrame, planted_shop())
    earlier = events["timestamp"] < at(21)
    later = events.assign(
        item_id="new-" + events["item_id"], timestamp=at(21) + (events["timestamp"] - at(0)) / 12
    )
    assert busy(23, pd.concat([events[earlier], later]), searches)[1] == ["Training"] * 7


def test_a_large_log_is_scored_on_a_sample_and_published_whole(tmp_path, monkeypatch):
    events, _ = planted_shop()
    whole, everyone = train(site(tmp_path / "whole", events), models=["revisit"])
    monkeypatch.setattr(plan, "SAMPLED_VIEWS", (400, 40))
    workspace = site(tmp_path / "sampled", events)
    sampled, some = train(workspace, models=["revisit"])
    assert stamps(sampled.artifacts) == stamps(whole.artifacts)
    assert 0 < some.evaluation.requests < 0.6 * everyone.evaluation.requests
    # A ranker and a network learn from the first fit, so they are given every user.
    assert plan.plan_run(workspace, ingest(workspace), None, None).trial.one_user_in == 1
