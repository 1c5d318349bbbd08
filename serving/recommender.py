"""The Recommender for Python programs: DataFrames in and out."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from okaeri.models.core.request import (
    DEFAULT_PLACEMENT,
    Request,
    parse_request,
    requests_from_frame,
)
from okaeri.serving.ab_test import Arm
from okaeri.serving.export import Export
from okaeri.serving.service import RecommendationService
from okaeri.serving.shared.following import synchronised
from okaeri.workspace import Workspace


class Recommender:
    """Answers with a workspace's serving version, and follows the workspace as it changes.

    Unless a model or a variant is named, users in a running A/B test get their arm's list.
    With `record`, the lists count in `okaeri results`, and those users count as exposed.
    """

    def __init__(self, workspace: Workspace | Path | str = ".") -> None:
        opened = workspace if isinstance(workspace, Workspace) else Workspace.open(workspace)
        self._service = RecommendationService(synchronised(opened))
        self._service.current()

    @property
    def version(self) -> str:
        return self._synchronised().current().version

    def recommend(
        self,
        requests: pd.DataFrame | Iterable[Request | Mapping[str, Any]],
        model: str | None = None,
        variant: str | None = None,
        record: bool = False,
        columns: Sequence[str] = (),
    ) -> pd.DataFrame:
        """A row for each item listed, with the items' attributes that `columns` names."""
        given = requests_from_frame(requests) if isinstance(requests, pd.DataFrame) else requests
        export = Export(self._synchronised(), model, variant, record, columns)
        checked = [
            export.check(parse_request(one, f"Request {at}"), f"Request {at}")
            for at, one in enumerate(given)
        ]
        return _gathered(export, export.of_requests(checked))

    def recommend_all(
        self,
        k: int = 10,
        model: str | None = None,
        variant: str | None = None,
        record: bool = False,
        placement: str = DEFAULT_PLACEMENT,
        columns: Sequence[str] = (),
    ) -> pd.DataFrame:
        """The same rows for every user that the version knows."""
        export = Export(self._synchronised(), model, variant, record, columns)
        template = export.check(parse_request({"k": k, "placement": placement}), "Bad request")
        return _gathered(export, export.of_everyone(template))

    def arm(self, user_id: str | int, anonymous_id: str | None = None) -> Arm | None:
        """The user's arm in the running A/B test. None if they are outside it, or none runs."""
        snapshot = self._synchronised().current()
        if (test := self._service.running_test(snapshot)) is None:
            return None
        placement = test.placement or DEFAULT_PLACEMENT
        ids = {"user_id": user_id, "anonymous_id": anonymous_id}
        [exposure] = self._service.assign(
            snapshot, test, [parse_request(ids | {"placement": placement})]
        )
        return exposure.arm if exposure else None

    def _synchronised(self) -> RecommendationService:
        synchronised(self._service.workspace)
        return self._service


def _gathered(export: Export, tables: Iterable[pa.Table]) -> pd.DataFrame:
    rows = pa.concat_tables(tables).to_pandas()
    export.record()
    return rows
