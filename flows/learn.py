"""The two fits of a training run: one to be scored, and one to be published."""

from dataclasses import dataclass
from pathlib import Path

from okaeri.models.core.model import Model
from okaeri.models.core.variant import WITH_SEARCH
from okaeri.models.registry import MODELS
from okaeri.tasks.evaluation.replay import replay_days
from okaeri.tasks.evaluation.results import Plan, ValidationResult
from okaeri.tasks.evaluation.scoring import score_models
from okaeri.tasks.features.build import Features, make_features
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.runtime.step import step
from okaeri.tasks.training.learning import learn_model
from okaeri.tasks.training.network import fit_network, make_examples
from okaeri.tasks.training.ranker import CROSS_FITTED, PUBLISHED, fit_blend
from okaeri.tasks.training.revisit import count_revisits, smooth_counts
from okaeri.tasks.training.searches import encode_searches, fit_encoder
from okaeri.workspace import Workspace


@dataclass(frozen=True)
class ValidationRun:
    validation: ValidationResult
    rankers: dict[str, Path]
    """The blend learns from the held-out days, so the final fit takes it over as it is."""


def fit_and_evaluate(workspace: Workspace, logs: Logs, plan: Plan) -> ValidationRun:
    """Fit on what came before the last days, and score every model on those days."""
    replay = step(replay_days)(workspace, logs, plan.trial, plan.final.day)
    features = step(make_features)(workspace, logs, plan.trial)
    parts = _fit(features, plan)
    blends = {
        model_variant.part: step(fit_blend, f"fit blend {model_variant.variant}")(
            features, plan, parts, replay, model_variant
        )
        for model_variant in plan.of("blend")
    }
    parts |= {name: folder / CROSS_FITTED for name, folder in blends.items()}
    validation = step(score_models)(features, plan, replay, parts)
    return ValidationRun(validation, {name: folder / PUBLISHED for name, folder in blends.items()})


def refit(workspace: Workspace, logs: Logs, plan: Plan, trial: ValidationRun) -> dict[str, Path]:
    """The parts of a version, fitted on everything."""
    features = step(make_features)(workspace, logs, plan.final)
    return _fit(features, plan) | trial.rankers


def _fit(features: Features, plan: Plan) -> dict[str, Path]:
    """The same for both fits, so one night's final fit is the next one's trial, from the cache."""
    parts = {"state": features.state_folder}
    if plan.of("revisit"):
        parts["revisit"] = step(smooth_counts)(features.workspace, step(count_revisits)(features))
    if plan.of("neural"):
        parts |= _fit_neural(features, plan)
    for name in dict.fromkeys(model_variant.model for model_variant in plan.model_variants):
        if MODELS[name].learn is not Model.learn:
            parts[name] = step(learn_model, f"learn {name}")(features, MODELS[name])
    return parts


def _fit_neural(features: Features, plan: Plan) -> dict[str, Path]:
    examples = step(make_examples)(features)
    parts: dict[str, Path] = {}
    for model_variant in plan.of("neural"):
        searches = encoder = None
        if model_variant.variant == WITH_SEARCH:
            encoder = step(fit_encoder)(features.workspace, features.logs, features.cut)
            searches = step(encode_searches)(features, encoder)
            parts |= {"encoder": encoder, "searches": searches}
        fit_variant = step(fit_network, f"fit network {model_variant.variant}")
        parts[model_variant.part] = fit_variant(features, examples, searches, encoder)
    return parts
