"""What `mlflow.pyfunc.load_model` makes of a version."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from okaeri.clock import wall_clock
from okaeri.models.core.batch import Batch
from okaeri.models.core.catalogue import CatalogueSource
from okaeri.models.core.filling import ScoredItems
from okaeri.models.core.request import requests_from_frame
from okaeri.models.core.state import microseconds
from okaeri.models.recommender import Recommender

CONTEXT = "context.json"


class Context(BaseModel):
    """What a version needs from its workspace. It is stored beside the version's copy."""

    format: int = 1
    blocked: frozenset[str] = frozenset()
    plugins: tuple[str, ...] = ()


@dataclass(frozen=True)
class RegisteredRecommender:
    """A version as an MLflow model."""

    recommender: Recommender

    def predict(self, model_input: Any) -> pd.DataFrame:
        """Return a row for each listed item. Each row of the input is one request."""
        requests = requests_from_frame(pd.DataFrame(model_input))
        now = wall_clock(datetime.now(UTC), self.recommender.state.facts.timezone)

        def listed_now(batch: Batch, rank: Callable[[Batch], ScoredItems]) -> ScoredItems:
            is_timed = [request.timestamp is not None for request in batch.requests]
            present = np.maximum(batch.timestamp, microseconds(now))
            return rank(replace(batch, listed_at=np.where(is_timed, batch.timestamp, present)))

        return self.recommender.recommend(requests, rules=listed_now).table().to_pandas()


def _load_pyfunc(data_path: str) -> RegisteredRecommender:
    file = Path(data_path).with_name(CONTEXT)
    # The first release stored no context.
    context = Context.model_validate_json(file.read_bytes()) if file.exists() else Context()
    for plugin in context.plugins:
        import_module(plugin)
    catalogue = CatalogueSource(blocked=context.blocked)
    return RegisteredRecommender(Recommender.load(Path(data_path), catalogue))
