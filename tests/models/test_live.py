"""Live counts, on a site whose items go stale in hours."""

import numpy as np
import pyarrow as pa
import pytest

from okaeri.models.core.live import (
    EVERYONE,
    ROWS_KEPT,
    VISIT_START,
    LiveCounts,
    after_item,
    first_row,
)
from okaeri.models.core.request import Request
from okaeri.models.core.state import microseconds
from okaeri.models.storage.tables import HOUR
from tests.models.helpers import at, views
from tests.sites import site, train

DAYS = 6


def counted(*rows):
    live = LiveCounts()
    columns = {"user_id": [], "item_id": [], "timestamp": []}
    for user, item, time in rows:
        for column, value in zip(columns.values(), (user, item, microseconds(time)), strict=True):
            column.append(value)
    live.add(pa.table(columns | {"kind": ["view"] * len(rows), "query": [None] * len(rows)}))
    return live


def readers(story, count=25, minute=600):
    return [(f"{story}-{n}", story, at(DAYS, minute + n / 10)) for n in range(count)]


def latest(live, key, time):
    return [live.item_ids[item] for item in live.latest([(key, microseconds(time))], 999).item]


@pytest.fixture(scope="module")
def news(tmp_path_factory):
    """A story leads for three hours. Its readers go on to its follow-up, and never go back."""
    random, rows = np.random.default_rng(0), []
    for reader in range(DAYS * 300):
        minute = random.uniform(0, DAYS * 1440 - 2)
        story = f"s{minute // 180:.0f}" if random.random() < 0.8 else f"old{random.integers(9)}"
        rows += [
            (f"u{reader}", story, at(0, minute)),
            (f"u{reader}", f"{story}+", at(0, minute + 1)),
        ]
    return train(site(tmp_path_factory.mktemp("news"), views(*rows), {"neural": {"max_epochs": 1}}))


def first(news, live, minute=610, placement="for-you", **fields):
    request = Request(timestamp=at(DAYS, minute), placement=placement, **fields)
    return news[0].recommend([request], live=live).lists()[0][0]


def test_the_replay_shows_what_sending_events_gains(news):
    assert news[1].live.interval.low > 0.3


@pytest.mark.parametrize("placement", ["for-you", "trending"])
def test_an_item_that_no_version_has_seen_leads_within_minutes(news, placement):
    found = first(news, counted(*readers("scoop")), placement=placement)
    assert (found["item_id"], found["reason"]) == ("scoop", "popular right now")


@pytest.mark.parametrize("placement", ["for-you", "similar"])
def test_what_is_opened_next_counts(news, placement):
    rows = [*readers("scoop"), *readers("other", 60)]
    rows += [(user, "sequel", at(DAYS, 605)) for user, _, _ in readers("scoop", 20)]
    found = first(news, counted(*rows), placement=placement, item_id="scoop")
    assert (found["item_id"], found["because"]) == ("sequel", "scoop")


@pytest.mark.parametrize("minute", [600, 1_000], ids=["before the events", "after the feed stops"])
def test_without_fresh_events_the_lists_are_those_of_a_site_that_sends_none(news, minute):
    assert first(news, counted(*readers("scoop")), minute) == first(news, None, minute)


def test_requests_with_and_without_fresh_events_may_share_a_batch(news):
    live, requests = counted(*readers("scoop")), [Request(timestamp=at(DAYS, m)) for m in (9, 610)]
    alone = [news[0].recommend([request], live=live).lists()[0] for request in requests]
    assert news[0].recommend(requests, live=live).lists() == alone


def test_one_visitor_cannot_make_an_item_trend(news):
    reloads = [("fan", "scoop", at(DAYS, 600 + n / 100)) for n in range(500)]
    crawl = [("bot", f"page{n}", at(DAYS, 600 + n / 100)) for n in range(500)]
    live = counted(*reloads, *crawl)
    assert len(live) == 101
    for placement in ("for-you", "trending"):
        assert first(news, live, placement=placement)["item_id"].startswith(("s4", "old"))


def test_a_late_event_takes_its_place_in_time_and_nothing_later_counts():
    live = counted(
        ("u", "a", at(0, 1)), ("u", "c", at(0, 9)), ("v", "b", at(0, 5)), ("u", "d", at(0, 50))
    )
    assert latest(live, EVERYONE, at(0, 9)) == ["a", "b"]
    assert latest(live, after_item("a"), at(1)) == ["c"]
    assert latest(live, after_item("c"), at(1)) == [], "a new visit follows nothing"


def test_a_visit_begins_with_the_first_item_after_half_an_hour_away():
    steps = [("front page", 0), ("linked", 30), ("feed", 61)]
    live = counted(*(("u", item, at(0, minute)) for item, minute in steps))
    assert latest(live, VISIT_START, at(1)) == ["front page", "feed"]


def test_a_busy_period_is_sampled_evenly():
    live = counted(*((f"u{n}", "ab"[n % 3 == 0], at(0, n / 100)) for n in range(3_000)))
    events, stride = live.sample(microseconds(at(0, 60)), HOUR, most=1_000)
    assert (stride, np.bincount(events.item).tolist()) == (4, [250, 500])


@pytest.mark.parametrize("newest", [0, ROWS_KEPT - 1, ROWS_KEPT, 10_000_000, 10_249_999])
def test_the_rows_that_count_are_bounded(newest):
    assert min(newest, ROWS_KEPT // 2) <= newest - first_row(newest) < ROWS_KEPT
