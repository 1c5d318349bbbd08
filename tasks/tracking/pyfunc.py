"""What `mlflow.pyfunc.load_model` makes of a version."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from okaeri.clock import wall_clock
from okaeri.models.core.catalogue import CatalogueSource
from okaeri.models.core.recommendations import Recommendations
from okaeri.models.core.request import requests_from_frame
from okaeri.models.recommender import Recommender
from okaeri.serving.rule_tables import parse_placements
from okaeri.serving.rules import Rules, compile_rules, rules_named

CONTEXT = "context.json"


class Context(BaseModel):
    """What a version needs from its workspace. It is stored beside the version's copy."""

    format: int = 1
    blocked: frozenset[str] = frozenset()
    plugins: tuple[str, ...] = ()
    placements: str = ""
    """In the form of `placements.toml`."""


@dataclass(frozen=True)
class RegisteredRecommender:
    """A version as an MLflow model."""

    recommender: Recommender
    placements: dict[str, Rules]

    def predict(self, model_input: Any) -> pd.DataFrame:
        """Return a row for each listed item. Each row of the input is one request."""
        models, requests = self.recommender, requests_from_frame(pd.DataFrame(model_input))
        now = wall_clock(datetime.now(UTC), models.state.facts.timezone)
        groups = defaultdict(list)
        for at, request in enumerate(requests):
            groups[request.placement, None if request.timestamp else now].append(at)
        lists = [
            rules_named(self.placements, name).recommend(
                models, [requests[at] for at in some], models.default, present
            )
            for (name, present), some in groups.items()
        ]
        joined = Recommendations.joined(lists or [models.recommend([])])
        return joined.reordered(np.fromiter(chain(*groups.values()), int)).table().to_pandas()


def _load_pyfunc(data_path: str) -> RegisteredRecommender:
    file = Path(data_path).with_name(CONTEXT)
    # The first release stored no context.
    context = Context.model_validate_json(file.read_bytes()) if file.exists() else Context()
    for plugin in context.plugins:
        import_module(plugin)
    models = Recommender.load(Path(data_path), CatalogueSource(blocked=context.blocked))
    tables = parse_placements(context.placements.encode())
    rules = compile_rules(tables, models.catalogue, models.state.facts.timezone)
    return RegisteredRecommender(models, rules)
