import pytest

from okaeri.models.core.variant import ModelVariant
from okaeri.tasks.evaluation.results import (
    Difference,
    Evaluation,
    Interval,
    Score,
    ValidationResult,
)
from okaeri.tasks.release.gate import objections, score_checks


def evaluation_with(low, high, mrr=0.1, users=900):
    model, baseline = ModelVariant("revisit", "smoothed"), ModelVariant("popular", "default")
    scores = [
        Score(
            model_variant=model_variant,
            baseline=model_variant == baseline,
            primary_metric=Interval(value=mrr, low=0, high=1),
            metrics={"mrr": mrr},
            slices={},
            slots={},
            hits={},
        )
        for model_variant in (model, baseline)
    ]
    gap = Interval(value=(low + high) / 2, low=low, high=high)
    return Evaluation(
        primary_metric="mrr",
        requests=users,
        users=users,
        scores=scores,
        against_baseline=Difference(first=model, second=baseline, interval=gap),
        search_gains=[],
        samples=[],
    )


def refusals(evaluation, first_version=False, **placements):
    checks = score_checks(ValidationResult(evaluation=evaluation, placements=placements))
    return " ".join(objections(checks, first_version))


def test_only_an_interval_wholly_below_zero_loses_to_the_baseline():
    assert not refusals(evaluation_with(-0.09, 0.01))
    assert "is worse than the best baseline, popular" in refusals(evaluation_with(-0.09, -0.01))
    assert not refusals(evaluation_with(-0.09, -0.01), first_version=True)


def test_lists_that_never_hit_are_refused_though_the_baselines_do_no_better():
    assert "No list has a single hit" in refusals(evaluation_with(0, 0, mrr=0))


@pytest.mark.parametrize(
    ("users", "high", "refused"), [(900, -0.02, True), (900, -0.005, False), (30, -0.02, False)]
)
def test_a_further_kind_stops_a_run_only_by_a_large_loss_on_enough_users(users, high, refused):
    found = refusals(evaluation_with(0.1, 0.2), similar=evaluation_with(-0.05, high, users=users))
    assert found.startswith("For similar, ") == bool(found) == refused


@pytest.mark.parametrize("score", [float("nan"), float("inf")])
def test_even_a_first_version_needs_finite_scores_for_every_kind(score):
    good, broken = evaluation_with(0.1, 0.2), evaluation_with(0.1, 0.2, mrr=score)
    assert "is not finite" in refusals(broken, first_version=True)
    assert "is not finite" in refusals(good, first_version=True, similar=broken)
