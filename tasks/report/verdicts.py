"""Which of two models did better, for all visitors and for each segment of them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from okaeri.tasks.evaluation.results import Difference, Evaluation, Interval, ValidationResult

LABELS = {
    "better": "better",
    "worse": "worse",
    "unclear": "no clear gap",
    "too few": "too few to tell",
}
MIN_REQUESTS = 50
"""Fewer requests than this give no verdict, and no point in a chart."""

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
        return "too few" if self.requests < MIN_REQUESTS else verdict(self.interval)

    @property
    def multiple(self) -> str:
        """`3.1 times`, or nothing when the gain is too small to be called a multiple."""
        ratio = self.rate / self.other_rate if self.other_rate else 0
        if ratio < 1.5 or self.verdict != "better":
            return ""
        return f"{ratio:,.{1 if ratio < 10 else 0}f} times"

    @property
    def label(self) -> str:
        """The verdict in a few words. A list can be better by its order alone."""
        if self.verdict == "better" and round(self.rate, 3) <= round(self.other_rate, 3):
            return "better ordered"
        return self.multiple.replace(" times", "× as often") or LABELS[self.verdict]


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


def search_results(evaluation: Evaluation, gain: Difference) -> list[SegmentResult]:
    """Return what search gains for new visitors, if there are enough, and then for everyone."""
    overall, *segments = by_segment(evaluation, gain)
    new = [one for one in segments if one.segment == "new" and one.verdict != "too few"]
    return [*new, overall]


def live_change(validation: ValidationResult) -> float | None:
    """Return the gain from the day's events, as a share of the default model's score without."""
    gain, scores = validation.live, validation.evaluation.scores
    without = next(
        (s.primary_metric.value for s in scores if gain and s.model_variant == gain.second), 0
    )
    return gain.interval.value / without if gain and without else None
