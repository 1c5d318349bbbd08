"""In a real browser: sign in, compare the variants in MLflow, and read a run's verdict."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from okaeri.tasks.tracking import connect
from tests.operations.helpers import AS_OF, DAY

pytestmark = pytest.mark.ui

VERSION = f"{AS_OF - 2 * DAY}.1"
# The texts that are drawn across the screen at an element's height, from left to right.
TEXTS_IN_LINE = """element => {
    const box = element.getBoundingClientRect();
    const at = x => document.elementFromPoint(x, box.y + box.height / 2)?.innerText.trim();
    return [box.x + 5, 700, 1100].map(at);
}"""


@pytest.fixture
def expect(browser):
    from playwright.sync_api import expect

    return expect


@pytest.fixture
def run_page(site, page):
    """The page of the first run, reached from the link that `up` prints."""
    page.goto(site[1]["mlflow_runs"])
    page.get_by_role("button", name="Close").click()
    page.get_by_role("link", name=VERSION, exact=True).click()
    return page


def follow(page, title):
    page.goto(page.get_by_role("link", name=title, exact=True).get_attribute("href"))


@pytest.mark.parametrize("server", ["prefect", "mlflow"])
def test_a_ui_opens_only_with_the_password(server, site, open_page, page):
    stranger = open_page(http_credentials={"username": "okaeri", "password": "wrong"})
    assert stranger.goto(site[1][server]).status == 401
    assert page.goto(site[1][server]).status == 200


def test_compare_shows_the_main_metrics_without_scrolling(site, run_page, expect, photograph):
    page = run_page
    follow(page, "Compare neural")
    for text in ("Comparing 2 Runs", f"with-search {VERSION}", f"without-search {VERSION}"):
        expect(page.get_by_text(text).first).to_be_visible()
    for section in ("Visualizations", "Parameters", "Artifacts", "Tags"):
        page.get_by_role("button", name=section).click()
    page.set_viewport_size({"width": 1280, "height": 1060})
    page.wait_for_timeout(2_000)  # The sections close gradually.
    client, experiment = connect(site[0])
    logged = [
        client.search_runs([experiment], f"run_name = 'neural:{variant} {VERSION}'")[0].data.metrics
        for variant in ("with-search", "without-search")
    ]
    for metric in ("mrr", "recall_at_1", "recall_at_5", "recall_at_20"):
        label, *values = page.get_by_role("link", name=metric, exact=True).evaluate(TEXTS_IN_LINE)
        assert label == metric
        assert list(map(float, values)) == pytest.approx([one[metric] for one in logged], abs=1e-3)
    photograph(page, "mlflow-comparison")


def test_a_run_gives_its_verdict_its_report_and_the_chart_across_nights(run_page, expect):
    page, verdict = run_page, f"Version {VERSION} is published."
    expect(page.get_by_text(verdict).first).to_be_visible()
    overview = page.url
    follow(page, "Across nights")
    for metric in ("mrr", "recall_at_5"):
        expect(page.get_by_role("heading", name=metric, exact=True)).to_be_visible()
    for variant in ("with-search", "without-search"):
        expect(page.get_by_role("link", name=f"blend:{variant}")).to_have_count(2)
    page.goto(overview)
    follow(page, "Report")
    expect(page.frame_locator("iframe").get_by_text(verdict).first).to_be_visible()


def test_the_link_to_the_registry_shows_the_champion(site, page, expect):
    page.goto(site[1]["mlflow_registry"])
    expect(page.get_by_role("row", name="okaeri")).to_contain_text("champion")


def test_a_page_from_another_origin_changes_nothing(site, page, tmp_path):
    _, urls = site
    calls = {
        f"{urls['prefect']}/api/flows/": f"{urls['prefect']}/api/flows/name/foreign",
        f"{urls['mlflow']}/api/2.0/mlflow/experiments/create": (
            f"{urls['mlflow']}/api/2.0/mlflow/experiments/get-by-name?experiment_name=foreign"
        ),
    }
    # A blob has no content type, so the browser sends it without asking the server first.
    post = """([url, mode]) => {
        const type = mode === "no-cors" ? "" : "application/json";
        const body = new Blob(['{"name": "foreign"}'], {type});
        return fetch(url, {method: "POST", mode, body}).then(answer => answer.ok, () => false);
    }"""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other:
        Thread(target=other.serve_forever, daemon=True).start()
        for create, look_up in calls.items():
            page.goto(f"http://127.0.0.1:{other.server_port}")
            assert not any(page.evaluate(post, [create, mode]) for mode in ("cors", "no-cors"))
            assert page.goto(look_up).status == 404
            assert page.evaluate(post, [create, "cors"])
        page.close()
        other.shutdown()
