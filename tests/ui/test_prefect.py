"""In a real browser: start a run from the form, suspend and cancel runs, and pause the schedule."""

import re

import httpx
import pytest

from okaeri.workspace import USER
from tests.operations.helpers import AS_OF, DAY, configured, read_until, small_shop, start, status
from tests.service.helpers import eventually

pytestmark = pytest.mark.ui

TRAINING_SECONDS = 600


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    return expect


def api(site, path, **query):
    workspace, urls = site
    login = (USER, workspace.secret)
    with httpx.Client(base_url=f"{urls['prefect']}/api", auth=login, trust_env=False) as client:
        return (client.post(path, json=query) if query else client.get(path)).json()


def fill_form(page, site, as_of):
    page.goto(f"{site[1]['prefect']}/deployments")
    page.get_by_role("link", name="train", exact=True).click()
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_text("Custom run").click()
    page.get_by_role("textbox", name="as_of").fill(str(as_of))
    page.wait_for_timeout(1_000)  # The form takes a value in only after a pause in the typing.


def submit(page):
    """Start the run, open its page, and return its id."""
    page.get_by_role("button", name="Submit").click()
    page.get_by_role("link", name="View run").click()
    page.wait_for_url(re.compile(r"/flow-run/[\w-]{36}"))
    return re.search(r"/flow-run/([\w-]{36})", page.url)[1]


def states(site, run_id):
    return [state["name"] for state in api(site, f"/flow_run_states/?flow_run_id={run_id}")]


def wait_for_state(site, run_id, name):
    def reached():
        seen = states(site, run_id)
        assert seen[-1] == name or seen[-1] not in ("Completed", "Failed", "Crashed"), seen
        return seen[-1] == name

    eventually(reached, TRAINING_SECONDS)


def wait_for_task(site, run_id, name):
    query = {"flow_runs": {"id": {"any_": [run_id]}}, "task_runs": {"name": {"like_": name}}}
    eventually(lambda: api(site, "/task_runs/filter", **query), TRAINING_SECONDS)


def log_of(site, run_id):
    lines = api(site, "/logs/filter", logs={"flow_run_id": {"any_": [run_id]}})
    return "\n".join(line["message"] for line in lines)


def choose(page, action, seconds=None):
    """Pick an action for the open run, and confirm it."""
    page.reload()
    page.get_by_role("button", name="Open menu").first.click()
    page.get_by_role("menuitem", name=action).click()
    dialog = page.get_by_role("dialog").or_(page.get_by_role("alertdialog"))
    if seconds:
        dialog.get_by_role("spinbutton").fill(str(seconds))
    dialog.get_by_role("button", name=re.compile(f"{action}|Confirm")).last.click()


def test_a_run_from_the_form_is_named_for_its_date_and_publishes(site, page, expect, photograph):
    day = AS_OF - DAY
    fill_form(page, site, day)
    wait_for_state(site, submit(page), "Completed")
    assert status(site[0])["serving"] == f"{day}.1"

    page.reload()
    expect(page.get_by_text(f"train {day}").first).to_be_visible()
    page.get_by_role("tab", name="Artifacts").click()
    expect(page.get_by_role("link", name="Report", exact=True)).to_be_visible()
    photograph(page, "prefect-run")
    page.get_by_text("comparison", exact=True).click()
    expect(page.get_by_role("cell", name="neural:without-search")).to_be_visible()


@pytest.mark.parametrize(
    ("as_of", "message"), [("1/3/2026", "Write the year, the month"), (AS_OF + DAY, "was refused")]
)
def test_a_mistyped_date_and_a_refusal_each_get_a_sentence(site, page, expect, as_of, message):
    fill_form(page, site, as_of)
    wait_for_state(site, run_id := submit(page), "Failed")
    page.reload()
    expect(page.get_by_text(message).first).to_be_visible()
    page.wait_for_timeout(5_000)  # The process sends its last lines as it ends.
    assert "Traceback" not in log_of(site, run_id)


def test_a_run_of_no_model_is_not_started(site):
    [train] = api(site, "/deployments/filter", deployments={"name": {"any_": ["train"]}})
    answer = api(site, f"/deployments/{train['id']}/create_flow_run", parameters={"models": []})
    assert "models" in answer["detail"]


def test_a_run_that_is_cancelled_in_a_fit_never_crashes_or_publishes(site, page):
    before = status(site[0])
    fill_form(page, site, AS_OF - 9 * DAY)
    wait_for_task(site, run_id := submit(page), "fit network")
    choose(page, "Cancel")
    wait_for_state(site, run_id, "Cancelled")
    page.wait_for_timeout(5_000)
    assert "Crashed" not in states(site, run_id)
    assert status(site[0]) == before


def test_a_suspended_run_stays_so_while_others_run_and_resumes_by_hand_or_in_time(site, page):
    fill_form(page, site, AS_OF - 14 * DAY)
    wait_for_task(site, run_id := submit(page), "make features")
    choose(page, "Pause", seconds=3600)
    wait_for_state(site, run_id, "Suspended")
    other = start(site[0], "train", "--models", "revisit", "--no-publish")
    other.communicate(timeout=TRAINING_SECONDS)
    assert other.returncode == 0
    assert states(site, run_id)[-1] == "Suspended"
    choose(page, "Resume")
    wait_for_state(site, run_id, "Running")
    choose(page, "Pause", seconds=20)
    wait_for_state(site, run_id, "Suspended")
    wait_for_state(site, run_id, "Completed")


def test_the_schedule_shows_its_next_runs_and_stays_paused_over_a_restart(
    tmp_path, open_page, expect
):
    small_shop(tmp_path)
    workspace = configured(tmp_path, schedule="30 4 * * *")
    page = open_page(workspace)
    for says, is_on in (("Retraining on the schedule", True), ("is paused", False)):
        process = start(workspace, "up")
        try:
            read_until(process.stderr, says)
            site = workspace, status(workspace)["urls"]
            page.goto(f"{site[1]['prefect']}/deployments")
            page.get_by_role("link", name="daily-retrain", exact=True).click()
            expect(page.get_by_text("At 04:30 AM").first).to_be_visible()
            switch = page.get_by_role("switch").first
            expect(switch).to_be_checked(checked=is_on)
            if is_on:
                eventually(lambda site=site: api(site, "/flow_runs/filter", limit=9))
                switch.click()
                expect(switch).not_to_be_checked()
            eventually(lambda site=site: not api(site, "/flow_runs/filter", limit=9))
        finally:
            process.terminate()
            process.communicate(timeout=60)
        (tmp_path / "run" / "handled").write_text(f"{AS_OF}T00:00Z")
