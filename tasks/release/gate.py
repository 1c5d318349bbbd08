"""What must hold before a version replaces the serving one."""

import math
from collections.abc import Sequence
from pathlib import Path

from okaeri.errors import OkaeriError
from okaeri.models.core.request import Request
from okaeri.models.recommender import Recommender
from okaeri.models.registry import FOR_YOU, PLACEMENTS
from okaeri.models.storage.version import read_manifest
from okaeri.tasks.evaluation.results import Evaluation, Plan, ValidationResult
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.release.log_checks import check_events, check_items, check_searches
from okaeri.tasks.release.outcome import Check, Outcome, TrainParameters
from okaeri.tasks.release.publishing import serving_manifest
from okaeri.tasks.report.summary import with_interval
from okaeri.workspace import Workspace

ENOUGH_USERS = 100
"""With fewer users than this, the score of a further kind of list is too noisy to stop a run."""
TOLERATED_LOSS = 0.1
"""The share of its baseline's score that a further kind of list may lose."""


def check_logs(workspace: Workspace, logs: Logs, parameters: TrainParameters) -> Outcome:
    """Choose the as-of date, and refuse the run if the logs before it are not whole."""
    serving = serving_manifest(workspace)
    is_night = parameters.publish and not parameters.erasing
    serving_as_of = serving.as_of if serving and is_night else None
    as_of, checks = check_events(workspace, logs, parameters, serving_as_of)
    if parameters.publish:
        checks += check_items(workspace)
    return _judged(workspace, Outcome(as_of=as_of, result="running"), checks, parameters)


def check_scores(
    workspace: Workspace,
    logs: Logs,
    outcome: Outcome,
    plan: Plan,
    validation: ValidationResult,
    parameters: TrainParameters,
) -> Outcome:
    """Refuse the run if its lists are worse than the baselines'. An experiment ends here."""
    checks = [*check_searches(workspace, logs, plan), *score_checks(validation)]
    outcome = outcome.changed(plan=plan, validation=validation)
    kept_back = bool(why_unfit(workspace, plan, parameters))
    outcome = _judged(workspace, outcome, checks, parameters, kept_back)
    return outcome if parameters.publish else outcome.changed(result="experiment")


def why_unfit(workspace: Workspace, plan: Plan, parameters: TrainParameters) -> str | None:
    """Why a version from this plan must not replace the serving one, however well it scores."""
    if parameters.force or parameters.erasing or not (serving := serving_manifest(workspace)):
        return None
    model = workspace.settings.model
    if plan.default.model not in (model, serving.default.model):
        return (
            f"The run lacks the model that serves, {model}. To serve {plan.default.model}, "
            f'set model = "{plan.default.model}" in okaeri.toml, or use `--force`.'
        )
    if serving.as_of > plan.final.day:
        return f"The serving version, {serving.version}, is newer. `--force` would replace it."
    return None


def score_checks(validation: ValidationResult) -> list[Check]:
    """Check that all scores are finite, and that each learned kind of list holds its own."""
    broken = dict.fromkeys(
        str(score.model_variant)
        for evaluation in (validation.evaluation, *validation.placements.values())
        for score in evaluation.scores
        if not all(map(math.isfinite, [score.primary_metric.value, *score.metrics.values()]))
    )
    finite = (
        f"A score of {', '.join(broken)} is not finite." if broken else "Every score is finite."
    )
    return [
        Check(subject="scores", passed=not broken, finding=finite),
        _against_baseline(validation.evaluation),
        *(_against_baseline(one, kind) for kind, one in validation.placements.items()),
    ]


def objections(checks: Sequence[Check], replaces_nothing: bool) -> list[str]:
    """The reasons not to publish. A version that replaces nothing needs only finite scores."""
    return [
        check.finding
        for check in checks
        if check.blocking
        and not check.passed
        and (check.subject == "scores" or not replaces_nothing)
    ]


def try_version(folder: Path) -> None:
    """Load the final fit, which nothing has scored, and try each model and each kind of list."""
    recommender = Recommender.load(folder, manifest=read_manifest(folder))
    state = recommender.state
    user_id, item_id = state.user_ids[0].as_py(), state.items["item_id"][0].as_py()
    trials = [(FOR_YOU, model_variant) for model_variant in recommender.model_variants]
    for kind, model_variant in [*trials, *((kind, recommender.default) for kind in PLACEMENTS)]:
        requests = [
            Request(user_id=one, item_id=item_id, placement=kind) for one in (user_id, None)
        ]
        scores = recommender.recommend(requests, *model_variant).table()["score"].to_pylist()
        if not all(map(math.isfinite, scores)):
            raise OkaeriError(
                f"The final fit of {model_variant} gives scores for {kind} that are not finite, so "
                "it is not published. Run `okaeri check`, or train without that model."
            )


def _judged(
    workspace: Workspace,
    outcome: Outcome,
    checks: Sequence[Check],
    parameters: TrainParameters,
    kept_back: bool = False,
) -> Outcome:
    """The outcome with these checks added, and refused if one of them stops the run."""
    outcome = outcome.changed(checks=(*outcome.checks, *checks))
    if parameters.force or not parameters.publish or not objections(checks, replaces_nothing=False):
        return outcome
    reasons = objections(checks, replaces_nothing=kept_back or not serving_manifest(workspace))
    return outcome.changed(result="refused", reasons=tuple(reasons)) if reasons else outcome


def _against_baseline(evaluation: Evaluation, kind: str | None = None) -> Check:
    """Compare the default model with the best baseline, for `for-you` or for a further kind."""
    versus, subject = evaluation.against_baseline, kind or "baseline"
    scores = {score.model_variant: score.primary_metric.value for score in evaluation.scores}
    is_large = evaluation.users >= ENOUGH_USERS
    if kind is None and is_large and not any(scores.values()):
        finding = "No list has a single hit. Check that the items and the events use the same ids."
        return Check(subject=subject, passed=False, finding=finding)
    worse = versus.interval.high < 0
    finding = (
        f"{f'For {kind}, ' if kind else ''}{versus.first} is "
        f"{'worse' if worse else 'not clearly worse'} than the best baseline, {versus.second}: "
        f"{with_interval(versus, evaluation.primary_metric)}."
    )
    if kind:
        worse = is_large and versus.interval.high < -TOLERATED_LOSS * scores[versus.second]
    return Check(subject=subject, passed=not worse, finding=finding)
