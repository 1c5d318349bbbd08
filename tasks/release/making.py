"""Decides which models a run trains, and what becomes of their final fit."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from okaeri.errors import VersionError
from okaeri.models.storage.version import (
    Manifest,
    open_version,
    read_manifest,
    stamps,
    write_version,
)
from okaeri.serving.release_state import read_release_state, stored_versions
from okaeri.tasks import ab
from okaeri.tasks.evaluation.results import Plan
from okaeri.tasks.features.plan import plan_run
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.release import publishing
from okaeri.tasks.release.gate import try_version, why_unfit
from okaeri.tasks.release.outcome import Outcome, TrainParameters
from okaeri.workspace import Workspace


def plan_training(
    workspace: Workspace, logs: Logs, outcome: Outcome, parameters: TrainParameters
) -> Plan:
    """Plan the models that were asked for, and any that a running A/B test serves."""
    models = list(parameters.models)
    if models and parameters.publish:
        models += sorted(ab.required_models(workspace))
    return plan_run(workspace, logs, outcome.as_of, models or None)


def make_version(
    workspace: Workspace,
    outcome: Outcome,
    plan: Plan,
    artifacts: Mapping[str, Path],
    parameters: TrainParameters,
) -> Outcome:
    """Write the final fit as a version, unless that would be a copy, and say if it is to serve."""
    release_state = read_release_state(workspace)
    reason = why_unfit(workspace, plan, parameters) or publishing.why_held(release_state)
    # A run that is kept back is a copy of the one kept back before it, and not of the serving one.
    serving = release_state.serving
    originals = stored_versions(workspace) if reason else [serving] if serving else []
    for version in () if parameters.force else reversed(originals):
        if _is_copy(workspace.versions / version, plan, artifacts):
            reasons = (reason,) if reason and version != serving else ()
            return outcome.changed(result="unchanged", version=version, reasons=reasons)

    version = publishing.next_version(workspace, outcome.as_of)
    with publishing.discarded_on_failure(workspace, version):
        folder = workspace.versions / version
        write_version(folder, artifacts, outcome.as_of, plan.model_variants, plan.default)
        try_version(folder)
    if reason:
        return outcome.changed(result="kept back", version=version, reasons=(reason,))
    return outcome.changed(result="published", version=version)


def _is_copy(folder: Path, plan: Plan, artifacts: Mapping[str, Path]) -> bool:
    """Whether a sound version in this folder is what the plan and the artifacts would make."""

    def is_as_planned(manifest: Manifest) -> bool:
        stored = (manifest.as_of, manifest.model_variants, manifest.default)
        return stored == (plan.final.day, plan.model_variants, plan.default)

    with suppress(VersionError):
        return is_as_planned(read_manifest(folder)) and open_version(folder).files == stamps(
            artifacts
        )
    return False
