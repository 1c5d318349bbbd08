"""The names and values of what a run logs to MLflow.

MLflow's Compare view sorts metrics by name and shows seven rows. So seven metrics have plain
names, and all others have a prefix that sorts after `recall`.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from okaeri.models.core.variant import ModelVariant
from okaeri.settings import Settings
from okaeri.tasks.evaluation.results import Difference, Interval, Plan, Score, ValidationResult

MAIN_METRICS = (
    "accuracy",
    "coverage",
    "hits_at_5",
    "mrr",
    "recall_at_1",
    "recall_at_20",
    "recall_at_5",
)


class Point(NamedTuple):
    """One value of a metric."""

    name: str
    value: float
    step: int = 0
    timestamp_ms: int | None = None
    """When unset: the time at which it is logged."""


def plan_params(settings: Settings, plan: Plan) -> dict[str, Any]:
    """Return the parameters that are known before any fit."""
    windows = {"horizon_days", "targets_from", "searches_from", "searches_until"}
    return {
        "as_of": plan.final.day,
        "scored_from": plan.trial.day,
        "data_fingerprint": plan.final.fingerprint,
        **plan.final.model_dump(include=windows),
        **settings.model_dump(include={"goal", "seed", "search_timing", "timezone"}),
        **{f"neural.{name}": value for name, value in settings.neural},
    }


def fitted_params(validation: ValidationResult) -> dict[str, Any]:
    """Return the parameters that the fit chose."""
    params: dict[str, Any] = {f"epochs.{name}": n for name, n in validation.epochs.items()}
    if table := validation.table:
        params["revisit.axes"] = f"{table.frequency} x {table.recency}"
        params["revisit.cells"] = f"{len(table.frequency_edges)} x {len(table.recency_edges)}"
    return params


def overall_points(score: Score, step: int = 0) -> list[Point]:
    """Return a model's metrics on all requests."""
    return [
        Point(name if name in MAIN_METRICS else f"slice/all/{name}", value, step)
        for name, value in score.metrics.items()
    ]


def score_points(score: Score, primary_metric: str) -> list[Point]:
    """Return all of a model's metrics, for its child run."""
    points = overall_points(score) + _ends(f"uncertainty/{primary_metric}", score.primary_metric)
    for name, metrics in score.slices.items():
        points += _prefixed(f"slice/{name}", metrics)
    return points


def loss_points(losses: Mapping[str, float], epoch: int) -> list[Point]:
    """Return one epoch's losses."""
    return [Point(f"training/{name}", float(loss), epoch) for name, loss in losses.items()]


def summary_points(validation: ValidationResult, default: ModelVariant) -> list[Point]:
    """Return the parent run's metrics: the default model's, and the paired differences."""
    evaluation = validation.evaluation
    points = [Point("requests", evaluation.requests), Point("users", evaluation.users)]
    for score in evaluation.scores:
        if score.model_variant == default:
            points += overall_points(score)
    points += _gap("versus/baseline", evaluation.against_baseline)
    points += _gap("versus/popular", evaluation.against_popular)
    points += _gap("versus/no_live_events", validation.live)
    for gain in evaluation.search_gains:
        points += _gap(f"search_gain/{gain.first.model}", gain)
    for kind, other in validation.placements.items():
        points.append(Point(f"scores/{kind}/requests", other.requests))
        points += _gap(f"scores/{kind}/versus/baseline", other.against_baseline)
        for score in other.scores:
            model = str(score.model_variant).replace(":", "/")
            points += _prefixed(f"scores/{kind}/{model}", score.metrics)
    return points


def _prefixed(prefix: str, metrics: Mapping[str, float]) -> list[Point]:
    return [Point(f"{prefix}/{name}", value) for name, value in metrics.items()]


def _gap(name: str, difference: Difference | None) -> list[Point]:
    if difference is None:
        return []
    return [Point(name, difference.interval.value), *_ends(name, difference.interval)]


def _ends(name: str, interval: Interval) -> list[Point]:
    return [Point(f"{name}_low", interval.low), Point(f"{name}_high", interval.high)]
