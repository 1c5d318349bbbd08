"""How a training run ended, and the words and the table that say so wherever it is shown."""

from datetime import date
from pathlib import Path
from typing import Any, Literal

from okaeri.tasks.gate import Check
from okaeri.tasks.results import Difference, Evaluation, Findings, Plan, Record

METRIC_NAMES = {
    "mrr": "MRR@20",
    "hits_at_5": "hits@5",
    "recall_at_1": "recall@1",
    "recall_at_5": "recall@5",
    "recall_at_20": "recall@20",
    "accuracy": "accuracy",
    "coverage": "coverage",
}


class Outcome(Record, frozen=True):
    as_of: date
    result: Literal["published", "kept back", "refused", "unchanged"]
    version: str | None = None
    reasons: tuple[str, ...] = ()
    """Why it was refused or kept back."""
    checks: tuple[Check, ...] = ()
    plan: Plan | None = None
    findings: Findings | None = None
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


def comparison(evaluation: Evaluation) -> tuple[list[str], list[list[str]]]:
    """The header and the rows of the table of models."""
    others = [
        name
        for name in METRIC_NAMES
        if name != evaluation.headline and name in evaluation.scores[0].metrics
    ]
    header = ["model", METRIC_NAMES[evaluation.headline], "95% interval"]
    rows = [
        [
            str(score.choice),
            f"{score.headline.value:.4f}",
            f"{score.headline.low:.4f} to {score.headline.high:.4f}",
            *(f"{score.metrics[name]:.4f}" for name in others),
        ]
        for score in evaluation.scores
    ]
    return header + [METRIC_NAMES[name] for name in others], rows


def conclusions(evaluation: Evaluation) -> list[str]:
    """The default model against the best baseline, and each model with and without search."""
    metric = METRIC_NAMES[evaluation.headline]
    versus = evaluation.against_baseline
    against = _pick(versus, "beats", "loses to", "cannot be told apart from")
    sentences = [
        f"The default model, {versus.first}, {against} the best baseline, {versus.second}: "
        f"{_figures(versus, metric)}."
    ]
    for gain in evaluation.search_gains:
        effect = _pick(gain, "helps", "hurts", "makes no clear difference to")
        sentences.append(
            f"Search {effect} {gain.first.model}: with minus without is {_figures(gain, metric)}."
        )
    return sentences


def metric_records(evaluation: Evaluation) -> list[dict[str, Any]]:
    """The table as `--json` prints it."""
    return [
        {**score.choice._asdict(), **score.metrics, "headline": score.headline.model_dump()}
        for score in evaluation.scores
    ]


def _pick(difference: Difference, above: str, below: str, unclear: str) -> str:
    gap = difference.interval
    return above if gap.low > 0 else below if gap.high < 0 else unclear


def _figures(difference: Difference, metric: str) -> str:
    gap = difference.interval
    return f"{gap.value:+.4f} {metric} (95% interval {gap.low:+.4f} to {gap.high:+.4f})"
