"""Lifts, intervals and the sequential test, from sums over users.

Users are what is randomised, so every variance is taken between users. A metric is a ratio of two
totals, such as clicks over page views; a plain mean has a denominator of 1 for each user.
"""

from __future__ import annotations

from math import erfc, inf, sqrt
from typing import NamedTuple

from scipy.special import ndtr, ndtri, stdtr, stdtrit

ALPHA = 0.05
POWER = 0.8
FEWEST_USERS = 100
"""In each arm. Below it the normal approximation is not trusted with a verdict."""
MISMATCH_P = 0.001

# A Brownian motion leaves ±c within unit time with probability at most 4 (1 − Φ(c)).
_FINAL_BOUNDARY = float(ndtri(1 - ALPHA / 4))


class Sums(NamedTuple):
    """Over the users of one arm, where x is a user's numerator and y their denominator."""

    users: int = 0
    x: float = 0
    y: float = 0
    xx: float = 0
    xy: float = 0
    yy: float = 0

    @property
    def value(self) -> float | None:
        return self.x / self.y if self.y else None

    @property
    def variance(self) -> float:
        """Of `value`, by the delta method."""
        ratio = self.x / self.y
        residuals = max(0, self.xx - 2 * ratio * self.xy + ratio**2 * self.yy)
        return residuals / self.y**2 * self.users / (self.users - 1)


class Lift(NamedTuple):
    """(treatment − control) / control. A figure that the data cannot give is None."""

    control: float | None
    treatment: float | None
    lift: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    sign: int = 0
    """1 or −1 when the test finds a difference."""


def compare(control: Sums, treatment: Sums, progress: float | None = None) -> Lift:
    """Welch's test, and Fieller's interval, which leaves out zero exactly when the test does.

    Given the share of the test that has passed, the interval and the sign follow O'Brien and
    Fleming's boundary, and keep their 5% error however often they are read.
    """
    a, b = control.value, treatment.value
    if a is None or b is None:
        return Lift(a, b)
    lift = b / a - 1 if a else None
    if min(control.users, treatment.users) < 2:
        return Lift(a, b, lift)
    var_a, var_b = control.variance, treatment.variance
    if var_a + var_b == 0:
        return Lift(a, b, lift)

    freedom = (var_a + var_b) ** 2 / (
        var_a**2 / (control.users - 1) + var_b**2 / (treatment.users - 1)
    )
    score = (b - a) / sqrt(var_a + var_b)
    p = float(2 * stdtr(freedom, -abs(score)))
    tail = ALPHA / 2 if progress is None else ndtr(-_FINAL_BOUNDARY / sqrt(progress))
    critical = abs(float(stdtrit(freedom, tail))) if tail > 1e-100 else inf
    sign = 1 if score > critical else -1 if score < -critical else 0

    # The ratios r with |b − r a| ≤ critical × its standard error lie between two roots,
    # unless the control itself cannot be told from zero.
    curvature = a**2 - critical**2 * var_a
    if not curvature > 0:
        return Lift(a, b, lift, p=p, sign=sign)
    reach = critical * sqrt(var_a * b**2 + var_b * curvature)
    low, high = (max(0, a * b - reach) / curvature - 1, (a * b + reach) / curvature - 1)
    return Lift(a, b, lift, low, high, p, sign)


def decide(control: Sums, treatment: Sums, progress: float) -> int:
    """1 if the treatment has won, −1 if it has lost, and otherwise 0."""
    if min(control.users, treatment.users) < FEWEST_USERS:
        return 0
    return compare(control, treatment, progress).sign


def mismatch_p(control: int, treatment: int) -> float:
    """The chance that a fair coin splits the users at least this unevenly."""
    return erfc(abs(control - treatment) / sqrt(2 * max(1, control + treatment)))


def detectable_lift(traffic: Sums, share: float) -> float | None:
    """What a test on this share of such traffic finds four times in five."""
    if not traffic.value or traffic.users * share / 2 < FEWEST_USERS:
        return None
    error = sqrt(4 * traffic.variance / share)
    return (_FINAL_BOUNDARY + float(ndtri(POWER))) * error / traffic.value
