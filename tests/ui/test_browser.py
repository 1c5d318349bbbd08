"""In a real browser: start a run in Prefect, compare the variants in MLflow, read the report.

With OKAERI_SCREENSHOTS=docs/images, it uses the demo's full size and renews the manual's pictures.
"""

import os
import re
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from okaeri.app.demo.site import set_up
from tests.operations.helpers import AS_OF, DAY, status, up

pytestmark = pytest.mark.ui

SCREENSHOTS = os.environ.get("OKAERI_SCREENSHOTS")
QUIET = "gpu quic background-networking component-update sync"
TRAINING_MS = 600_000


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ui") / "bookshop"
    workspace, _ = set_up(folder, AS_OF, size=1 if SCREENSHOTS else 0.05)
    with up(workspace) as (_, urls):
        yield workspace, urls


@pytest.fixture
def page():
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    assert chromium, "These tests need chromium on PATH."
    expect.set_options(timeout=60_000)
    outside = []
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET.split())]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        context = browser.new_context(viewport={"width": 1280, "height": 860})
        context.set_default_timeout(60_000)
        context.route(
            re.compile(r"^https?://(?!127\.0\.0\.1:)"),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        yield context.new_page()
        browser.close()
    assert not outside


def photograph(page, name):
    if SCREENSHOTS:
        page.wait_for_timeout(3_000)
        page.screenshot(path=Path(SCREENSHOTS, f"{name}.png"))


def test_from_the_prefect_form_to_the_comparison_and_the_report(site, page):
    from playwright.sync_api import expect

    workspace, urls = site
    day = AS_OF - DAY
    page.goto(f"{urls['prefect']}/deployments")
    page.get_by_role("link", name="train", exact=True).click()
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_text("Custom run").click()
    page.get_by_role("textbox", name="Run Name").fill("a day earlier")
    page.get_by_role("textbox", name="as_of").fill(str(day))
    page.wait_for_timeout(1_000)  # The form takes a value in only after a pause in the typing.
    page.get_by_role("button", name="Submit").click()
    page.get_by_role("link", name="View run").click()
    expect(page.get_by_text("Completed", exact=True).first).to_be_visible(timeout=TRAINING_MS)
    assert status(workspace)["serving"] == f"{day}.1"

    page.reload()
    page.get_by_role("tab", name="Artifacts").click()
    link = partial(page.get_by_role, "link", exact=True)
    comparison = link(name="Compare neural").get_attribute("href")
    report = link(name="Report").get_attribute("href")
    photograph(page, "prefect-run")
    page.get_by_text("comparison", exact=True).click()
    expect(page.get_by_role("cell", name="neural:without-search")).to_be_visible()

    page.goto(comparison)
    page.get_by_role("button", name="Close").click()
    for text in ("Comparing 2 Runs", "neural:with-search", "neural:without-search"):
        expect(page.get_by_text(text).first).to_be_visible()
    new_visitors = page.get_by_role("row", name="history_0/recall_at_1")
    expect(new_visitors).to_contain_text(re.compile(r"\d"))
    for section in ("Visualizations", "Parameters", "Artifacts", "Tags"):
        page.get_by_role("button", name=section).click()
    page.set_viewport_size({"width": 1280, "height": 1060})
    photograph(page, "mlflow-comparison")

    page.goto(report)
    verdict = f"Version {day}.1 is published."
    expect(page.frame_locator("iframe").get_by_role("heading", name=verdict)).to_be_visible()
    page.goto((workspace.root / "reports" / f"{day}.1.html").as_uri())
    for heading in (verdict, "Recall by history length", "The chance of a revisit", "Sample lists"):
        expect(page.get_by_role("heading", name=heading)).to_be_visible()
    page.set_viewport_size({"width": 1280, "height": 1400})
    photograph(page, "report")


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
