"""One running demo and one browser for all the tests that need them.

With OKAERI_SCREENSHOTS=docs/images, the demo is of full size and renews the manual's pictures.
"""

import os
import re
import shutil
from pathlib import Path

import pytest

from okaeri.app.demo.site import set_up
from okaeri.workspace import USER
from tests.operations.helpers import AS_OF, DAY, run, up

SCREENSHOTS = os.environ.get("OKAERI_SCREENSHOTS")
QUIET = "gpu quic background-networking component-update sync"
PATIENCE_MS = 60_000


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The workspace and the addresses of a running `up`. Its logs end on the day before AS_OF.

    It serves a version of every model for two days before AS_OF, so later ones can be published.
    """
    folder = tmp_path_factory.mktemp("ui") / "bookshop"
    workspace, _ = set_up(folder, AS_OF, size=1 if SCREENSHOTS else 0.05)
    with up(workspace) as (_, urls):
        trained = run(workspace, "train", "--as-of", str(AS_OF - 2 * DAY))
        assert trained.returncode == 0, trained.stderr
        yield workspace, urls


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    assert chromium, "These tests need chromium on PATH."
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET.split())]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def open_page(browser):
    """`open_page(workspace)` is signed in to it. A request beyond loopback fails the test."""
    contexts, outside = [], []

    def open_page(workspace=None, **options):
        if workspace:
            options["http_credentials"] = {"username": USER, "password": workspace.secret}
        context = browser.new_context(**{"viewport": {"width": 1280, "height": 860}} | options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        context.route(
            re.compile(r"^https?://(?!127\.0\.0\.1:)"),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        return context.new_page()

    yield open_page
    for context in contexts:
        context.close()
    assert not outside


@pytest.fixture
def page(site, open_page):
    """A page that is signed in to `site`."""
    return open_page(site[0])


@pytest.fixture
def photograph():
    """`photograph(page, name)` renews one of the manual's pictures, if that is asked for."""

    def photograph(page, name):
        if SCREENSHOTS:
            page.wait_for_timeout(3_000)
            page.screenshot(path=Path(SCREENSHOTS, f"{name}.png"))

    return photograph
