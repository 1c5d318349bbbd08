"""Every report and console page in a real browser: wide and narrow, light and dark.

Each page leaves a screenshot in its test's temporary folder.
"""

import httpx
import pytest

from okaeri.tasks.ab import control
from okaeri.tasks.ab.report import make_report
from okaeri.tasks.report import write_backtest_report
from tests.console.shop import buy_from_a_list, hard_shop
from tests.report import records
from tests.report.records import JAPANESE, MARKUP
from tests.service.helpers import serving

pytestmark = pytest.mark.ui

MEASURE = """() => {
    const root = document.documentElement;
    const brightness = colour => colour.match(/\\d+/g).slice(0, 3).reduce((a, b) => a + +b, 0);
    const lines = element => {
        const range = document.createRange();
        range.selectNodeContents(element);
        return new Set([...range.getClientRects()].map(box => Math.round(box.bottom))).size;
    };
    return {
        sideways: root.scrollWidth - root.clientWidth,
        dark: brightness(getComputedStyle(document.body).backgroundColor) < 384,
        fromTitles: document.querySelectorAll("script, img[onerror]").length,
        smallestLabel: Math.min(99, ...[...document.querySelectorAll("svg text")].map(
            label => parseFloat(getComputedStyle(label).fontSize)
                * label.ownerSVGElement.getScreenCTM().a)),
        squeezed: [...document.querySelectorAll("td, th, li")].filter(
            cell => lines(cell) > 4 && cell.textContent.trim().length / lines(cell) < 5).length,
    };
}"""


@pytest.fixture(params=[(1280, "light"), (1280, "dark"), (390, "light"), (390, "dark")], ids=str)
def screen(request):
    width, scheme = request.param
    return {"viewport": {"width": width, "height": 860}, "color_scheme": scheme}


@pytest.fixture
def look(screen, tmp_path):
    """`look(page, name)` checks what every page must do, and returns the page's text."""

    def look(page, name):
        width, scheme = screen["viewport"]["width"], screen["color_scheme"]
        page.screenshot(path=tmp_path / f"{name}-{width}-{scheme}.png", full_page=True)
        found = page.evaluate(MEASURE)
        assert found.pop("smallestLabel") >= 10, name
        assert found == {"sideways": 0, "dark": scheme == "dark", "fromTitles": 0, "squeezed": 0}
        return page.inner_text("main")

    return look


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    workspace = records.workspace_at(tmp_path_factory.mktemp("bookshop"))
    ab = workspace.root / "ab.html"
    ab.write_text(records.ab_page(workspace), "utf-8")
    return {
        "run": records.run_report(workspace, records.outcome()),
        "refused": records.run_report(workspace, records.refusal()),
        "backtest": write_backtest_report(workspace, records.backtest()),
        "ab": ab,
    }


def test_the_reports(reports, open_page, screen, look):
    page = open_page(**screen)
    expected = {
        "run": ["The lists beat bestsellers", MARKUP, JAPANESE],
        "refused": ["are missing", MARKUP],
        "backtest": ["behind on 6", "not independent"],
        "ab": ["Control: popular", MARKUP, JAPANESE],
    }
    for name, phrases in expected.items():
        page.goto(reports[name].as_uri())
        text = look(page, name)
        assert [phrase for phrase in phrases if phrase not in text] == []


@pytest.fixture(scope="module")
def console(trained, tmp_path_factory):
    """A workspace with orders and a running test, and the address of its service."""
    workspace = hard_shop(trained, tmp_path_factory.mktemp("console") / "bookshop")
    control.start(workspace, "popular", "blend")
    with serving(workspace) as (_, url), httpx.Client(base_url=url, trust_env=False) as client:
        for number, placement in enumerate(["email", "for-you", "for-you", "trending"]):
            buy_from_a_list(client, f"u{number}", placement, 1_234_567.5 / 10**number)
        make_report(workspace)
        yield workspace, url


def test_the_console(console, open_page, screen, look):
    workspace, url = console
    page = open_page(workspace, **screen)
    page.goto(url)
    assert MARKUP in look(page, "today")
    page.get_by_role("link", name="Read how it did").click()
    assert "beat bestsellers" in page.inner_text("h1")
    page.go_back()

    page.get_by_role("link", name="Explore").click()
    text = look(page, "explore")
    assert MARKUP in text
    assert JAPANESE in text

    page.get_by_role("region", name="email").get_by_role("button", name=JAPANESE).click()
    page.get_by_role("button", name="Add to the cart").click()
    page.get_by_role("button", name=f"Remove {JAPANESE}").wait_for()
    page.get_by_role("textbox", name="Item").fill("ramen")
    page.get_by_role("textbox", name="search").fill("ramen <b>本</b>")
    page.keyboard.press("Enter")
    page.get_by_role("region", name="With search").wait_for()
    assert "searched for “ramen <b>本</b>”" in look(page, "search")
    assert page.url == f"{url}/console/explore"

    page.get_by_role("link", name="Results").click()
    page.get_by_role("heading", name="By placement").wait_for()
    text = look(page, "results")
    assert "1,234,567.50" in text
    assert "Control: popular" in text


def test_under_up_the_console_leads_to_the_tools_and_to_a_real_report(site, page, photograph):
    _, urls = site
    page.goto(urls["api"])
    for name in ("Prefect", "MLflow"):
        link = page.get_by_role("link", name=name, exact=True).get_attribute("href")
        assert link.startswith(urls[name.lower()])
    page.get_by_role("link", name="Read how it did").click()
    for heading in ("bestsellers", "Sample lists", "Recall by history", "The chance of a revisit"):
        page.get_by_role("heading", name=heading).first.wait_for()
    page.set_viewport_size({"width": 1280, "height": 1120})
    photograph(page, "report")
    page.goto(f"{urls['api']}/console/explore")
    assert page.get_by_role("region", name="similar").get_by_role("listitem").count() == 5
    page.set_viewport_size({"width": 1280, "height": 1232})
    photograph(page, "console")
