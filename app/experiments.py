"""Experiments from Python."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from okaeri.errors import OkaeriError
from okaeri.flows.train import run_training
from okaeri.tasks.release.outcome import TrainParameters
from okaeri.workspace import Workspace


def evaluate(
    workspace: Workspace | Path | str,
    models: Sequence[str] | str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Score models on the newest logs, and return a row of metrics for each model and variant.

    It is `okaeri train --no-publish`: it writes a report and logs a run to MLflow, and it changes
    nothing that serves.

    Args:
        workspace: A workspace, or its folder.
        models: The models to train, such as `["revisit"]`. All if None. Baselines are added.
        settings: Settings for this run alone, such as `{"neural.max_epochs": 5}`.
    """
    opened = workspace if isinstance(workspace, Workspace) else Workspace.open(workspace)
    names = models.replace(",", " ").split() if isinstance(models, str) else models or ()
    parameters = TrainParameters(models=tuple(names), publish=False, overrides=settings or {})
    outcome = run_training(opened.with_overrides(parameters.overrides), parameters)
    if outcome.validation is None:
        raise OkaeriError(outcome.verdict())
    scores = outcome.validation.evaluation.scores
    return pd.DataFrame([score.model_variant._asdict() | score.metrics for score in scores])
