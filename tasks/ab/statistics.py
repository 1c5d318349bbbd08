"""Lifts, their intervals, and the sequential test.

People are what is randomised, so every variance is taken between people. A metric is a ratio of two
totals, such as clicks over page views. A plain mean has a denominator of 1 for each person.
"""

from math import ceil, erfc, inf, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri, stdtr, stdtrit

ALPHA = 0.05
POWER = 0.8
FEWEST_USERS = 100
"""In each arm. Below it the normal approximation is not trusted with a verdict."""
MISMATCH_P = 0.001
CAPPED_SHARE = 0.01
"""The share of paying people whose revenue counts only as much as the next person's."""

# A Brownian motion leaves ±c within unit time with probability at most 4 (1 − Φ(c)).
_FINAL_BOUNDARY = float(ndtri(1 - ALPHA / 4))


class Summary(NamedTuple):
    """A metric in one arm. A figure that the data cannot give is None."""

    users: int = 0
    value: float | None = None
    variance: float | None = None
    """Of `value`."""
    freedom: float = 0
    """The degrees of freedom of `variance`."""


def summarise(x: ArrayLike, y: ArrayLike = 1, users: ArrayLike = 1) -> Summary:
    """The ratio of all `x` to all `y`, where each pair stands for this many `users`.

    The variance is the jackknife's. The delta method's is too small when a few people make up
    much of `y`, because they pull the ratio towards their own.
    """
    x, y, users = (np.asarray(column, float) for column in np.broadcast_arrays(x, y, users))
    count, total = int(users.sum()), float(users @ y)
    if total == 0:
        return Summary(count)
    value = float(users @ x) / total
    if np.any((y == total) & (users > 0)):
        return Summary(count, value)
    change_without = np.divide(value * y - x, total - y, out=np.zeros(len(x)), where=users > 0)
    variance = float(users @ change_without**2) * (count - 1) / count
    # Kish's effective number of people, which is their number when all weigh the same.
    effective = total**2 / float(users @ y**2)
    return Summary(count, value, variance, max(1, effective - 1))


def revenue_cap(revenues: ArrayLike, users: ArrayLike = 1) -> float | None:
    """The most that one person's revenue counts for, or None if nobody has paid.

    Give both arms together: a cap that does not depend on the arm cannot favour one.
    """
    revenues, users = np.broadcast_arrays(revenues, users)
    paid = np.sort(np.repeat(revenues[revenues > 0], users[revenues > 0]))
    if len(paid) == 0:
        return None
    return float(paid[max(0, len(paid) - 1 - ceil(CAPPED_SHARE * len(paid)))])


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


def compare(control: Summary, treatment: Summary, progress: float | None = None) -> Lift:
    """The lift with Welch's test and Fieller's interval, which agree on whether zero is out.

    Given the share of the test that has passed, the interval and the sign follow O'Brien and
    Fleming's boundary, and keep their 5% error however often they are read.
    """
    a, b = control.value, treatment.value
    if a is None or b is None:
        return Lift(a, b)
    lift = b / a - 1 if a else None
    var_a, var_b = control.variance, treatment.variance
    if var_a is None or var_b is None or var_a + var_b == 0:
        return Lift(a, b, lift)

    freedom = (var_a + var_b) ** 2 / (var_a**2 / control.freedom + var_b**2 / treatment.freedom)
    score = (b - a) / sqrt(var_a + var_b)
    p = float(2 * stdtr(freedom, -abs(score)))
    tail = ALPHA / 2 if progress is None else ndtr(-_FINAL_BOUNDARY / sqrt(progress))
    critical = abs(float(stdtrit(freedom, tail))) if tail > 1e-100 else inf
    sign = 1 if score > critical else -1 if score < -critical else 0

    # The ratios r with |b − r a| ≤ critical × its standard error lie between two roots,
    # unless the control cannot be told from zero. An arm at zero shows no variance to go by.
    curvature = a**2 - critical**2 * var_a
    if not curvature > 0 or b == 0:
        return Lift(a, b, lift, p=p, sign=sign)
    reach = critical * sqrt(var_a * b**2 + var_b * curvature)
    low, high = (max(0, a * b - reach) / curvature - 1, (a * b + reach) / curvature - 1)
    return Lift(a, b, lift, low, high, p, sign)


def decide(control: Summary, treatment: Summary, progress: float) -> int:
    """1 if the treatment has won, −1 if it has lost, and otherwise 0."""
    if min(control.users, treatment.users) < FEWEST_USERS:
        return 0
    return compare(control, treatment, progress).sign


def mismatch_p(control: int, treatment: int) -> float:
    """The chance that a fair coin splits the users at least this unevenly."""
    return erfc(abs(control - treatment) / sqrt(2 * max(1, control + treatment)))


def detectable_lift(traffic: Summary, share: float) -> float | None:
    """The lift that a test on this share of such traffic finds four times in five."""
    if not traffic.value or traffic.variance is None or traffic.users * share / 2 < FEWEST_USERS:
        return None
    error = sqrt(4 * traffic.variance / share)
    return (_FINAL_BOUNDARY + float(ndtri(POWER))) * error / traffic.value
