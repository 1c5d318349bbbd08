"""What a training run is asked to do, and what came of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, Literal, Self

from okaeri.tasks.evaluation.results import Plan, Record, ValidationResult


@dataclass(frozen=True)
class TrainParameters:
    """What a training run is asked to do."""

    as_of: date | None = None
    """Learn from the days before this one. Today, or None, means up to the newest whole day."""
    models: tuple[str, ...] = ()
    """All if empty."""
    force: bool = False
    publish: bool = True
    """False for an experiment, which is scored and logged, and changes nothing else."""
    scheduled: bool = False
    """Whether `as_of` counts as today, although the run may begin on a later day."""
    erasing: bool = False
    """Whether the serving version must be replaced, even by one for an earlier date."""
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """The settings that an experiment has changed, to be logged with it."""

    @property
    def purpose(self) -> Literal["training", "experiment"]:
        return "training" if self.publish else "experiment"

    @property
    def title(self) -> str:
        """The run's name in Prefect, less its date."""
        return "daily" if self.scheduled else "train" if self.publish else "experiment"


class Check(Record, frozen=True):
    """One thing that the gate looked at."""

    subject: str
    """events, searches, items, scores, baseline, or a kind of list"""
    passed: bool
    finding: str
    blocking: bool = True
    """Whether failing it stops a run. The other failures are reported as problems."""


class Outcome(Record, frozen=True):
    """A training run so far. Each step adds to it, and one of them decides its result."""

    as_of: date
    result: Literal["running", "published", "kept back", "refused", "unchanged", "experiment"]
    version: str | None = None
    reasons: tuple[str, ...] = ()
    """Why it was refused or kept back."""
    checks: tuple[Check, ...] = ()
    plan: Plan | None = None
    validation: ValidationResult | None = None
    """None when the gate refused the logs, so that nothing was trained."""
    report: Path | None = None

    @property
    def running(self) -> bool:
        return self.result == "running"

    @property
    def published(self) -> bool:
        return self.result == "published"

    @property
    def new_version(self) -> str | None:
        """The version that this run made."""
        return None if self.result == "unchanged" else self.version

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    def headline(self) -> str:
        return {
            "running": f"The run for {self.as_of} has not ended.",
            "published": f"Version {self.version} is published.",
            "kept back": f"Version {self.version} was made, but is not served.",
            "refused": f"The run for {self.as_of} was refused, and nothing was published.",
            "unchanged": f"Nothing has changed since version {self.version}.",
            "experiment": f"The experiment for {self.as_of} is scored. Nothing was published.",
        }[self.result]

    def verdict(self) -> str:
        return " ".join([self.headline(), *self.reasons, *self.warnings()])

    def warnings(self) -> list[str]:
        """The faults that do not stop a run, such as a stale log."""
        return [check.finding for check in self.checks if not (check.passed or check.blocking)]

    def waived(self) -> list[str]:
        """The failed checks that a first version, an experiment or `--force` let pass."""
        failed = [check for check in self.checks if check.blocking and not check.passed]
        if self.result == "refused":
            return []
        return [f"The gate was waived. {check.finding}" for check in failed]
