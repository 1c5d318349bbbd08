"""A/B tests. These two functions are all that the daily flow needs of them."""

from okaeri.serving.ab_test import latest_test
from okaeri.workspace import Workspace


def required_models(workspace: Workspace) -> set[str]:
    """The models that a new version must hold for the running test to go on."""
    test = latest_test(workspace)
    if test is None or not test.running(workspace.now()):
        return set()
    return {model_variant.model for model_variant in test.model_variants}


def refresh_report(workspace: Workspace) -> None:
    """Bring the latest test's report up to date, if there is a test."""
    if latest_test(workspace) is not None:
        from okaeri.tasks.ab.report import refresh

        refresh(workspace)
