"""The words and tables that describe a run's scores, in the terminal, Prefect, MLflow and reports.

A verdict always comes from the paired interval of the primary metric. The rates beside it are
hit rates, which need no background to read.
"""

from typing import TYPE_CHECKING, Any

from okaeri.tasks.report.verdicts import SegmentResult, by_segment, search_results, verdict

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
VARIANTS = {
    "with-search": "It also reads what the visitor searched for.",
    "without-search": "It does not read searches.",
    "smoothed": "Its table is smoothed.",
    "raw": "Its table is the plain counts.",
    "convex": "Its table is smoothed into a regular curve.",
}

_VERBS = {
    "better": "beats",
    "worse": "loses to",
    "unclear": "is about level with",
    "too few": "has too few requests to be compared with",
}


def figure(value: float, metric: str, sign: str = "") -> str:
    """Format a metric's value: hits as a count, and the others with four decimals."""
    return f"{value:{sign},.0f}" if metric == "hits_at_5" else f"{value:{sign}.4f}"


def counted(number: float, noun: str) -> str:
    """Format a count with its noun: `1 day`, `1,200 days`."""
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def short(number: float) -> str:
    """Format a count in at most four characters: `950`, `1.2k`, `35M`."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= size * 0.9995:
            return f"{number / size:.{1 if abs(number) < 9.95 * size else 0}f}{suffix}"
    return f"{number:g}"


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
        f"{name} {_VERBS[result.verdict]} bestsellers: {result.rate:.1%} against {_other(result)}."
        for name, evaluation in validation.placements.items()
        if evaluation.against_popular
        for result in by_segment(evaluation, evaluation.against_popular)[:1]
    ]
    fallbacks = validation.fallbacks.values()
    return [*conclusions(validation.evaluation), *placements, *fallbacks, *on_live(validation)]


def title(evaluation: Evaluation) -> str:
    """Say in one sentence whether the default model beats bestsellers, and for whom."""
    if (versus := evaluation.against_popular) is None:
        return f"The lists of {evaluation.against_baseline.first} were tested on past days."
    overall, *segments = by_segment(evaluation, versus)
    wins = " and ".join(one.segment for one in segments if one.verdict == "better")
    losses = " and ".join(one.segment for one in segments if one.verdict == "worse")
    if overall.verdict == "too few":
        return "There were too few requests to compare the lists with bestsellers."
    if overall.verdict == "worse":
        return "The lists lose to bestsellers."
    if wins:
        but = f", but lose for {losses} ones" if losses else ""
        return f"The lists beat bestsellers for {wins} visitors{but}."
    if overall.verdict == "better":
        return "The lists beat bestsellers."
    return "The lists are not clearly better than bestsellers."


def on_bestsellers(evaluation: Evaluation) -> list[str]:
    """Say whether the default model beats bestsellers, and for whom."""
    if (versus := evaluation.against_popular) is None:
        return []
    verbs = _VERBS | {"unclear": "is not clearly different from"}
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
    bestsellers = evaluation.against_popular
    beyond = bestsellers and bestsellers.second != versus.second
    return [
        f"The best baseline is {versus.second}{', not bestsellers' if beyond else ''}. "
        f"The default model {_VERBS[by_segment(evaluation, versus)[0].verdict]} it: "
        f"{with_interval(versus, evaluation.primary_metric)}."
    ]


def on_search(evaluation: Evaluation, gain: Difference) -> list[str]:
    """Say what search does for one model: first for new visitors, then for everyone."""
    verbs = {"better": "helps", "worse": "hurts", "unclear": "makes no clear difference to"}
    return [
        f"For {SEGMENTS[one.segment]}, search {verbs[one.verdict]} {gain.first.model}: "
        f"a hit rate of {one.rate:.1%} against {_other(one)}, "
        f"or {gap_figure(one.interval, evaluation.primary_metric)}."
        for one in search_results(evaluation, gain)
        if one.verdict != "too few"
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
