"""The two fits of a training run: one to be scored, and one to be published."""

from dataclasses import dataclass
from pathlib import Path

from okaeri.models.core.variant import WITH_SEARCH
from okaeri.tasks.evaluation import replay, scoring
from okaeri.tasks.evaluation.results import Plan, ValidationResult
from okaeri.tasks.features import build
from okaeri.tasks.features.build import Features
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.runtime.step import results, side_by_side, task
from okaeri.tasks.training import learning, network, ranker, revisit, searches
from okaeri.workspace import Workspace

replay_days = task(replay.replay_days)
make_features = task(build.make_features)
count_revisits = task(revisit.count_revisits)
smooth_counts = task(revisit.smooth_counts)
learn_component = task(learning.learn_component, task_run_name="learn {component.name}")
make_examples = task(network.make_examples)
fit_encoder = task(searches.fit_encoder)
encode_searches = task(searches.encode_searches)


@task
def score_models(
    features: Features,
    plan: Plan,
    replays: dict[str, replay.Replay],
    artifacts: dict[str, Path],
    rankers: dict[str, Path],
) -> ValidationResult:
    """Score every model, with rankers that have not learnt from the requests that they rank."""
    cross_fitted = {name: folder / ranker.CROSS_FITTED for name, folder in rankers.items()}
    return scoring.score_models(features, plan, replays, artifacts | cross_fitted)


@dataclass(frozen=True)
class ValidationRun:
    """What the first fit leaves: its features, its scores and its rankers."""

    features: Features
    validation: ValidationResult
    rankers: dict[str, Path]
    """They learn from the held-out days, so the final fit takes them over as they are."""


def fit_and_evaluate(workspace: Workspace, logs: Logs, plan: Plan) -> ValidationRun:
    """Fit on what came before the last days, and score every model on those days."""
    replays = replay_days(workspace, logs, plan.trial, plan.final.day, plan.objectives)
    features = make_features(workspace, logs, plan.trial)
    artifacts = fit_retrievers(features, plan)
    # One by one: each uses every core, and holds all its candidates in memory.
    rankers = {
        name: task(ranker.fit_ranker, task_run_name=f"fit {name}")(
            features, plan, artifacts, requests, blend
        )
        for name, (requests, blend) in ranker.rankers_to_fit(plan, replays).items()
    }
    validation = score_models(features, plan, replays, artifacts, rankers)
    published = {name: folder / ranker.PUBLISHED for name, folder in rankers.items()}
    return ValidationRun(features, validation, published)


def refit(workspace: Workspace, logs: Logs, plan: Plan, trial: ValidationRun) -> dict[str, Path]:
    """The artifacts of a version, fitted on everything."""
    features = make_features(workspace, logs, plan.final, trial.features)
    return fit_retrievers(features, plan, curve_prefix="refit_") | trial.rankers


def fit_retrievers(features: Features, plan: Plan, curve_prefix: str = "") -> dict[str, Path]:
    """Fit the models and retrievers. One night's final fit is the next one's first, if cached."""
    fits = {}
    with side_by_side(features.workspace):
        for component in learning.learners(plan):
            fits[component.name] = learn_component.submit(features, component)
        if plan.of("revisit"):
            counts = count_revisits.submit(features)
            fits["revisit"] = smooth_counts.submit(features.workspace, counts)
        artifacts = {"state": features.state_folder, **results(fits)}
    if not plan.of("neural"):
        return artifacts
    base = {}
    if features.cut.base:
        logs = features.logs.without_attributes()
        monday = make_features(features.workspace, logs, features.cut.base)
        base = {"state": monday.state_folder} | _fit_neural(
            monday, plan, {}, f"{curve_prefix}base_"
        )
    return artifacts | _fit_neural(features, plan, base, curve_prefix)


def _fit_neural(
    features: Features, plan: Plan, base: dict[str, Path], curve_prefix: str
) -> dict[str, Path]:
    """Fit the networks one by one. Each uses every core, and stalls if it must share one."""
    examples = make_examples(features)
    artifacts: dict[str, Path] = {}
    for model in plan.of("neural"):
        queries = encoder = None
        if model.variant == WITH_SEARCH:
            encoder = fit_encoder(features.workspace, features.logs, features.cut, curve_prefix)
            queries = encode_searches(features, encoder, base.get("searches"))
            artifacts |= {"encoder": encoder, "searches": queries}
        fit_network = task(network.fit_network, task_run_name=f"fit network {model.variant}")
        artifacts[model.artifact] = fit_network(
            features, examples, queries, encoder, base, curve_prefix
        )
    return artifacts
