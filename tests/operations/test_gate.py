from datetime import date, timedelta

import pytest

from okaeri.models.core.variant import ModelVariant
from okaeri.tasks.evaluation.results import (
    Difference,
    Evaluation,
    Interval,
    Score,
    ValidationResult,
)
from okaeri.tasks.release.gate import Volume, check_day, check_scores, objections

SUNDAY = date(2026, 3, 1)


def day_of(users, hours=range(24)):
    by_hour = [users if hour in hours else 0 for hour in range(24)]
    return Volume(rows=[3 * count for count in by_hour], users=by_hour)


USUAL = day_of(100)


def log_of(last, weekday=USUAL, sunday=USUAL, days=30):
    earlier = (SUNDAY - timedelta(back) for back in range(1, days))
    volumes = {day: sunday if day.weekday() == 6 else weekday for day in earlier} | {SUNDAY: last}
    return {day: volume for day, volume in volumes.items() if volume}


@pytest.mark.parametrize(
    ("volumes", "passed", "finding"),
    [
        (log_of(day_of(90)), True, "look complete"),
        (log_of(None), False, "missing: the last before it are of 2026-02-28"),
        ({}, False, "missing"),
        ({SUNDAY - timedelta(back): day_of(100) for back in range(40, 60)}, False, "missing"),
        (log_of(day_of(100, range(18))), False, "cut short: they end before 18:00"),
        (log_of(day_of(20)), False, "far fewer than usual: 1,440 rows, where 7,200 are usual"),
        (log_of(Volume(rows=USUAL.rows, users=[1] * 24)), False, "far fewer users"),
        # A site that is quiet or closed on Sundays, or closes at six, is judged by its own habits.
        (log_of(day_of(20), sunday=day_of(22)), True, "usual on a Sunday"),
        (log_of(None, sunday=None), True, "empty, as is usual"),
        (log_of(day_of(99, range(9, 18)), sunday=day_of(99, range(9, 18))), True, "complete"),
        # A log of dates alone, one with a handful of users, and one of less than a week.
        (log_of(day_of(900, [0]), day_of(999, [0]), day_of(999, [0])), True, "complete"),
        (log_of(day_of(1, [9]), sunday=day_of(1, [9, 15, 20, 21])), True, "complete"),
        (log_of(day_of(30), days=5), True, "complete"),
        (log_of(day_of(5), days=5), False, "far fewer"),
        (log_of(day_of(5), days=1), True, "are there"),
    ],
)
def test_the_last_day_is_judged_by_the_same_weekday(volumes, passed, finding):
    check = check_day("events", volumes, SUNDAY, min_share=0.4)
    assert check.passed == passed
    assert finding in check.finding


def findings_with(mrr, low, high):
    model, baseline = ModelVariant("revisit", "smoothed"), ModelVariant("popular", "default")
    score = Score(
        model_variant=model,
        baseline=False,
        primary_metric=Interval(value=0.1, low=0, high=1),
        metrics={"mrr": mrr},
        slices={},
        slots={},
        hits={},
    )
    gap = Interval(value=(low + high) / 2, low=low, high=high)
    evaluation = Evaluation(
        primary_metric="mrr",
        requests=9,
        users=9,
        scores=[score],
        against_baseline=Difference(first=model, second=baseline, interval=gap),
        search_gains=[],
        samples=[],
    )
    return ValidationResult(evaluation=evaluation)


def test_only_an_interval_wholly_below_zero_loses_to_the_baseline():
    assert not objections(check_scores(findings_with(0.1, -0.09, 0.01)), first_version=False)
    worse = check_scores(findings_with(0.1, -0.09, -0.01))
    assert "is worse than the best baseline, popular" in objections(worse, first_version=False)[0]
    assert not objections(worse, first_version=True)


@pytest.mark.parametrize("score", [float("nan"), float("inf")])
def test_even_a_first_version_needs_finite_scores(score):
    checks = check_scores(findings_with(score, 0.1, 0.2))
    assert objections(checks, first_version=True) == ["A score of revisit:smoothed is not finite."]
