"""The Recommender for Python programs: DataFrames in and out."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from okaeri.models.core.request import Request, requests_from_frame
from okaeri.serving.ab_test import Arm
from okaeri.serving.export import Export, parse_request
from okaeri.serving.service import RecommendationService
from okaeri.workspace import Workspace


class Recommender:
    """Answers with a workspace's serving version, and follows the workspace as it changes.

    Unless a model or a variant is named, users in a running A/B test get their arm's list.
    With `record`, they count as exposed.
    """

    def __init__(self, workspace: Workspace | Path | str = ".") -> None:
        opened = workspace if isinstance(workspace, Workspace) else Workspace.open(workspace)
        self._service = RecommendationService(opened)
        self._service.current()

    @property
    def version(self) -> str:
        return self._service.current().version

    def recommend(
        self,
        requests: pd.DataFrame | Iterable[Request | Mapping[str, Any]],
        model: str | None = None,
        variant: str | None = None,
        record: bool = False,
    ) -> pd.DataFrame:
        """A row for each item listed: request_id, user_id, rank, item_id, score, reason."""
        if isinstance(requests, pd.DataFrame):
            parsed = requests_from_frame(requests)
        else:
            parsed = [parse_request(one, f"Request {at}") for at, one in enumerate(requests)]
        export = Export(self._service, model, variant, record)
        return _gathered(export, export.of_requests(parsed))

    def recommend_all(
        self,
        k: int = 10,
        model: str | None = None,
        variant: str | None = None,
        record: bool = False,
    ) -> pd.DataFrame:
        """The same, for every user that the version knows."""
        export = Export(self._service, model, variant, record)
        return _gathered(export, export.of_everyone(k))

    def arm(self, user_id: str | int) -> Arm | None:
        """The user's arm in the running A/B test; None if they are outside it, or none runs."""
        test = self._service.running_test(self._service.current())
        cleaned = parse_request({"user_id": user_id}).user_id
        return test.arm(cleaned) if test and cleaned else None


def _gathered(export: Export, tables: Iterable[pa.Table]) -> pd.DataFrame:
    rows = pa.concat_tables(tables).to_pandas()
    export.record()
    return rows
