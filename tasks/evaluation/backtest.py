"""The dates of a backtest, and its results as series over time."""

from datetime import date, timedelta
from pathlib import Path
from statistics import fmean

from pydantic import Field

from okaeri.errors import InputError
from okaeri.tasks.evaluation.results import Evaluation, Record
from okaeri.tasks.report.summary import METRIC_NAMES, counted, figure
from okaeri.tasks.report.verdicts import MIN_REQUESTS, SegmentResult, by_segment

MAX_DATES = 366
DEFAULT_DATES = 7


class Backtest(Record, frozen=True):
    """The scores of a run for each of several as-of dates."""

    evaluations: dict[date, Evaluation]
    """By as-of date, in order."""
    skipped: dict[date, str]
    """Dates that could not be scored, and why."""
    scored_from: dict[date, date] = Field(default_factory=dict)
    """For each as-of date, the first of the days on which it was scored."""
    report: Path | None = None

    @property
    def primary_metric(self) -> str:
        return next(iter(self.evaluations.values())).primary_metric

    def series(self) -> dict[str, dict[date, float]]:
        """Return the primary metric of each model and variant on each date."""
        series: dict[str, dict[date, float]] = {}
        for day, evaluation in self.evaluations.items():
            for score in evaluation.scores:
                series.setdefault(str(score.model_variant), {})[day] = score.primary_metric.value
        return series

    def table(self) -> tuple[list[str], list[list[str]]]:
        """Return the header and the rows of the table of dates, with a last row of means."""
        series, metric = self.series(), self.primary_metric
        rows = [
            [
                str(day),
                f"{evaluation.requests:,}",
                *(figure(one[day], metric) if day in one else "" for one in series.values()),
            ]
            for day, evaluation in self.evaluations.items()
        ]
        means = ["mean", "", *(figure(fmean(one.values()), metric) for one in series.values())]
        return ["as of", "requests", *series], [*rows, means]

    def verdict(self) -> str:
        """Say how the default model did, and what limits that finding."""
        return " ".join([*self.standing(), *self.limits()])

    def standing(self) -> list[str]:
        """Say on how many dates the default model was ahead of bestsellers and the baselines."""
        evaluations = list(self.evaluations.values())
        best = [by_segment(one, one.against_baseline)[0] for one in evaluations]
        popular = [
            by_segment(one, one.against_popular)[0] for one in evaluations if one.against_popular
        ]
        opening = f"By {METRIC_NAMES[self.primary_metric]}, the default model was"
        if popular in ([], best):
            return [f"{opening} {_tally('the best baseline', best)}."]
        return [
            f"{opening} {_tally('bestsellers', popular)}.",
            f"It was {_tally('the best baseline', best)}.",
        ]

    def limits(self) -> list[str]:
        """Say whether the dates share their scored days, and which have few requests."""
        sentences = []
        scored = [
            first + timedelta(number)
            for day, first in self.scored_from.items()
            for number in range((day - first).days)
        ]
        if (distinct := len(set(scored))) < len(scored):
            sentences.append(
                f"The dates are not independent, because they share scored days. Together they "
                f"score {distinct} different days, each {len(scored) / distinct:.1f} "
                "times on average."
            )
        few = [
            f"{day} ({evaluation.requests})"
            for day, evaluation in self.evaluations.items()
            if evaluation.requests < MIN_REQUESTS
        ]
        if few:
            sentences.append(f"Too few requests for a reliable score: {', '.join(few)}.")
        return sentences


def _tally(rival: str, results: list[SegmentResult]) -> str:
    """Count the dates on each side, and those of them that have a clear verdict."""
    ahead = [one.verdict for one in results if one.interval.value > 0]
    behind = [one.verdict for one in results if one.interval.value < 0]
    words = f"ahead of {rival} on {len(ahead)} of {counted(len(results), 'date')}"
    if ahead:
        words += f" (clearly on {ahead.count('better')})"
    if behind:
        words += f", and behind on {len(behind)} (clearly on {behind.count('worse')})"
    return words


def dates_between(first: date | None, last: date, every_days: int) -> list[date]:
    """Return the as-of dates from `first` to `last`, or the last seven if there is no first."""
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
