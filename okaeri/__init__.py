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

if TYPE_CHECKING:
    from okaeri.app.experiments import evaluate as evaluate
    from okaeri.errors import InputError as InputError
    from okaeri.errors import OkaeriError as OkaeriError
    from okaeri.models.core.filling import ScoredItems as ScoredItems
    from okaeri.models.core.model import Model as Model
    from okaeri.models.core.reasons import Reason as Reason
    from okaeri.models.core.request import Request as Request
    from okaeri.models.objectives.base import Objective as Objective
    from okaeri.models.registry import register as register
    from okaeri.models.retrieval.base import Retriever as Retriever
    from okaeri.models.retrieval.links import LinkRetriever as LinkRetriever
    from okaeri.models.retrieval.links import write_links as write_links
    from okaeri.serving.recommender import Recommender as Recommender
    from okaeri.workspace import Workspace as Workspace
else:
    # The same names are imported on first use, so that a command pays only for what it needs.
    _MODULES = {
        "InputError": "okaeri.errors",
        "LinkRetriever": "okaeri.models.retrieval.links",
        "Model": "okaeri.models.core.model",
        "Objective": "okaeri.models.objectives.base",
        "OkaeriError": "okaeri.errors",
        "Reason": "okaeri.models.core.reasons",
        "Recommender": "okaeri.serving.recommender",
        "Request": "okaeri.models.core.request",
        "Retriever": "okaeri.models.retrieval.base",
        "ScoredItems": "okaeri.models.core.filling",
        "Workspace": "okaeri.workspace",
        "evaluate": "okaeri.app.experiments",
        "register": "okaeri.models.registry",
        "write_links": "okaeri.models.retrieval.links",
    }
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'okaeri' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)
