"""Whether a day is whole, and which date a run is for."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from okaeri.app.demo.site import Rewound
from okaeri.tasks.ingest import ingest
from okaeri.tasks.release.log_checks import awaited, check_events
from okaeri.tasks.release.outcome import TrainParameters
from okaeri.tasks.release.volumes import Volume, Volumes
from tests.sites import site

SUNDAY = date(2026, 3, 1)
DAY = timedelta(days=1)
MONDAY = SUNDAY + DAY


def day_of(per_hour, hours=range(24), **changes):
    by_hour = [per_hour if hour in hours else 0 for hour in range(24)]
    counts = {"rows": 3 * sum(by_hour), "users": sum(by_hour), "items": min(sum(by_hour), 200)}
    return Volume(**{"users_by_hour": by_hour, **counts, **changes})


USUAL, OFFICE = day_of(100), day_of(99, range(9, 18))


def log_of(*last, weekday=USUAL, sunday=USUAL, days=40):
    earlier = [SUNDAY - back * DAY for back in range(days - 1, -1, -1)]
    volumes = [sunday if day.weekday() == 6 else weekday for day in earlier]
    volumes[-len(last) :] = last
    return {day: volume for day, volume in zip(earlier, volumes, strict=True) if volume}


@pytest.mark.parametrize(
    ("days", "finding"),
    [
        (log_of(day_of(90)), None),
        (log_of(None), "missing: the last ones before it are of 2026-02-28"),
        ({}, "missing"),
        (log_of(*[None] * 35, days=60), "missing"),
        (log_of(day_of(100, range(18))), "cut short: they end before 18:00"),
        (log_of(day_of(100, users_by_hour=[100] * 12 + [0] * 11 + [1])), "cut short"),
        (log_of(day_of(100, [*range(8), *range(20, 24)])), "a hole from 08:00 to 20:00"),
        (log_of(day_of(100, range(12, 24))), "a hole from 00:00 to 12:00"),
        (log_of(day_of(20)), "far fewer than usual: 1,440 rows, where 7,200 are usual"),
        (log_of(day_of(100, users=1)), "too few users"),
        (log_of(day_of(100, items=1)), "too few items"),
        (log_of(*[day_of(100, items=1)] * 3), "too few items"),
        # Traffic that has fallen for good is refused once, unless hardly any is left.
        (log_of(day_of(33)), "far fewer"),
        *((log_of(*[day_of(33)] * nights), None) for nights in (2, 7, 8, 15)),
        (log_of(day_of(3), day_of(3)), "far fewer"),
        # A site that is quiet or closed on Sundays, or closes at six, is judged by its own habits.
        (log_of(day_of(20), sunday=day_of(22)), None),
        (log_of(None, sunday=None), None),
        (log_of(OFFICE, sunday=OFFICE), None),
        # A log of dates alone, logs with a handful of users, and logs of less than a week.
        (log_of(day_of(900, [0]), weekday=day_of(999, [0]), sunday=day_of(999, [0])), None),
        (log_of(day_of(1, [9]), sunday=day_of(1, [9, 15, 20, 21])), None),
        (log_of(None, sunday=day_of(1, [9, 15, 20, 21])), None),
        (log_of(day_of(30), days=5), None),
        (log_of(day_of(5), days=5), "far fewer"),
        (log_of(day_of(5), days=1), None),
    ],
)
def test_a_day_is_judged_by_the_same_weekday(days, finding):
    fault = Volumes("events", days, min_share=0.4).fault(SUNDAY)
    assert finding in fault.finding if finding else fault is None


@pytest.mark.parametrize("users_a_day", [5, 30, 200])
def test_chance_alone_damages_hardly_any_day(users_a_day):
    random = np.random.default_rng(0)
    days = {}
    for back in range(199, -1, -1):
        by_hour = random.poisson(users_a_day / 24, 24).tolist()
        if users := sum(by_hour):
            days[SUNDAY - back * DAY] = Volume(3 * users, users, users, by_hour)
    volumes = Volumes("events", days, min_share=0.4)
    assert sum(bool(volumes.fault(SUNDAY - back * DAY)) for back in range(170)) <= 2


def events(without=()):
    """Five weeks that end on Sunday, less the days that lie this far before it."""
    times = pd.date_range(end=MONDAY, periods=35 * 96 + 1, freq="15min", inclusive="left")
    rows = pd.DataFrame({"timestamp": times})
    rows["user_id"], rows["item_id"] = (rows.index % 97).astype(str), (rows.index % 50).astype(str)
    return rows[[(SUNDAY - time.date()).days not in without for time in rows.timestamp]]


def run(folder, rows, today=MONDAY, serving=SUNDAY, settings=None, **parameters):
    """The as-of date, and the failed checks: those that stop the run, then those that do not."""
    workspace = Rewound.to(site(folder, rows, settings), today)
    as_of, checks = check_events(
        workspace, ingest(workspace), TrainParameters(**parameters), serving
    )
    failed = [check for check in checks if not check.passed]
    return as_of, *(" ".join(c.finding for c in failed if c.blocking == b) for b in (True, False))


@pytest.mark.parametrize("gap", [3, 10, 25])
def test_a_gap_before_the_last_day_stops_the_run(tmp_path, gap):
    _, refusal, _ = run(tmp_path, events(without=range(1, gap + 1)))
    assert "of the last 7 days are missing" in refusal


def test_an_older_gap_is_only_reported_and_a_declared_one_is_not(tmp_path):
    _, refusal, warning = run(tmp_path / "older", events(without=range(3, 13)))
    assert (refusal, "are missing" in warning) == ("", True)
    closed = {"ignore_dates": [f"{SUNDAY - 10 * DAY}..{SUNDAY - DAY}"]}
    assert run(tmp_path / "closed", events(range(1, 11)), settings=closed) == (MONDAY, "", "")


@pytest.mark.parametrize("as_of", [None, MONDAY + DAY])
def test_a_run_for_today_follows_an_export_that_is_a_day_late(tmp_path, as_of):
    assert run(tmp_path, events(), today=MONDAY + DAY, as_of=as_of) == (MONDAY, "", "")


def test_a_run_for_another_date_needs_the_day_before_it(tmp_path):
    _, refusal, _ = run(tmp_path, events(), today=MONDAY + 5 * DAY, as_of=MONDAY + DAY)
    assert f"The events of {MONDAY} are missing" in refusal


@pytest.mark.parametrize("days", [2, 15, 900])
def test_a_log_that_has_stopped_trains_and_is_stale(tmp_path, days):
    as_of, refusal, warning = run(tmp_path, events(), today=MONDAY + days * DAY)
    assert (as_of, refusal, f"stale: it ends on {SUNDAY}" in warning) == (MONDAY, "", True)


def test_a_damaged_last_day_is_left_out_or_refused_if_nothing_else_is_new(tmp_path):
    rows = events()
    rows.loc[rows.timestamp >= str(SUNDAY), "item_id"] = "the same"
    as_of, refusal, warning = run(tmp_path, rows, serving=SUNDAY - DAY)
    assert (as_of, refusal, "too few items" in warning) == (SUNDAY, "", True)
    as_of, refusal, _ = run(tmp_path, rows, serving=SUNDAY)
    assert (as_of, "too few items" in refusal) == (MONDAY, True)


def test_an_empty_file_says_that_its_day_was_closed(tmp_path):
    workspace = Rewound.to(site(tmp_path, events(), {"events": {"path": "events*"}}), MONDAY + DAY)
    assert awaited(workspace, ingest(workspace), MONDAY + DAY)
    (tmp_path / f"events-{MONDAY}.csv").touch()
    assert awaited(workspace, ingest(workspace), MONDAY + DAY) == []
