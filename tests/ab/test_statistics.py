import numpy as np
import pytest
from scipy import stats

from benchmarks.ab_statistics import coverage, revenue_differences, winners
from okaeri.tasks.ab.statistics import (
    Summary,
    compare,
    decide,
    detectable_lift,
    mismatch_p,
    revenue_cap,
    summarise,
)


def buyers(users, bought):
    return summarise([1, 0], 1, [bought, users - bought])


def test_a_mean_gets_welchs_p_value():
    random = np.random.default_rng(0)
    control, treatment = random.poisson(3, 40), random.poisson(4, 25)
    lift = compare(summarise(control), summarise(treatment))
    assert lift.p == pytest.approx(stats.ttest_ind(control, treatment, equal_var=False).pvalue)
    assert lift.lift == pytest.approx(treatment.mean() / control.mean() - 1)


def test_the_variance_of_a_ratio_is_between_users():
    random = np.random.default_rng(0)
    views = 1 + random.poisson(random.gamma(1, 20, 2000))
    clicks = random.binomial(views, random.beta(1, 3, 2000))
    draws = random.integers(0, 2000, (2000, 2000))
    bootstrapped = (clicks[draws].sum(axis=1) / views[draws].sum(axis=1)).var()
    assert summarise(clicks, views).variance == pytest.approx(bootstrapped, rel=0.1)


@pytest.mark.parametrize("primary", ["buyers", "views"])
def test_daily_reading_seldom_finds_a_winner_between_equals(primary):
    false_winners, naive, _ = winners(200, 1200, primary)
    assert false_winners <= 0.06 < naive


def test_a_planted_lift_is_found_and_lies_inside_the_interval():
    assert winners(20, 3000, "buyers", lift=0.4)[2] >= 0.9
    assert 0.93 <= coverage(400, 2000)["ctr"] <= 0.99


def test_heavy_tailed_orders_seldom_make_a_difference_between_equals():
    assert revenue_differences(1000, 2000) <= 0.06
    capped, whole = (revenue_differences(50, 20_000, 0.3, capped) for capped in (True, False))
    assert capped > whole + 0.1


def test_the_cap_is_below_the_top_hundredth_of_payers_and_always_below_the_top_one():
    assert revenue_cap([0, 0, 30, 10, 1e6]) == 30
    assert revenue_cap(range(1, 1001)) == 990
    assert revenue_cap([0, 5, 9], users=[900, 297, 3]) == 5
    assert (revenue_cap([0, 7]), revenue_cap([0, 0])) == (7, None)


@pytest.mark.parametrize("progress", [None, 0.2, 0.5, 1])
def test_the_interval_leaves_out_zero_exactly_when_a_difference_is_found(progress):
    lifts = [compare(buyers(2000, 200), buyers(2000, n), progress) for n in range(80, 400)]
    assert {lift.sign for lift in lifts} == {-1, 0, 1}
    assert all(lift.sign == (lift.low > 0) - (lift.high < 0) for lift in lifts)


def test_early_evidence_has_to_be_stronger():
    control, treatment = buyers(2000, 200), buyers(2000, 260)
    assert [decide(control, treatment, progress) for progress in (1 / 365, 0.3, 1)] == [0, 0, 1]
    assert decide(treatment, control, 1) == -1
    assert decide(buyers(99, 5), buyers(99, 90), 1) == 0


def test_what_the_data_cannot_give_is_none():
    assert compare(Summary(), buyers(10, 5))[:3] == (None, 0.5, None)
    assert compare(buyers(500, 0), buyers(500, 0)).p is None
    assert summarise([3, 0, 0], [9, 0, 0]) == Summary(3, 1 / 3)
    to_nothing = compare(buyers(500, 60), buyers(500, 0))
    assert (to_nothing.lift, to_nothing.high, to_nothing.sign) == (-1, None, -1)
    from_nothing = compare(buyers(500, 0), buyers(500, 60))
    assert (from_nothing.lift, from_nothing.low, from_nothing.sign) == (None, None, 1)


def test_an_uneven_split_gets_the_chi_square_p_value():
    assert mismatch_p(5000, 5300) == pytest.approx(stats.chisquare([5000, 5300]).pvalue)
    assert mismatch_p(0, 0) == 1


def test_a_quarter_of_the_traffic_doubles_the_detectable_lift():
    traffic = buyers(40_000, 4_000)
    # (2.241 + 0.842) × √(2 × 0.09 / 20,000) / 0.1
    assert detectable_lift(traffic, 1) == pytest.approx(0.0925, abs=1e-4)
    assert detectable_lift(traffic, 0.25) == pytest.approx(0.185, abs=2e-4)
    assert detectable_lift(traffic, 0.001) is None
