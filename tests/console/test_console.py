import re
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from html import unescape

import pytest
from fastapi.testclient import TestClient

from okaeri.app.service.api import create_app
from okaeri.models.registry import PLACEMENTS
from okaeri.tasks.ab import control
from okaeri.tasks.ab.report import make_report
from okaeri.tasks.results import placement_results
from okaeri.workspace import USER, Workspace
from tests.console.shop import PICTURE, buy_from_a_list, hard_shop
from tests.report.records import JAPANESE, MARKUP
from tests.service.helpers import write_settled
from tests.upgrade.test_format_1 import ARCHIVE

PAGES = ["/", "/console/explore", "/console/results", "/console/reports/v1"]


@contextmanager
def signed_in(workspace, key=None):
    with TestClient(create_app(workspace, key), base_url="http://localhost:8000") as client:
        client.auth = (USER, workspace.secret)
        yield client


@pytest.fixture
def shop(trained, tmp_path):
    return hard_shop(trained, tmp_path / "shop")


@pytest.fixture(scope="module")
def client(trained, tmp_path_factory):
    """For the tests that change nothing."""
    with signed_in(hard_shop(trained, tmp_path_factory.mktemp("console") / "shop")) as client:
        yield client


def words(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html.split("<main>")[-1])).split())


def explore(client, **fields):
    answer = client.post("/console/explore", data=fields)
    assert answer.status_code == 200, words(answer.text)
    return answer.text


def section(html, name):
    return html.split(f'aria-label="{name}">')[1].split("</section>")[0]


def listed(html, name):
    return re.findall(r'name="open_item" value="([^"]*)"', section(html, name))


def served(client, **request):
    answer = client.post("/v1/recommend", json={"k": 5, **request})
    return [item["item_id"] for item in answer.json()["items"]]


def test_every_page_needs_the_secret_and_the_api_key_is_no_substitute(shop):
    key = "an-api-key-of-some-length"
    with signed_in(shop, key) as client:
        for path in PAGES:
            assert client.get(path, auth=(USER, "wrong")).status_code == 401
            with_key = client.get(path, auth=None, headers={"Authorization": f"Bearer {key}"})
            assert with_key.status_code == 401
        assert client.get("/").status_code == 200
        foreign = client.post("/console/explore", headers={"Origin": "https://other.example"})
        assert foreign.status_code == 403


def test_today_shows_the_version_the_problems_and_each_report(client):
    page = client.get("/").text
    problems = client.get("/health").json()["problems"]
    assert problems
    assert [problem for problem in problems if problem not in words(page)] == []
    assert "Serving version v1" in words(page)
    links = set(re.findall(r'href="(/console/reports/[^"]*)"', page))
    assert links == {"/console/reports/v1", "/console/reports/2024-03-01-refused"}
    assert all("Run report" in client.get(link).text for link in links)
    for name in ("nothing", "..%2Fsecret", "v1.html"):
        assert client.get(f"/console/reports/{name}").status_code == 404


def test_with_no_version_each_page_says_what_to_do(shop):
    (shop.versions / "serving.json").unlink()
    with signed_in(shop) as client:
        assert "No lists are being served" in client.get("/").text
        assert "okaeri train" in client.get("/console/explore").text


def test_explore_opens_on_an_example_with_every_placement(client):
    page = client.get("/console/explore").text
    assert listed(page, "History")
    assert all(section(page, name) for name in (*PLACEMENTS, "email"))
    assert len(listed(page, "for-you")) == len(listed(page, "similar")) == 5


def test_explore_shows_the_lists_that_the_service_gives(client):
    customer = re.search(r'name="customer" value="(\w+)"', client.get("/console/explore").text)[1]
    page = explore(client, customer=customer, item="b3")
    for name in ("for-you", "buy-again", "email"):
        assert listed(page, name) == served(client, user_id=customer, placement=name)
    on_item = served(client, user_id=customer, placement="similar", item_id="b3")
    assert listed(page, "similar") == on_item

    page = explore(client, cart=["b3", "b4"], add="b5", remove="b3")
    together = served(client, placement="bought-together", cart=["b4", "b5"])
    assert listed(page, "bought-together") == together
    assert "Choose an item" in section(page, "similar")


def test_a_visitor_is_known_as_soon_as_their_events_are_posted(shop):
    with signed_in(shop) as client:
        assert "does not know this id" in explore(client, customer="newcomer")
        events = [{"user_id": "newcomer", "item_id": "b2", "event": "conversion"}]
        client.post("/v1/events", json={"events": events}).raise_for_status()
        assert f"{JAPANESE} bought" in words(
            section(explore(client, customer="newcomer"), "History")
        )


def test_items_are_found_by_title_and_customers_by_a_part_of_their_id(client):
    assert f"On the product page: {JAPANESE}" in words(explore(client, item="送料無料 nike"))
    assert f"On the product page: {MARKUP}" in words(explore(client, item="alert(1)"))
    assert "No item has this id" in explore(client, item="[*")
    matches = re.findall(r'name="open_customer" value="(\w+)"', explore(client, customer="1"))
    assert matches
    assert all("1" in user_id for user_id in matches)


def test_explore_names_the_rules_that_acted(shop):
    with signed_in(shop) as client:
        assert f"{MARKUP} pinned" in words(section(explore(client, customer=""), "email"))
    write_settled(shop.root / "placements.toml", '[all]\nwhere = { genre = "Cooking" }')
    with signed_in(shop) as client:
        panel = words(section(explore(client, customer=""), "for-you"))
    assert re.search("Left out by a rule .* where genre", panel)


def test_a_query_is_shown_with_and_without_and_never_taken_from_an_address(client):
    page = explore(client, query="ramen")
    assert listed(page, "With search") == served(client, searches=[{"query": "ramen"}])
    assert listed(page, "Without search") == served(client) != listed(page, "With search")
    assert "With search" not in client.get("/console/explore?query=ramen&item=b3").text


def test_looking_exposes_nobody_counts_nothing_and_stores_no_query(shop, caplog):
    caplog.set_level("DEBUG")
    control.start(shop, "popular", "blend")
    with signed_in(shop) as client:
        explore(client, customer="u1", item="b3", query="my private worry")
    report = make_report(shop)
    assert sum(report.users.values()) + report.users_waiting == 0
    assert placement_results(shop).placements == []
    stored = [file.read_bytes() for file in shop.root.rglob("*") if file.is_file()]
    assert not any(b"private worry" in content for content in [*stored, caplog.text.encode()])


def test_what_is_typed_stays_text_and_too_much_is_refused(client):
    page = explore(client, customer=MARKUP, item=MARKUP, query=MARKUP, cart=MARKUP)
    assert not re.search("<script|<img", page)
    for fields, status, cause in [
        ({"cart": [f"b{n}" for n in range(21)]}, 422, "cart"),
        ({"customer": "u" * 600}, 422, "512"),
        ({"query": "q" * 70_000}, 413, ""),
    ]:
        answer = client.post("/console/explore", data=fields)
        assert (answer.status_code, cause in words(answer.text)) == (status, True)


def test_pictures_are_loaded_only_when_switched_on(client, trained, tmp_path):
    answer = client.get("/console/explore")
    assert "<img" not in answer.text
    assert "https:" not in answer.headers["content-security-policy"]
    shop = hard_shop(trained, tmp_path / "shop", '[service]\npicture_attribute = "image"\n')
    with signed_in(shop) as client:
        answer = client.get("/console/explore")
    assert set(re.findall(r'<img src="([^"]*)"', answer.text)) == {PICTURE}
    assert "https:" in answer.headers["content-security-policy"]


def test_results_show_planted_orders_and_the_test(shop):
    with signed_in(shop) as client:
        buy_from_a_list(client, "u1", "email", 1200)
        buy_from_a_list(client, "u2", "trending", 34.5)
    control.start(shop, "popular", "blend")
    make_report(shop)
    with signed_in(shop) as client:
        page = client.get("/console/results").text
        assert "Control: popular" in words(client.get("/console/reports/ab-test-1").text)
    assert "email 1 1 1.00 1 1,200.00 trending 1 1 1.00 1 34.50" in words(page)
    assert "do not show cause" in words(page)
    assert "Control: popular" in words(page)
    assert page.count("<svg") == 4


def test_the_pages_import_nothing_that_trains(shop):
    program = f"""
import sys
from fastapi.testclient import TestClient
from okaeri.app.service.api import create_app
from okaeri.workspace import Workspace
shop = Workspace.open(sys.argv[1])
with TestClient(create_app(shop), base_url="http://localhost") as client:
    assert "matplotlib" not in sys.modules
    for path in {PAGES}:
        client.get(path, auth=("okaeri", shop.secret)).raise_for_status()
assert not {{"prefect", "mlflow", "torch"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program, shop.root], check=True)


def test_explore_opens_on_a_version_of_the_first_release(tmp_path):
    with tarfile.open(ARCHIVE) as tar:
        tar.extractall(tmp_path, filter="data")
    with signed_in(Workspace.open(tmp_path / "bookshop")) as client:
        assert "held after a rollback" in client.get("/").text
        page = client.get("/console/explore").text
    assert "bought" in words(section(page, "History"))
    assert len(listed(page, "similar")) == 5
