"""How a training run ended, and the words and the table that say so wherever it is shown."""

from datetime import date
from pathlib import Path
from typing import Any, Literal

from okaeri.tasks.evaluation.results import Difference, Evaluation, Plan, Record, ValidationResult

METRIC_NAMES = {
    "mrr": "MRR@20",
    "hits_at_5": "hits@5",
    "recall_at_1": "recall@1",
    "recall_at_5": "recall@5",
    "recall_at_20": "recall@20",
    "accuracy": "accuracy",
    "coverage": "coverage",
}


class Check(Record, frozen=True):
    """One thing that the gate looked at."""

    subject: str
    """events, searches, items, scores or baseline"""
    passed: bool
    finding: str


class Outcome(Record, frozen=True):
    as_of: date
    result: Literal["published", "kept back", "refused", "unchanged"]
    version: str | None = None
    reasons: tuple[str, ...] = ()
    """Why it was refused or kept back."""
    checks: tuple[Check, ...] = ()
    plan: Plan | None = None
    validation: ValidationResult | None = None
    """None when the gate refused the logs, so that nothing was trained."""
    report: Path | None = None

    @property
    def published(self) -> bool:
        return self.result == "published"

    def headline(self) -> str:
        return {
            "published": f"Version {self.version} is published.",
            "kept back": f"Version {self.version} was made, but is not served.",
            "refused": f"The run for {self.as_of} was refused, and nothing was published.",
            "unchanged": f"Nothing has changed since version {self.version}.",
        }[self.result]

    def verdict(self) -> str:
        return " ".join([self.headline(), *self.reasons])

    def waived(self) -> list[str]:
        """The failed checks that a first version, or `--force`, let pass."""
        failed = [check for check in self.checks if not check.passed and self.result != "refused"]
        return [f"The gate was waived. {check.finding}" for check in failed]


def figure(value: float, metric: str, sign: str = "") -> str:
    """Hits are a count, and the other metrics are shares."""
    return f"{value:{sign},.0f}" if metric == "hits_at_5" else f"{value:{sign}.4f}"


def with_interval(difference: Difference, metric: str) -> str:
    gap = difference.interval
    value, low, high = (figure(one, metric, "+") for one in (gap.value, gap.low, gap.high))
    return f"{value} {METRIC_NAMES[metric]} (95% interval {low} to {high})"


def other_metrics(evaluation: Evaluation) -> list[str]:
    """The columns after the headline."""
    left_out = (evaluation.primary_metric, "hits_at_5")
    measured = evaluation.scores[0].metrics
    return [name for name in METRIC_NAMES if name in measured and name not in left_out]


def comparison(evaluation: Evaluation) -> tuple[list[str], list[list[str]]]:
    """The header and the rows of the table of models."""
    primary_metric, others = evaluation.primary_metric, other_metrics(evaluation)
    header = ["model", METRIC_NAMES[primary_metric], "95% interval"]
    rows = [
        [
            str(score.model_variant),
            figure(score.primary_metric.value, primary_metric),
            f"{figure(score.primary_metric.low, primary_metric)} to "
            f"{figure(score.primary_metric.high, primary_metric)}",
            *(figure(score.metrics[name], name) for name in others),
        ]
        for score in evaluation.scores
    ]
    return header + [METRIC_NAMES[name] for name in others], rows


def conclusions(evaluation: Evaluation) -> list[str]:
    """The default model against the best baseline, and each model with and without search."""
    metric = evaluation.primary_metric
    versus = evaluation.against_baseline
    against = _pick(versus, "beats", "loses to", "cannot be told apart from")
    sentences = [
        f"The default model, {versus.first}, {against} the best baseline, {versus.second}: "
        f"{with_interval(versus, metric)}."
    ]
    new_visitors = {
        score.model_variant: score.slices.get("history_0") for score in evaluation.scores
    }
    for gain in evaluation.search_gains:
        effect = _pick(gain, "helps", "hurts", "makes no clear difference to")
        difference = with_interval(gain, metric)
        sentence = f"Search {effect} {gain.first.model}: with minus without is {difference}."
        if (searched := new_visitors[gain.first]) and (blind := new_visitors[gain.second]):
            sentence += (
                f" For new visitors, recall@1 is {searched['recall_at_1']:.3f} with it "
                f"and {blind['recall_at_1']:.3f} without."
            )
        sentences.append(sentence)
    return sentences


def metric_records(evaluation: Evaluation) -> list[dict[str, Any]]:
    """The table as `--json` prints it."""
    return [
        {
            **score.model_variant._asdict(),
            **score.metrics,
            "headline": score.primary_metric.model_dump(),
        }
        for score in evaluation.scores
    ]


def _pick(difference: Difference, above: str, below: str, unclear: str) -> str:
    gap = difference.interval
    return above if gap.low > 0 else below if gap.high < 0 else unclear
