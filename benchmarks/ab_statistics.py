"""Simulated A/B tests: false winners under daily reading, coverage of intervals, and power.

    python -m benchmarks.ab_statistics [--tests 1000] [--users 20000]

The users are simulated, and the figures come from the functions that the report uses.
"""

import argparse

import numpy as np

from okaeri.serving.ab_test import Primary
from okaeri.tasks.ab.statistics import (
    ALPHA,
    Lift,
    compare,
    decide,
    detectable_lift,
    revenue_cap,
    summarise,
)

DAYS = 14
PLANTED_LIFT = 0.05


def daily_views(random: np.random.Generator, users: int) -> np.ndarray:
    """Views by day and user. Appetites have a Pareto tail, whose variance is infinite."""
    appetite = 1 + random.pareto(1.5, users)
    day, user = np.nonzero(random.random((DAYS, users)) < random.beta(0.6, 3, users))
    views = np.zeros((DAYS, users), int)
    views[day, user] = 1 + random.poisson(appetite[user])
    return views


def chance_to_buy(views: np.ndarray) -> np.ndarray:
    return 0.8 * -np.expm1(-0.03 * views)


def daily_readings(
    random: np.random.Generator, primary: Primary, users: int, lift: float
) -> list[tuple[bool, bool]]:
    """For each day of one test: whether it names a winner, and whether p is below 0.05."""
    views = daily_views(random, users).cumsum(axis=0)
    views = views[:, views[-1] > 0]
    treated = random.random(views.shape[1]) < 0.5
    gain = 1 + lift * treated
    if primary == "buyers":
        values = random.random(len(gain)) < gain * chance_to_buy(views)
    else:
        values = views * gain
    readings = []
    for day in range(DAYS):
        arms = [summarise(values[day, (views[day] > 0) & arm]) for arm in (~treated, treated)]
        readings.append((decide(*arms, (day + 1) / DAYS) != 0, (compare(*arms).p or 1) < ALPHA))
    return readings


def winners(
    tests: int, users: int, primary: Primary, lift: float = 0
) -> tuple[float, float, float]:
    """The share of tests with a winner on any day, the same for p < 0.05, and on the last day."""
    random = np.random.default_rng(0)
    won, naive = np.array([daily_readings(random, primary, users, lift) for _ in range(tests)]).T
    return won.any(axis=0).mean(), naive.any(axis=0).mean(), won[-1].mean()


def planted(random: np.random.Generator, users: int) -> dict[str, np.ndarray]:
    """Users whose clicks, purchases and chance of buying are 5% higher when treated."""
    views = daily_views(random, users).sum(axis=0)
    views = views[views > 0]
    treated = random.random(len(views)) < 0.5
    gain = 1 + PLANTED_LIFT * treated
    return {
        "treated": treated,
        "one": np.ones(len(views)),
        "views": views,
        "clicks": random.binomial(views, gain * 0.9 * random.beta(3, 7, len(views))),
        "purchases": random.poisson(views * gain * random.gamma(1, 0.02, len(views))),
        "buyer": random.random(len(views)) < gain * chance_to_buy(views),
    }


def coverage(tests: int, users: int) -> dict[str, float]:
    """For each metric, the share of tests whose 95% interval holds the planted lift."""
    ratios = {"buyers": ("buyer", "one"), "ctr": ("clicks", "views"), "cvr": ("purchases", "views")}
    random, inside = np.random.default_rng(1), dict.fromkeys(ratios, 0)
    for _ in range(tests):
        data = planted(random, users)
        arms = ~data["treated"], data["treated"]
        for name, (x, y) in ratios.items():
            inside[name] += _holds(compare(*(summarise(data[x][a], data[y][a]) for a in arms)))
    return {name: count / tests for name, count in inside.items()}


def _holds(lift: Lift) -> bool:
    """An interval that the report cannot give counts as a miss."""
    return lift.low is not None and lift.low <= PLANTED_LIFT <= lift.high


def revenue_differences(tests: int, users: int, lift: float = 0, capped: bool = True) -> float:
    """The share of tests that find a difference in revenue.

    One user in twenty buys. Orders have a Pareto tail, whose variance is infinite.
    """
    random, found = np.random.default_rng(3), 0
    for _ in range(tests):
        treated = random.random(users) < 0.5
        buys = random.random(users) < 0.05 * (1 + lift * treated)
        revenue = np.zeros(users)
        revenue[buys] = 20 * (1 + random.pareto(1.2, buys.sum()))
        revenue = revenue.clip(max=revenue_cap(revenue) if capped else np.inf)
        found += compare(summarise(revenue[~treated]), summarise(revenue[treated])).sign != 0
    return found / tests


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=1000)
    parser.add_argument("--users", type=int, default=20_000)
    options = parser.parse_args()
    tests, users = options.tests, options.users
    print(f"{tests:,} simulated tests of {users:,} users over {DAYS} days")
    for primary in ("buyers", "views"):
        false, naive, _ = winners(tests, users, primary)
        print(
            f"A/A on {primary}, read daily: {false:.1%} ever declare a winner "
            f"(p < 0.05 on any day would: {naive:.1%})"
        )
    for size in (users // 40, users // 10, users):
        covered = ", ".join(f"{name} {share:.1%}" for name, share in coverage(tests, size).items())
        print(f"With {size:,} users, the interval holds a planted 5% lift: {covered}")
        false = revenue_differences(tests, size)
        print(f"  and A/A tests find a difference in revenue in {false:.1%}")
    capped, whole = (revenue_differences(tests, users, 0.3, capped) for capped in (True, False))
    print(f"A lift of 30% in revenue is found in {capped:.0%}, and in {whole:.0%} without the cap")

    data = planted(np.random.default_rng(2), users)
    lift = detectable_lift(summarise(data["buyer"][~data["treated"]]), 1) / np.sqrt(2)
    _, _, found = winners(tests // 4, users, "buyers", lift)
    print(
        f"A lift of {lift:.1%}, said to be detectable four times in five, is found in {found:.0%}"
    )


if __name__ == "__main__":
    main()
