"""Starting and stopping a test."""

from __future__ import annotations

import secrets
from typing import NamedTuple

from okaeri.errors import InputError
from okaeri.models.core.variant import WITH_SEARCH, WITHOUT_SEARCH, ModelVariant
from okaeri.models.storage.version import Manifest, read_manifest
from okaeri.serving.ab_test import ABTest, all_tests, editing_tests
from okaeri.serving.release_state import serving_version
from okaeri.sql import connect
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


class _Arm(NamedTuple):
    model_variant: ModelVariant | None
    placement: str | None = None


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
    manifest, placements = read_manifest(workspace.versions / version), ["for-you"]
    if placement is not None and placement not in placements:
        raise InputError(f"There is no placement {placement}. Use one of {', '.join(placements)}.")
    first, second = _arms(manifest, placements, control, treatment)
    if placement is None and (first.placement or second.placement):
        if first.placement is None:
            raise InputError(
                f"Say whose requests {second.placement} is to answer, as in "
                f"`okaeri ab start --placement for-you --treatment {second.placement}`."
            )
        placement = first.placement
    if second.placement and control is None:
        first = _Arm(None, placement)

    logs = ingest(workspace)
    with connect(workspace) as db:
        primary, traffic, days_seen = estimate_power(db, logs, days)
    with editing_tests(workspace) as tests:
        _refuse_if_running(workspace, tests)
        test = ABTest(
            number=len(tests) + 1,
            control=first.model_variant,
            treatment=second.model_variant,
            placement=placement,
            control_placement=first.placement,
            treatment_placement=second.placement,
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


def _arms(
    manifest: Manifest, placements: list[str], control: str | None, treatment: str | None
) -> tuple[_Arm, _Arm]:
    if control is None and treatment is None:
        model = manifest.default.model
        if ModelVariant(model, WITH_SEARCH) not in manifest.model_variants:
            raise InputError(
                f"{model} has no variant with search to test. Name the arms, as in "
                f"`okaeri ab start --control none --treatment {manifest.default}`."
            )
        return _Arm(ModelVariant(model, WITHOUT_SEARCH)), _Arm(ModelVariant(model, WITH_SEARCH))
    return _arm(manifest, placements, control), _arm(manifest, placements, treatment)


def _arm(manifest: Manifest, placements: list[str], name: str | None) -> _Arm:
    if name is None:
        return _Arm(manifest.default)
    if name == "none":
        return _Arm(None)
    for model_variant in manifest.model_variants:
        if name in (model_variant.model, ":".join(model_variant)):
            return _Arm(model_variant)
    if name in placements:
        return _Arm(None, name)
    raise InputError(
        f"There is no {name}. An arm is a model of the serving version "
        f"({', '.join(map(str, manifest.model_variants))}), a placement "
        f"({', '.join(placements)}), or none."
    )
