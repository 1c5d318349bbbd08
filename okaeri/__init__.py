"""Okaeri: nightly recommendations from a site's log exports."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# Prefect and MLflow read these on import, and child processes inherit them: nothing phones home.
os.environ.update(
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
)

__all__ = ["InputError", "OkaeriError", "Recommender", "Request", "Workspace", "evaluate"]

if TYPE_CHECKING:
    from okaeri.app.experiments import evaluate
    from okaeri.errors import InputError, OkaeriError
    from okaeri.models.core.request import Request
    from okaeri.serving.recommender import Recommender
    from okaeri.workspace import Workspace
else:
    # The same names are imported on first use, so that a command pays only for what it needs.
    _MODULES = {
        "InputError": "okaeri.errors",
        "OkaeriError": "okaeri.errors",
        "Recommender": "okaeri.serving.recommender",
        "Request": "okaeri.models.core.request",
        "Workspace": "okaeri.workspace",
        "evaluate": "okaeri.app.experiments",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'okaeri' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)
