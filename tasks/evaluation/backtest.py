"""The dates of a backtest, and its results as series over time."""

from datetime import date, timedelta
from pathlib import Path
from statistics import fmean

from okaeri.errors import InputError
from okaeri.tasks.evaluation.results import Evaluation, Record
from okaeri.tasks.report.summary import METRIC_NAMES, figure

MAX_DATES = 366
DEFAULT_DATES = 7


class Backtest(Record, frozen=True):
    evaluations: dict[date, Evaluation]
    """By as-of date, in order."""
    skipped: dict[date, str]
    """Dates that could not be scored, and why."""
    report: Path | None = None

    @property
    def primary_metric(self) -> str:
        return next(iter(self.evaluations.values())).primary_metric

    def series(self) -> dict[str, dict[date, float]]:
        """The headline metric of each model and variant on each date."""
        series: dict[str, dict[date, float]] = {}
        for day, evaluation in self.evaluations.items():
            for score in evaluation.scores:
                series.setdefault(str(score.model_variant), {})[day] = score.primary_metric.value
        return series

    def table(self) -> tuple[list[str], list[list[str]]]:
        series, metric = self.series(), self.primary_metric
        rows = [
            [str(day), *(figure(one[day], metric) if day in one else "" for one in series.values())]
            for day in self.evaluations
        ]
        means = ["mean", *(figure(fmean(one.values()), metric) for one in series.values())]
        return ["as of", *series], [*rows, means]

    def verdict(self) -> str:
        gaps = [one.against_baseline.interval for one in self.evaluations.values()]
        return (
            f"By {METRIC_NAMES[self.primary_metric]}, the default model beat the best baseline on "
            f"{sum(gap.low > 0 for gap in gaps)} of {len(gaps)} dates, and lost to it on "
            f"{sum(gap.high < 0 for gap in gaps)}."
        )


def dates_between(first: date | None, last: date, every_days: int) -> list[date]:
    if first is None:
        first = last - timedelta((DEFAULT_DATES - 1) * every_days)
    count = (last - first).days // every_days + 1
    if count < 1:
        raise InputError(f"The first date, {first}, is after the last, {last}.")
    if count > MAX_DATES:
        raise InputError(
            f"That range has {count} dates, and a backtest takes up to {MAX_DATES}. "
            "Shorten it, or leave more days between dates."
        )
    return [first + timedelta(number * every_days) for number in range(count)]
