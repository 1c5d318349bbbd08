"""The words and tables that describe a run's scores, in the terminal, Prefect, MLflow and reports.

A verdict always comes from the paired interval of the primary metric. The rates beside it are
hit rates, which need no background to read.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from okaeri.tasks.evaluation.results import Difference, Evaluation, Interval, ValidationResult

METRIC_NAMES = {
    "mrr": "MRR@20",
    "hits_at_5": "hits@5",
    "recall_at_1": "recall@1",
    "recall_at_5": "recall@5",
    "recall_at_20": "recall@20",
    "hit_rate_at_5": "hit rate@5",
    "accuracy": "accuracy",
    "coverage": "coverage",
}
SEGMENTS = {"all": "all visitors", "new": "new visitors", "returning": "returning visitors"}
MIN_REQUESTS = 30
"""A slice with fewer requests gets no verdict and no point in a chart."""

Verdict = Literal["better", "worse", "unclear", "too few"]


@dataclass(frozen=True)
class SegmentResult:
    """How the first model of a pair did against the second, for one segment of visitors."""

    segment: str
    requests: int
    rate: float
    """The share of requests with a wanted item in the top five."""
    other_rate: float
    interval: Interval

    @property
    def verdict(self) -> Verdict:
        if self.segment != "all" and self.requests < MIN_REQUESTS:
            return "too few"
        return verdict(self.interval)

    @property
    def multiple(self) -> str:
        """`3.1 times`, or nothing when the gain is too small to be called a multiple."""
        ratio = self.rate / self.other_rate if self.other_rate else 0
        if ratio < 1.5 or self.verdict != "better":
            return ""
        return f"{ratio:,.{1 if ratio < 10 else 0}f} times"


def verdict(gap: Interval) -> Verdict:
    """Return on which side of zero a difference's interval lies."""
    return "better" if gap.low > 0 else "worse" if gap.high < 0 else "unclear"


def by_segment(evaluation: Evaluation, difference: Difference) -> list[SegmentResult]:
    """Return a difference for all visitors, and for each segment if there are several."""
    scores = {score.model_variant: score for score in evaluation.scores}
    first, second = scores[difference.first], scores[difference.second]
    rate = "hit_rate_at_5"
    overall = SegmentResult(
        "all", evaluation.requests, first.metrics[rate], second.metrics[rate], difference.interval
    )
    segments = [
        SegmentResult(
            name,
            int(first.slices[name]["requests"]),
            first.slices[name][rate],
            second.slices[name][rate],
            gap,
        )
        for name, gap in difference.segments.items()
    ]
    return [overall, *segments] if len(segments) > 1 else [overall]


def figure(value: float, metric: str, sign: str = "") -> str:
    """Format a metric's value: hits as a count, and the others with four decimals."""
    return f"{value:{sign},.0f}" if metric == "hits_at_5" else f"{value:{sign}.4f}"


def gap_figure(gap: Interval, metric: str) -> str:
    """Format a difference in a metric, with its interval."""
    value, low, high = (figure(one, metric, "+") for one in (gap.value, gap.low, gap.high))
    return f"{value} {METRIC_NAMES[metric]} (95% interval {low} to {high})"


def with_interval(difference: Difference, metric: str) -> str:
    """Format the difference between two models over all visitors."""
    return gap_figure(difference.interval, metric)


def other_metrics(evaluation: Evaluation) -> list[str]:
    """Return the metrics that the table of models shows after the primary one."""
    left_out = (evaluation.primary_metric, "hits_at_5", "hit_rate_at_5")
    measured = evaluation.scores[0].metrics
    return [name for name in METRIC_NAMES if name in measured and name not in left_out]


def comparison(evaluation: Evaluation) -> tuple[list[str], list[list[str]]]:
    """Return the header and the rows of the table of models."""
    metric, others = evaluation.primary_metric, other_metrics(evaluation)
    header = ["model", METRIC_NAMES[metric], "95% interval"]
    rows = [
        [
            str(score.model_variant),
            figure(score.primary_metric.value, metric),
            f"{figure(score.primary_metric.low, metric)} to "
            f"{figure(score.primary_metric.high, metric)}",
            *(figure(score.metrics[name], name) for name in others),
        ]
        for score in evaluation.scores
    ]
    return header + [METRIC_NAMES[name] for name in others], rows


def metric_records(evaluation: Evaluation) -> list[dict[str, Any]]:
    """Return the table of models as `--json` prints it."""
    return [
        {
            **score.model_variant._asdict(),
            **score.metrics,
            "headline": score.primary_metric.model_dump(),
        }
        for score in evaluation.scores
    ]


def conclusions(evaluation: Evaluation) -> list[str]:
    """Say how the default model compares with bestsellers and baselines, and what search adds."""
    searches = [line for gain in evaluation.search_gains for line in on_search(evaluation, gain)]
    return [*on_bestsellers(evaluation), *on_best_baseline(evaluation), *searches]


def findings(validation: ValidationResult) -> list[str]:
    """Say all that a run found: `conclusions`, then the other placements and live events."""
    placements = [
        f"{name}: {line}"
        for name, evaluation in validation.placements.items()
        for line in on_bestsellers(evaluation)[:1]
    ]
    fallbacks = [f"{name}: {sentence}" for name, sentence in validation.fallbacks.items()]
    return [*conclusions(validation.evaluation), *placements, *fallbacks, *on_live(validation)]


def on_bestsellers(evaluation: Evaluation) -> list[str]:
    """Say whether the default model beats bestsellers, and for whom."""
    if (versus := evaluation.against_popular) is None:
        return []
    verbs = {"better": "beats", "worse": "loses to", "unclear": "is not clearly different from"}
    overall, *segments = by_segment(evaluation, versus)
    return [
        f"The default model, {versus.first}, {verbs[overall.verdict]} bestsellers: its top five "
        f"held a wanted item for {overall.rate:.1%} of requests, against {_other(overall)}.",
        *(
            f"For {SEGMENTS[one.segment]}, it {verbs[one.verdict]} bestsellers: "
            f"{one.rate:.1%} against {_other(one)}."
            for one in segments
            if one.verdict != "too few"
        ),
    ]


def on_best_baseline(evaluation: Evaluation) -> list[str]:
    """Say how the default model compares with the strongest baseline."""
    versus = evaluation.against_baseline
    verbs = {"better": "beats", "worse": "loses to", "unclear": "is about level with"}
    bestsellers = evaluation.against_popular
    beyond = bestsellers and bestsellers.second != versus.second
    return [
        f"The best baseline is {versus.second}{', not bestsellers' if beyond else ''}. "
        f"The default model {verbs[verdict(versus.interval)]} it: "
        f"{with_interval(versus, evaluation.primary_metric)}."
    ]


def on_search(evaluation: Evaluation, gain: Difference) -> list[str]:
    """Say what search does for one model: for new visitors first, since it is all they bring."""
    verbs = {"better": "helps", "worse": "hurts", "unclear": "makes no clear difference to"}
    results = {one.segment: one for one in by_segment(evaluation, gain)}
    return [
        f"For {SEGMENTS[one.segment]}, search {verbs[one.verdict]} {gain.first.model}: "
        f"{one.rate:.1%} against {_other(one)}, "
        f"or {gap_figure(one.interval, evaluation.primary_metric)}."
        for one in (results.get("new"), results["all"])
        if one and one.verdict != "too few"
    ]


def on_live(validation: ValidationResult) -> list[str]:
    """Say what a site gains by sending its events during the day."""
    if (gain := validation.live) is None:
        return []
    effects = {
        "better": "makes the lists better",
        "worse": "makes the lists worse",
        "unclear": "makes no clear difference",
    }
    return [
        f"Sending all visitors' events during the day {effects[verdict(gain.interval)]}: "
        f"{with_interval(gain, validation.evaluation.primary_metric)}."
    ]


def _other(result: SegmentResult) -> str:
    often = f" ({result.multiple} as often)" if result.multiple else ""
    return f"{result.other_rate:.1%}{often}"
