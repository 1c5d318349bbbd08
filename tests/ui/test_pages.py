"""Every report and console page in a real browser: wide and narrow, light and dark.

Each page leaves a screenshot in its test's temporary folder.
"""

import pytest

from okaeri.tasks.report import write_backtest_report
from tests.report import records
from tests.report.records import JAPANESE, MARKUP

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
