"""Starting and stopping a test."""

import secrets
from typing import NamedTuple

from okaeri.errors import InputError
from okaeri.models.storage.version import read_manifest
from okaeri.serving.ab_test import ABTest, all_tests, editing_tests
from okaeri.serving.placements import placement_kinds
from okaeri.serving.release_state import serving_version
from okaeri.sql import connect
from okaeri.tasks.ab.design import design_test
from okaeri.tasks.ab.measure import estimate_power
from okaeri.tasks.ab.statistics import detectable_lift
from okaeri.tasks.ingest import ingest
from okaeri.workspace import Workspace


class Started(NamedTuple):
    """A new test, and what it can expect from the site's traffic."""

    test: ABTest
    users: int
    """How many the test would have held on the log's last `days`."""
    days: int
    detectable: float | None
    """None when they are too few to detect anything."""


def start(
    workspace: Workspace,
    control: str | None = None,
    treatment: str | None = None,
    share: float = 1,
    days: int = 14,
    placement: str | None = None,
) -> Started:
    """Start a test. An arm is `model`, `model:variant`, a placement's name or `none`."""
    if not 0 < share <= 1:
        raise InputError(f"The share is {share}; give a fraction above 0 and up to 1, such as 0.2.")
    _refuse_if_running(workspace, all_tests(workspace))
    version = serving_version(workspace)
    if version is None:
        raise InputError("There is no version to test yet. Run `okaeri train` to make one.")
    manifest = read_manifest(workspace.versions / version)
    design = design_test(manifest, placement_kinds(workspace), control, treatment, placement)

    logs = ingest(workspace)
    with connect(workspace) as db:
        primary, traffic, days_seen = estimate_power(db, logs, days)
    with editing_tests(workspace) as tests:
        _refuse_if_running(workspace, tests)
        test = ABTest(
            number=len(tests) + 1,
            **design._asdict(),
            share=share,
            salt=secrets.token_hex(8),
            primary=primary,
            started_at=workspace.now().replace(microsecond=0),
            days=days,
        )
        tests.append(test)
    return Started(test, round(traffic.users * share), days_seen, detectable_lift(traffic, share))


def stop(workspace: Workspace) -> ABTest:
    """End the running test now, and return it."""
    with editing_tests(workspace) as tests:
        if not tests or not tests[-1].running(workspace.now()):
            raise InputError("No A/B test is running. `okaeri ab report` shows the last, if any.")
        tests[-1] = tests[-1].model_copy(update={"stopped_at": workspace.now()})
    return tests[-1]


def _refuse_if_running(workspace: Workspace, tests: list[ABTest]) -> None:
    if tests and tests[-1].running(workspace.now()):
        raise InputError(
            f"A/B test {tests[-1].number} runs until {tests[-1].end:%Y-%m-%d %H:%M}. "
            "End it with `okaeri ab stop` before you start another."
        )
