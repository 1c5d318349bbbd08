"""Cookies and logins in an A/B test."""

import json

import pytest

from okaeri.app.demo.site import Rewound
from okaeri.models.core.request import Request
from okaeri.serving import recorded_lists
from okaeri.serving.ab_test import latest_test, register_file
from okaeri.serving.exposures import Link
from okaeri.serving.participants import Participants
from okaeri.tasks.ab.report import make_report
from tests.ab.helpers import CONTROL, TEST, TREATMENT, at, event, export, workspace_over

# By its own hash, each cookie is in the control and each login in the treatment.
COOKIE, OTHER_COOKIE = CONTROL[:2]
LOGIN, OTHER_LOGIN = TREATMENT[:2]
LAST_DAY = event("somebody", "04 20:00", "view")


@pytest.fixture
def workspace(tmp_path):
    return workspace_over(tmp_path, [LAST_DAY], test=TEST)


def ask(workspace, when, user_id=None, anonymous_id=None, test=TEST, **more):
    """The arm of one recorded answer, as a worker that has just started would give it."""
    participants = Participants(workspace, test)
    request = Request(user_id=user_id, anonymous_id=anonymous_id, timestamp=at(when), **more)
    [exposure] = participants.assign([request])
    participants.record(filter(None, [exposure]))
    participants.close()
    return exposure and exposure.arm


def buyers(workspace):
    report = make_report(workspace)
    return report.users, report.metrics[0].control, report.metrics[0].treatment


def test_a_visitor_keeps_their_arm_on_logging_in_and_counts_once(workspace):
    assert ask(workspace, "01 10:00", None, COOKIE) == "control"
    assert ask(workspace, "01 10:05", LOGIN, COOKIE) == "control"
    assert ask(workspace, "02 10:00", LOGIN) == "control"
    assert ask(workspace, "02 11:00", LOGIN, TREATMENT[5]) == "control"  # on a new device
    assert ask(workspace, "02 12:00", None, TREATMENT[5]) == "control"  # and logged out there
    export(workspace.root, [event(LOGIN, "03 10:00", "conversion"), LAST_DAY])
    assert buyers(workspace) == ({"control": 1, "treatment": 0}, 1, None)
    assert make_report(workspace).users_waiting == 0


def test_a_login_in_the_same_batch_as_its_cookie_has_that_arm_afterwards(workspace):
    participants = Participants(workspace, TEST)
    before = Request(anonymous_id=COOKIE, timestamp=at("01 10:00"))
    after = Request(user_id=LOGIN, anonymous_id=COOKIE, timestamp=at("01 10:05"))
    participants.record(participants.assign([before, after]))
    assert ask(workspace, "02 10:00", LOGIN) == "control"


def test_a_login_that_was_exposed_first_keeps_its_own_arm(workspace):
    assert ask(workspace, "01 09:00", LOGIN) == "treatment"
    assert ask(workspace, "01 10:00", None, COOKIE) == "control"
    assert ask(workspace, "01 10:05", LOGIN, COOKIE) == "treatment"
    assert ask(workspace, "01 10:10", None, COOKIE) == "treatment"
    assert buyers(workspace)[0] == {"control": 0, "treatment": 1}


def test_a_link_from_a_post_or_from_the_version_counts(workspace):
    ask(workspace, "01 10:00", None, COOKIE)
    participants = Participants(workspace, TEST)
    participants.link([Link(COOKIE, LOGIN, at("01 10:05"))])
    assert ask(workspace, "01 10:06", LOGIN) == "control"
    known = {OTHER_COOKIE: OTHER_LOGIN}
    for request in (Request(anonymous_id=OTHER_COOKIE), Request(user_id=OTHER_COOKIE)):
        [exposure] = participants.assign([request], person=known.get)
        assert (exposure.user_id, exposure.arm) == (OTHER_LOGIN, "treatment")


@pytest.mark.parametrize(("linked_at", "is_one_person"), [("02 10:00", True), ("06 10:00", False)])
def test_a_link_in_the_exports_counts_unless_it_follows_the_test(
    workspace, linked_at, is_one_person
):
    ask(workspace, "01 10:00", COOKIE)
    login = event(LOGIN, linked_at, "view", anonymous_id=COOKIE)
    export(workspace.root, [login, event(LOGIN, "02 11:00", "conversion"), LAST_DAY])
    during = Rewound.to(workspace, at("04").date())
    assert buyers(during) == ({"control": 1, "treatment": 0}, is_one_person, None)
    assert ask(during, "04", LOGIN) == ("control" if is_one_person else "treatment")


def test_a_shared_cookie_merges_nobody(workspace):
    ask(workspace, "01 10:00", None, COOKIE)
    assert ask(workspace, "01 10:05", LOGIN, COOKIE) == "control"
    assert ask(workspace, "01 11:00", OTHER_LOGIN, COOKIE) == "treatment"
    assert ask(workspace, "01 12:00", LOGIN, COOKIE) == "control"
    export(workspace.root, [event(OTHER_LOGIN, "03 10:00", "conversion"), LAST_DAY])
    assert buyers(workspace) == ({"control": 2, "treatment": 1}, 0, 1)


def test_guests_and_other_placements_stay_outside(workspace):
    test = TEST.model_copy(update={"placement": "similar"})
    assert ask(workspace, "01 10:00", test=test, placement="similar") is None
    assert ask(workspace, "01 10:00", LOGIN, test=test) is None
    assert ask(workspace, "01 10:00", COOKIE, test=test, placement="similar") == "control"
    assert buyers(workspace)[0] == {"control": 1, "treatment": 0}


def test_erasing_a_login_erases_its_cookie(workspace):
    ask(workspace, "01 10:00", None, "the-cookie")
    ask(workspace, "01 10:05", "the-login", "the-cookie")
    ask(workspace, "01 10:05", "another")
    assert recorded_lists.erase(workspace, ["the-login"]).exposures == 2
    stored = b"".join(file.read_bytes() for file in TEST.folder(workspace).iterdir())
    assert (b"the-" in stored, b"another" in stored) == (False, True)


def test_a_test_of_format_1_covers_every_placement(workspace):
    stored = TEST.model_dump(mode="json", exclude_none=True)
    register_file(workspace).write_text(json.dumps({"format": 1, "tests": [stored]}))
    assert latest_test(workspace) == TEST
    assert ask(workspace, "01 10:00", LOGIN, placement="trending") == "treatment"
