import re
from contextlib import closing
from datetime import datetime, timedelta

import pandas as pd
import pytest

from okaeri.app.demo.site import Rewound
from okaeri.serving.exposures import Exposures
from okaeri.serving.release_state import ReleaseEvent, editing_release_state
from okaeri.tasks.ab import latest_report, report_page
from okaeri.tasks.ab.report import make_report, refresh, track
from okaeri.tasks.tracking import connect as connect_to_mlflow
from tests.ab.helpers import CONTROL, TEST, TREATMENT, USERS, at, event, workspace_over

A, B, C = CONTROL[:3]


def site(folder, events, exposures, today=10, test=TEST):
    """An event is a dict, or (user, day and time, kind, page, session)."""
    rows = [
        row
        if isinstance(row, dict)
        else event(*row[:3], f"i{n}", **dict(zip(("page", "session_id"), row[3:], strict=False)))
        for n, row in enumerate(events)
    ]
    workspace = workspace_over(folder, rows, today, test)
    with closing(Exposures(workspace, test)) as store:
        store.record((user, at(when)) for user, when in exposures)
    return workspace


def control_values(workspace):
    return {(row.metric, row.slice): row.control for row in make_report(workspace).metrics}


def crowd(folder, control_buyers, treatment_buyers, days, today, treated=900, test=TEST):
    users = CONTROL[:900] + TREATMENT[:treated]
    events = [(user, f"0{day} 10:00", "view") for user in users for day in range(1, days + 1)]
    bought = CONTROL[:control_buyers] + TREATMENT[:treatment_buyers]
    events += [(user, "01 10:05", "conversion") for user in bought]
    return site(folder, events, [(user, "01 10:00") for user in users], today, test)


@pytest.mark.parametrize("share", [1, 0.3])
def test_sql_and_python_assign_alike(tmp_path, share):
    test = TEST.model_copy(update={"share": share})
    users = [*USERS, "007", "利用者", "o'brien", "a:b"]
    in_python = {user: test.arm(user) for user in users if test.arm(user)}
    # Only the control buys, so one user in the wrong arm would show in both rates.
    events = [(user, "04 10:00", "conversion") for user in users if test.arm(user) == "control"]
    report = make_report(site(tmp_path, events, [(user, "01") for user in users], test=test))
    assert (report.metrics[0].control, report.metrics[0].treatment) == (1, 0)
    assert sum(report.users.values()) == len(in_python)
    assert len(in_python) == pytest.approx(share * len(users), rel=0.1)
    assert list(in_python.values()).count("control") == pytest.approx(len(in_python) / 2, rel=0.1)


def test_assignment_never_changes_between_releases():
    # Worked out with md5sum. A change would move users in every running test.
    assert "".join(TEST.arm(user)[0] for user in USERS[:12]) == "cctttcctctct"


def test_without_click_events_the_next_view_in_the_visit_is_the_click(tmp_path):
    events = [
        (A, "01 09:00", "view", "home"),  # before the first exposure
        (A, "01 10:00:00", "view", "home"),  # the page that asked for the list: clicked
        (A, "01 10:05", "view", "book"),  # the visit ends here
        (A, "01 11:00", "view", "book"),  # clicked
        (A, "01 11:30", "view", "book"),
        (A, "05 00:00", "view", "book"),  # after the test
        (B, "02 10:00", "view", "home", "s1"),  # clicked, however long it took
        (B, "02 12:00", "view", "home", "s1"),
        (B, "02 12:01", "view", "home", "s2"),
        (C, "02 12:00", "view", "home"),  # never exposed
    ]
    exposures = [(A, "03 08:00"), (A, "01 10:00:01.5"), (B, "02 10:00")]
    values = control_values(site(tmp_path, events, exposures))
    assert (values["ctr", "home"], values["ctr", "book"]) == (2 / 4, 1 / 3)
    assert values["ctr", "all"] == 3 / 7


def test_click_events_count_for_their_page_or_the_one_on_screen(tmp_path):
    events = [
        (A, "01 10:00", "view", "home"),
        (A, "01 10:01", "click"),
        (A, "01 10:02", "view", "book"),
        (A, "01 10:03", "view", "book"),
        (A, "01 10:04", "click", "home"),
    ]
    values = control_values(site(tmp_path, events, [(A, "01 10:00")]))
    assert (values["ctr", "home"], values["ctr", "book"]) == (2, 0)


def test_a_purchase_counts_once_and_only_after_a_view_on_its_day(tmp_path):
    events = [
        (A, "01 10:00", "view"),
        (A, "01 10:01", "view"),
        (A, "01 10:02", "conversion"),
        (A, "02 09:00", "conversion"),  # before that day's view
        (A, "02 10:00", "view"),
        (A, "02 10:00", "conversion"),  # A stays new: that was fixed at the start
        (B, datetime(2021, 2, 20), "conversion"),
        (B, "02 23:50", "view"),
        (B, "03 00:10", "conversion"),  # a buyer, but not on the same day
    ]
    exposures = [(A, "01 10:00"), (B, "02 23:50"), (C, "01 12:00"), (CONTROL[3], "04 12:00")]
    workspace = site(tmp_path, events, exposures)
    values = control_values(workspace)
    assert [values["cvr", part] for part in ("all", "new", "existing")] == [2 / 4, 2 / 3, 0]
    # C did nothing and counts. The fourth came after the log's last day, and does not yet.
    assert (values["buyers", "all"], make_report(workspace).users_waiting) == (2 / 3, 1)
    days = [(day.day.day, day.users, day.control) for day in make_report(workspace).days]
    assert days == [(1, 2, 1 / 2), (2, 3, 1 / 3), (3, 3, 2 / 3)]


def test_buyers_and_clicks_are_given_for_new_and_existing_users(tmp_path):
    events = [(A, datetime(2021, 2, 20, 9), "conversion"), (A, "01 10:00", "view")]
    events += [(B, "01 10:00", "view"), (B, "01 10:01", "view"), (B, "01 10:02", "conversion")]
    values = control_values(site(tmp_path, events, [(user, "01 10:00") for user in (A, B, C)]))
    assert (values["buyers", "new"], values["buyers", "existing"]) == (1 / 2, 0)
    assert (values["ctr", "new"], values["ctr", "existing"]) == (1 / 2, 0)
    assert ("revenue", "all") not in values


def test_revenue_is_net_and_counts_an_order_once_even_without_items(tmp_path):
    order = {"order_id": "o1", "quantity": 3, "price": 10.0}
    events = [
        event(A, "01 11:00", "conversion", **order),
        event(A, "02 11:00", "conversion", **order),  # sent again
        event(A, "03 11:00", "return", order_id="o1"),
        event(B, "01 11:00", "conversion", None, order_id="o2", price=40.0),
        event(C, "01 11:00", "return", price=99.0),  # of something bought before the test
        event(TREATMENT[0], "01 11:00", "conversion", order_id="o3", price=50.0),
        event(TREATMENT[1], "01 11:00", "conversion", order_id="o4", price=50.0),
    ]
    exposed = [(user, "01 10:00") for user in (A, B, C, *TREATMENT[:2])]
    values = control_values(site(tmp_path, events, exposed))
    assert (values["buyers", "all"], values["revenue", "all"]) == (2 / 3, (20 + 40) / 3)


def test_one_huge_order_does_not_decide_revenue(tmp_path):
    users = CONTROL[:900] + TREATMENT[:900]
    prices = dict.fromkeys(CONTROL[:100] + TREATMENT[:150], 20.0) | {A: 1e6}
    events = [event(user, "04 10:00", "conversion", price=price) for user, price in prices.items()]
    report = make_report(site(tmp_path, events, [(user, "01 10:00") for user in users]))
    [revenue] = [row for row in report.metrics if row.metric == "revenue"]
    assert (revenue.lift, report.revenue_cap) == (pytest.approx(0.5), 20)
    assert revenue.low > 0


def test_in_a_log_of_dates_the_day_of_exposure_counts_whole(tmp_path):
    test = TEST.model_copy(update={"primary": "views"})
    events = [(A, day, "view") for day in ("01", "02", "02", "02", "03")]
    values = control_values(site(tmp_path, events, [(A, "02 15:00")], test=test))
    assert (values["views", "all"], values["ctr", "all"]) == (4, 2 / 4)


@pytest.mark.parametrize(
    ("buyers", "days", "today", "verdict"),
    [
        ((100, 140), 4, 5, "better"),
        ((140, 100), 4, 5, "worse"),
        ((100, 140), 1, 2, "too early"),
        ((100, 300), 1, 2, "better"),
        ((100, 110), 4, 5, "no difference found"),
        ((100, 110), 3, 9, "too early"),
        ((100, 110), 4, 4, "too early"),
    ],
)
def test_the_verdict(tmp_path, buyers, days, today, verdict):
    report = make_report(crowd(tmp_path, *buyers, days, today))
    assert report.verdict == report.heading == verdict
    assert report.metrics[0].lift == pytest.approx(buyers[1] / buyers[0] - 1)
    assert (report.days[-1].low > 0) == (verdict == "better")
    first, last_day = report.metrics[0], report.days[-1]
    assert (first.low, first.high) == pytest.approx((last_day.low, last_day.high))


def test_stopping_early_does_not_lower_the_bar(tmp_path):
    test = TEST.model_copy(update={"stopped_at": at("01 23:00")})
    report = make_report(crowd(tmp_path, 100, 140, days=4, today=5, test=test))
    assert (report.verdict, report.metrics[0].p < 0.01) == ("no difference found", True)


def test_an_uneven_split_is_flagged_and_names_no_winner(tmp_path):
    workspace = crowd(tmp_path, 100, 300, days=4, today=5, treated=700)
    report = make_report(workspace)
    assert (report.sample_ratio_mismatch, report.judged) == (True, False)
    assert report.verdict not in ("better", "worse")
    assert "Sample-ratio mismatch" in report_page(workspace, TEST).read_text("utf-8")


def test_the_page_marks_setbacks_and_shows_text_as_text(tmp_path):
    events = [(user, "01 10:00", "view", "<script>x</script>") for user in USERS[:40]]
    events += [(user, "01 10:01", "conversion") for user in USERS[:20]]
    workspace = site(tmp_path, events, [(user, "01 10:00") for user in USERS[:40]])
    with editing_release_state(workspace) as release_state:
        for day, kind in enumerate(["refused", "published", "rolled back", "refused"], -1):
            release_state.history.append(
                ReleaseEvent(at=TEST.started_at + timedelta(day), kind=kind)
            )
    marks = [(mark.day.day, mark.kind) for mark in make_report(workspace).marks]
    assert marks == [(2, "rolled back"), (3, "refused")]
    page = report_page(workspace, TEST).read_text("utf-8")
    assert "&lt;script&gt;x" in page
    assert "<script" not in page
    assert "rolled back</text>" in page


@pytest.mark.parametrize(
    ("users", "in_log", "cause"), [(150, "u", "needs 100 users"), (900, "x", "the same user ids")]
)
def test_a_test_that_cannot_be_judged_says_why(tmp_path, users, in_log, cause):
    events = [(f"{in_log}{n}", "04 10:00", "conversion") for n in range(users)]
    report = make_report(site(tmp_path, events, [(user, "01 10:00") for user in USERS[:users]]))
    assert (report.heading, cause in report.summary) == ("no verdict", True)


@pytest.mark.parametrize("days_later", [3, 100])
def test_a_result_outlives_the_exports_that_it_came_from(tmp_path, days_later):
    workspace = crowd(tmp_path, 100, 300, days=4, today=5)
    report_page(workspace, TEST).with_suffix(".json").write_text("damaged")
    result = make_report(workspace)
    events = pd.read_parquet(tmp_path / "events.parquet")
    events[events["timestamp"] > at("03")].to_parquet(tmp_path / "events.parquet")
    later = Rewound.to(workspace, TEST.end + timedelta(days_later))
    refresh(later)
    assert (make_report(later), latest_report(later), result.verdict) == (result, result, "better")
    assert Exposures(workspace, TEST).exists() == (days_later < 90)


def test_each_page_has_its_own_metric_in_mlflow_and_no_search_is_among_them(tmp_path):
    pages = ["商品", "検索", "a b", "a+b", "/find?q=my worry", "/find/my worry", "/top#my worry"]
    events = [(A, f"01 10:0{minute}", "view", page) for minute, page in enumerate(pages)]
    events += [(user, "01 10:00", "view", "/shop/new") for user in CONTROL[1:11]]
    workspace = site(tmp_path, events, [(user, "01 10:00") for user in CONTROL[:11]])
    track(workspace, report := make_report(workspace))
    shown = {row.slice for row in report.metrics if row.metric == "ctr"}
    assert shown == {"all", "new", "existing", *pages[:4], "/find", "/top", "/shop/new"}
    client, experiment = connect_to_mlflow(workspace)
    # Nobody is an existing user, so that slice has no value.
    [run] = client.search_runs([experiment])
    assert (
        len([name for name in run.data.metrics if re.match("ctr_.*control", name)])
        == len(shown) - 1
    )
