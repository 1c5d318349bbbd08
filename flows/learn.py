"""The two fits of a training run: one to be scored, and one to be published."""

from dataclasses import dataclass
from pathlib import Path

from okaeri.models.core.variant import WITH_SEARCH
from okaeri.tasks.evaluation.replay import replay_days
from okaeri.tasks.evaluation.results import Plan, ValidationResult
from okaeri.tasks.evaluation.scoring import score_models
from okaeri.tasks.features.build import Features, make_features
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.runtime.step import step
from okaeri.tasks.training.learning import learn_component, learners
from okaeri.tasks.training.network import fit_network, make_examples
from okaeri.tasks.training.ranker import CROSS_FITTED, PUBLISHED, fit_ranker, rankers_to_fit
from okaeri.tasks.training.revisit import count_revisits, smooth_counts
from okaeri.tasks.training.searches import encode_searches, fit_encoder
from okaeri.workspace import Workspace


@dataclass(frozen=True)
class ValidationRun:
    validation: ValidationResult
    rankers: dict[str, Path]
    """They learn from the held-out days, so the final fit takes them over as they are."""


def fit_and_evaluate(workspace: Workspace, logs: Logs, plan: Plan) -> ValidationRun:
    """Fit on what came before the last days, and score every model on those days."""
    replays = step(replay_days)(workspace, logs, plan.trial, plan.final.day, plan.objectives)
    features = step(make_features)(workspace, logs, plan.trial)
    artifacts = _fit(features, plan, curve_prefix="")
    rankers = {
        name: step(fit_ranker, f"fit {name}")(features, plan, artifacts, replay, blend)
        for name, (replay, blend) in rankers_to_fit(plan, replays).items()
    }
    artifacts |= {name: folder / CROSS_FITTED for name, folder in rankers.items()}
    validation = step(score_models)(features, plan, replays, artifacts)
    return ValidationRun(validation, {name: folder / PUBLISHED for name, folder in rankers.items()})


def refit(workspace: Workspace, logs: Logs, plan: Plan, trial: ValidationRun) -> dict[str, Path]:
    """The artifacts of a version, fitted on everything."""
    features = step(make_features)(workspace, logs, plan.final)
    return _fit(features, plan, curve_prefix="refit_") | trial.rankers


def _fit(features: Features, plan: Plan, curve_prefix: str) -> dict[str, Path]:
    """Fit the models and retrievers. One night's final fit is the next one's first, if cached."""
    artifacts = {"state": features.state_folder}
    if plan.of("revisit"):
        artifacts["revisit"] = step(smooth_counts)(
            features.workspace, step(count_revisits)(features)
        )
    if plan.of("neural"):
        artifacts |= _fit_neural(features, plan, curve_prefix)
    for component in learners(plan):
        artifacts[component.name] = step(learn_component, f"learn {component.name}")(
            features, component
        )
    return artifacts


def _fit_neural(features: Features, plan: Plan, curve_prefix: str) -> dict[str, Path]:
    examples = step(make_examples)(features)
    artifacts: dict[str, Path] = {}
    for network in plan.of("neural"):
        searches = encoder = None
        if network.variant == WITH_SEARCH:
            encoder = step(fit_encoder)(
                features.workspace, features.logs, features.cut, curve_prefix
            )
            searches = step(encode_searches)(features, encoder)
            artifacts |= {"encoder": encoder, "searches": searches}
        fit = step(fit_network, f"fit network {network.variant}")
        artifacts[network.artifact] = fit(features, examples, searches, encoder, curve_prefix)
    return artifacts
