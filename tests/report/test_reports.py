import re
import subprocess
import sys
from html import escape, unescape

import pytest

from okaeri.models.core.variant import ModelVariant
from okaeri.models.registry import MODELS, PLACEMENTS
from okaeri.tasks.ab.page import Page
from okaeri.tasks.report import figures, summary, write_backtest_report
from okaeri.tasks.report.charts import Line, LineChart
from tests.report import records
from tests.report.records import BLEND, JAPANESE, MARKUP, POPULAR, RATES


@pytest.fixture
def workspace(tmp_path):
    return records.workspace_at(tmp_path)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    workspace = records.workspace_at(tmp_path_factory.mktemp("report"))
    return records.run_report(workspace, records.outcome()).read_text("utf-8")


def words(page):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", page.split("<main>")[1])).split())


def ticks(chart):
    return re.findall(r">([^<>]+)</text>", chart.svg())


def test_the_conclusions_begin_with_bestsellers_even_when_another_baseline_is_level():
    first, new, returning, baseline, *search = summary.conclusions(records.evaluation())
    assert "beats bestsellers" in first
    assert "37.0% of requests, against 2.0% (19 times as often)" in first
    assert new == "For new visitors, it beats bestsellers: 9.0% against 2.0% (4.5 times as often)."
    assert returning.startswith("For returning visitors, it beats bestsellers: 44.0% against 2.0%")
    assert "frequent, not bestsellers. The default model is about level with it" in baseline
    assert search[0] == (
        "For new visitors, search helps blend: a hit rate of 9.0% against 3.0% "
        "(3.0 times as often), or +0.0300 MRR@20 (95% interval +0.0200 to +0.0400)."
    )
    assert search[1].startswith("For all visitors, search makes no clear difference")


@pytest.mark.parametrize(
    ("rates", "new_requests", "title"),
    [
        ((0.5, 0.5), 400, "The lists beat bestsellers for new and returning visitors."),
        ((0.2, 0.5), 400, "The lists beat bestsellers for returning visitors."),
        ((0.5, 0.5), 13, "The lists beat bestsellers for returning visitors."),
        ((0.1, 0.5), 400, "The lists beat bestsellers for returning visitors, but lose for new"),
        ((0.2, 0.2), 400, "The lists are not clearly better than bestsellers."),
        ((0.3, 0.05), 400, "The lists lose to bestsellers."),
    ],
)
def test_the_title_says_for_whom(rates, new_requests, title):
    made = records.evaluation(RATES | {BLEND: rates, POPULAR: (0.2, 0.2)}, 2000, new_requests)
    assert summary.title(made).startswith(title)


def test_the_report_leads_with_rates_and_samples_and_has_each_placement(page):
    text = words(page)
    order = [
        "The lists beat bestsellers for new and returning visitors.",
        "All visitors 19× as often 37.0%",
        "Sample lists",
        "A new visitor who had searched",
        "Bought: A Year of Bread",
        "17.0% against 2.0% 8.5× as often 13 requests too few to tell",
        "Too few orders hold two items",
        "Events sent during the day better +20.0%",
        "Models against baselines",
    ]
    positions = [text.index(phrase) for phrase in order]
    assert positions == sorted(positions)


def test_each_model_and_placement_is_explained(page):
    named = [*(MODELS[one.model] for one in RATES), PLACEMENTS["similar"]]
    assert [one.name for one in named if one.description not in words(page)] == []


def test_titles_stay_whole_and_stay_text_and_nothing_is_loaded(page):
    assert JAPANESE in words(page)
    assert MARKUP in words(page)
    assert not re.search(r"<script|<img|https?://", page)


def test_a_report_states_only_what_the_run_did(workspace, page):
    assert "The network learned" not in page
    network = records.outcome([*RATES, ModelVariant("neural", "without-search")])
    assert "The network learned" in records.run_report(workspace, network).read_text("utf-8")
    assert "days are scored" in page
    refused = words(records.run_report(workspace, records.refusal()).read_text("utf-8"))
    assert "are missing" in refused
    assert "scored" not in refused


def test_a_run_that_gains_nothing_from_live_events_says_so(workspace):
    result = records.outcome(validation=records.validation().model_copy(update={"live": None}))
    assert "no clear gain" in records.run_report(workspace, result).read_text("utf-8")


def test_no_point_of_a_chart_rests_on_a_few_requests():
    assert figures.by_history(records.evaluation(), "mrr").labels == ["0", "1", "2–3", "7–9", "10+"]


def test_a_backtest_counts_the_dates_behind_and_names_its_limits():
    verdict = records.backtest().verdict()
    assert "ahead of bestsellers on 7 of 7 dates (clearly on 6)." in verdict
    assert "baseline on 1 of 7 dates (clearly on 0), and behind on 6 (clearly on 0)." in verdict
    assert "14 different days, each 4.0 times" in verdict
    assert "2024-03-01 (17)" in verdict


def test_no_report_replaces_another(workspace):
    files = [write_backtest_report(workspace, records.backtest()) for _ in range(2)]
    files += [records.run_report(workspace, records.refusal()) for _ in range(2)]
    assert sorted(files) == sorted((workspace.root / "reports").iterdir())


def test_the_scale_of_a_test_holds_its_largest_lift_and_the_page_names_the_arms(workspace):
    labels = [tick for tick in ticks(Page(records.ab_report()).chart) if tick.endswith("%")]
    assert max(int(tick[:-1]) for tick in labels) >= 35
    text = words(records.ab_page(workspace))
    assert text.index("Control: popular") < text.index("Treatment: blend") < text.index("Notes")


@pytest.mark.parametrize("values", [[0.1, 0.3], [0, 0], [None, float("nan")], [-1e9, 1e-9]])
def test_a_chart_is_the_same_each_time_and_takes_its_colours_from_the_page(values):
    chart = LineChart(MARKUP, ["$a$", "<b>"], [Line("a line", values)])
    drawn = chart.svg()
    assert drawn == chart.svg()
    assert {"$a$", escape("<b>")} <= set(ticks(chart))
    assert "var(--series-0)" in drawn
    assert not re.search(r"<script|<img|: #[0-9a-f]{6}", drawn)


def test_the_words_are_light_to_import():
    heavy = "{'matplotlib', 'jinja2', 'numpy'} & set(sys.modules)"
    program = f"import sys, okaeri.tasks.report.summary; assert not {heavy}"
    subprocess.run([sys.executable, "-c", program], check=True)
