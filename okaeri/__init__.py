"""Okaeri: nightly recommendations from a site's log exports."""

import os
from importlib import import_module
from typing import Any

# Prefect and MLflow read these on import, and child processes inherit them: nothing phones home.
os.environ.update(
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
)

# Imported on first use, so that a command pays only for what it needs.
_EXPORTS = {
    "InputError": "okaeri.errors",
    "OkaeriError": "okaeri.errors",
    "Recommender": "okaeri.serving.recommender",
    "Request": "okaeri.models.core.request",
    "Workspace": "okaeri.workspace",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'okaeri' has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)
