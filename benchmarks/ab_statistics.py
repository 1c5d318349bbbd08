"""Simulated A/B tests: false winners under daily reading, coverage of intervals, and power.

    python -m benchmarks.ab_statistics [--tests 1000] [--users 20000]

Where tea-tasting is installed, it analyses the same users, and its figures are shown too.
"""

import argparse
from collections.abc import Iterator
from datetime import datetime, timedelta
from importlib.util import find_spec

import numpy as np

from okaeri.serving.ab_test import ABTest, Primary
from okaeri.tasks.ab.measure import Measures
from okaeri.tasks.ab.statistics import Sums, compare, detectable_lift
from okaeri.tasks.ab.verdict import judge

DAYS = 14
START = datetime(2021, 1, 4)


def sums(x: np.ndarray, y: np.ndarray | None = None) -> Sums:
    x = x.astype(float)
    y = np.ones(len(x)) if y is None else y.astype(float)
    return Sums(len(x), x.sum(), y.sum(), x @ x, x @ y, y @ y)


def daily_views(random: np.random.Generator, users: int) -> np.ndarray:
    """[day, user]. Appetites have a Pareto tail, whose variance is infinite."""
    appetite = 1 + random.pareto(1.5, users)
    visits = random.random((DAYS, users)) < random.beta(0.6, 3, users)
    return visits * (1 + random.poisson(appetite, (DAYS, users)))


def verdicts(
    random: np.random.Generator, primary: Primary, users: int, lift: float = 0
) -> Iterator[tuple[str, float]]:
    """Each day's verdict and fixed-horizon p-value."""
    views = daily_views(random, users).cumsum(axis=0)
    treated = random.random(users) < 0.5
    if primary == "buyers":
        values = random.random(users) < (1 + lift * treated) * 0.8 * (1 - 0.97**views)
    else:
        values = views * (1 + lift * treated)
    test = ABTest(
        number=1,
        control=None,
        treatment=None,
        share=1,
        salt="",
        primary=primary,
        started_at=START,
        days=DAYS,
    )
    for day in range(DAYS):
        totals = {
            (primary, "all", arm): sums(values[day, (views[day] > 0) & members])
            for arm, members in (("control", ~treated), ("treatment", treated))
        }
        measures = Measures(
            START.date(), (START + timedelta(day)).date(), day + 1, False, totals, {}
        )
        report = judge(test, measures, [], START + timedelta(day + 1))
        yield report.verdict, report.metrics[0].p or 1


def winners(
    tests: int, users: int, primary: Primary, lift: float = 0
) -> tuple[float, float, float]:
    """The share of tests with a winner on any day, the same for p < 0.05, and on the last day."""
    random = np.random.default_rng(0)
    readings = [list(verdicts(random, primary, users, lift)) for _ in range(tests)]
    won = np.array([[verdict in ("better", "worse") for verdict, _ in one] for one in readings])
    naive = np.array([[p < 0.05 for _, p in one] for one in readings])
    return won.any(axis=1).mean(), naive.any(axis=1).mean(), won[:, -1].mean()


def planted(random: np.random.Generator, users: int) -> dict[str, np.ndarray]:
    """Users whose clicks, purchases and chance of buying are 5% higher when treated."""
    views = daily_views(random, users).sum(axis=0)
    views = views[views > 0]
    treated = random.random(len(views)) < 0.5
    gain = 1 + 0.05 * treated
    return {
        "variant": treated.astype(int),
        "views": views,
        "clicks": random.binomial(views, gain * 0.9 * random.beta(3, 7, len(views))),
        "purchases": random.poisson(views * gain * random.gamma(1, 0.02, len(views))),
        "buyer": (random.random(len(views)) < gain * 0.8 * (1 - 0.97**views)).astype(int),
    }


def coverage(tests: int, users: int) -> None:
    metrics = {"buyers": ("buyer", None), "ctr": ("clicks", "views"), "cvr": ("purchases", "views")}
    random = np.random.default_rng(1)
    ours, theirs = {name: [] for name in metrics}, {name: [] for name in metrics}
    for _ in range(tests):
        data = planted(random, users)
        for name, (x, y) in metrics.items():
            arms = [data["variant"] == variant for variant in (0, 1)]
            lift = compare(*(sums(data[x][arm], data[y][arm] if y else None) for arm in arms))
            ours[name].append((lift.lift, lift.low, lift.high, lift.p))
            if find_spec("tea_tasting"):
                theirs[name].append(tea_tasting(data, x, y))
    for name in metrics:
        line = f"{name}: a planted 5% lift is inside the interval in {_covered(ours[name]):.1%}"
        if theirs[name]:
            gap = np.abs(np.subtract(ours[name], theirs[name]))
            line += (
                f"; tea-tasting {_covered(theirs[name]):.1%}, largest difference in lift "
                f"{gap[:, 0].max():.0e} and in p {gap[:, 3].max():.0e}, median difference in a "
                f"bound {np.median(gap[:, 1:3]):.0e}"
            )
        print(line)


def tea_tasting(data: dict[str, np.ndarray], x: str, y: str | None) -> tuple[float, ...]:
    import pyarrow as pa
    from tea_tasting import RatioOfMeans

    result = RatioOfMeans(x, y).analyze(pa.table(data), 0, 1, "variant")
    bounds = result.rel_effect_size_ci_lower, result.rel_effect_size_ci_upper
    return result.rel_effect_size, *bounds, result.pvalue


def _covered(rows: list[tuple[float, ...]]) -> float:
    return float(np.mean([low <= 0.05 <= high for _, low, high, _ in rows]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=1000)
    parser.add_argument("--users", type=int, default=20_000)
    options = parser.parse_args()
    print(f"{options.tests:,} simulated tests of {options.users:,} users over {DAYS} days")
    for primary in ("buyers", "views"):
        false, naive, _ = winners(options.tests, options.users, primary)
        print(
            f"A/A on {primary}, read daily: {false:.1%} ever declare a winner "
            f"(p < 0.05 on any day would: {naive:.1%})"
        )
    coverage(options.tests, options.users)

    data = planted(np.random.default_rng(2), options.users)
    lift = detectable_lift(sums(data["buyer"][data["variant"] == 0]), 1) / np.sqrt(2)
    _, _, found = winners(options.tests // 4, options.users, "buyers", lift)
    print(
        f"A lift of {lift:.1%}, said to be detectable four times in five, is found in {found:.0%}"
    )


if __name__ == "__main__":
    main()
