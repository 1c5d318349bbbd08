"""What `mlflow.pyfunc.load_model` makes of a version."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from okaeri.models.core.request import requests_from_frame
from okaeri.models.recommender import Recommender


@dataclass(frozen=True)
class RegisteredRecommender:
    recommender: Recommender

    def predict(self, requests: Any) -> pd.DataFrame:
        """One request a row in; request_id, user_id, rank, item_id, score and reason out."""
        answers = self.recommender.recommend(requests_from_frame(pd.DataFrame(requests)))
        return answers.table().to_pandas()


def _load_pyfunc(data_path: str) -> RegisteredRecommender:
    return RegisteredRecommender(Recommender.load(Path(data_path)))
