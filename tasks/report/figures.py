"""The charts and heat maps of the run report and the backtest, made from their records."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from okaeri.models.core.variant import WITH_SEARCH, WITHOUT_SEARCH
from okaeri.tasks.report.charts import Line, LineChart, Values
from okaeri.tasks.report.summary import METRIC_NAMES
from okaeri.tasks.report.verdicts import MIN_REQUESTS

if TYPE_CHECKING:
    from okaeri.tasks.evaluation.backtest import Backtest
    from okaeri.tasks.evaluation.results import Curve, Evaluation, Score

HISTORY_BANDS = {
    "0": range(1),
    "1": range(1, 2),
    "2–3": range(2, 4),
    "4–6": range(4, 7),
    "7–9": range(7, 10),
    "10+": range(10, 11),
}


def featured(evaluation: Evaluation) -> list[Score]:
    """Return the scores of the default model, each search pair, and the baselines that matter."""
    pairs = [evaluation.against_baseline, evaluation.against_popular]
    names = [
        evaluation.against_baseline.first,
        *(name for gain in evaluation.search_gains for name in (gain.first, gain.second)),
        *(pair.second for pair in pairs if pair),
    ]
    scores = {score.model_variant: score for score in evaluation.scores}
    return [scores[name] for name in dict.fromkeys(names)]


def history_bands(score: Score) -> dict[str, dict[str, float]]:
    """Return the metrics by band of history length, without the bands that have few requests."""
    bands = {}
    for label, lengths in HISTORY_BANDS.items():
        slices = [one for length in lengths if (one := score.slices.get(f"history_{length}"))]
        requests = sum(one["requests"] for one in slices)
        if requests >= MIN_REQUESTS:
            bands[label] = {
                metric: sum(one[metric] * one["requests"] for one in slices) / requests
                for metric in slices[0]
            } | {"requests": requests}
    return bands


def by_history(evaluation: Evaluation, metric: str) -> LineChart:
    """Return the chart of a metric against the number of earlier views."""
    bands = {str(score.model_variant): history_bands(score) for score in featured(evaluation)}
    values = {name: [band[metric] for band in one.values()] for name, one in bands.items()}
    labels = list(next(iter(bands.values())))
    return LineChart(METRIC_NAMES[metric], labels, _lines(values), "{:.0%}")


def losses(curves: Sequence[Curve]) -> list[LineChart]:
    """Return a chart for the networks' losses, and one for the query encoder's."""
    groups: dict[str, dict[str, Values]] = {}
    for curve in curves:
        name = curve.name.removeprefix("encoder_").replace("_", " ")
        if curve.name.startswith("encoder_"):
            groups.setdefault("Query encoder", {})[name] = curve.values
        else:
            groups.setdefault("Networks", {})[f"{curve.model_variant}, {name}"] = curve.values
    return [
        LineChart(title, [str(n + 1) for n in range(epochs)], _lines(values), include=())
        for title, values in groups.items()
        if (epochs := max(map(len, values.values())))
    ]


def scores_over_time(backtest: Backtest) -> LineChart:
    """Return the chart of the featured models' primary metric on each date."""
    series, days = backtest.series(), list(backtest.evaluations)
    names = [str(one.model_variant) for day in days for one in featured(backtest.evaluations[day])]
    values = {name: [series[name].get(day) for day in days] for name in names}
    labels = [f"{day:%m-%d}" for day in days]
    return LineChart(METRIC_NAMES[backtest.primary_metric], labels, _lines(values))


def lead_over_time(backtest: Backtest) -> LineChart:
    """Return the chart of the default model minus the best baseline, with its interval."""
    gaps = [one.against_baseline.interval for one in backtest.evaluations.values()]
    low, high = [gap.low for gap in gaps], [gap.high for gap in gaps]
    name = "default model minus best baseline, with its 95% interval"
    return LineChart(
        "Lead over the best baseline",
        [f"{day:%m-%d}" for day in backtest.evaluations],
        [Line(name, [gap.value for gap in gaps], band=(low, high))],
        include=[0, *low, *high],
    )


def cell_labels(edges: Sequence[int]) -> list[str]:
    """Return the label of each cell on one axis of the revisit table."""
    spans = pairwise(edges)
    inner = [str(start) if end == start + 1 else f"{start}–{end - 1}" for start, end in spans]
    return [*inner, f"{edges[-1]}+"]


def shade(value: float, top: float) -> float:
    """Return a cell's darkness from 0 to 1. The square root keeps the many small values apart."""
    return math.sqrt(min(1, max(0, value) / top)) if top > 0 else 0


def _lines(values: Mapping[str, Values]) -> list[Line]:
    """Return lines in which a model without search is the dashed twin of the one with it."""
    twins = {name: name.replace(WITHOUT_SEARCH, WITH_SEARCH) for name in values}
    colours = list(dict.fromkeys(twins.values()))
    return [
        Line(name, series, colours.index(twins[name]), dashed=twins[name] != name)
        for name, series in values.items()
    ]
