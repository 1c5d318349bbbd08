"""A/B tests. This module has what the flows and the console need of them, and imports little."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from okaeri.serving.ab_test import ABTest, latest_test
from okaeri.workspace import Workspace

if TYPE_CHECKING:
    from okaeri.tasks.ab.verdict import Report


def required_models(workspace: Workspace) -> set[str]:
    """The models that a new version must hold for the running test to go on."""
    test = latest_test(workspace)
    if test is None or not test.running(workspace.now()):
        return set()
    return {model_variant.model for model_variant in test.model_variants}


def refresh_report(workspace: Workspace) -> None:
    """Bring recent tests' reports up to date, and delete records that are past their age."""
    from okaeri.serving.recorded_lists import RecordedLists

    # A site that only exports lists has no service to do this.
    with closing(RecordedLists(workspace)) as lists:
        lists.prune()
    if latest_test(workspace) is not None:
        from okaeri.tasks.ab.report import refresh

        refresh(workspace)


def report_page(workspace: Workspace, test: ABTest) -> Path:
    return test.folder(workspace) / "report.html"


def stored_report(workspace: Workspace, test: ABTest) -> Report | None:
    """The test's report as it was last made. None if there is none, or it is damaged."""
    from okaeri.tasks.ab.verdict import Report

    file = report_page(workspace, test).with_suffix(".json")
    try:
        return Report.model_validate_json(file.read_bytes())
    except FileNotFoundError, ValueError:
        return None


def latest_report(workspace: Workspace) -> Report | None:
    """The stored report of the latest test."""
    test = latest_test(workspace)
    return stored_report(workspace, test) if test else None
