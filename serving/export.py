"""Lists for many requests or for every user, a table at a time, all from one version."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ValidationError

from okaeri.errors import InputError, explain
from okaeri.models.core.ragged import Flags
from okaeri.models.core.request import Request
from okaeri.models.core.variant import ModelVariant
from okaeri.models.recommender import Recommender
from okaeri.serving.exposures import Exposures
from okaeri.serving.service import RecommendationService
from okaeri.tasks.runtime.parallel import parallel_map

ROWS_AT_ONCE = 100_000


class Export:
    def __init__(
        self,
        service: RecommendationService,
        model: str | None,
        variant: str | None,
        record: bool = False,
    ) -> None:
        if record and (model or variant):
            raise InputError("Only the A/B test's own lists can be recorded. Name no model.")
        self._service, self._choice, self._record = service, (model, variant), record
        self.snapshot = service.current()
        self.snapshot.models.choose(model, variant)
        self.test = None if model or variant else service.running_test(self.snapshot)
        self._exposures: list[tuple[str, datetime]] = []

    def of_requests(self, requests: Iterable[Request]) -> Iterator[pa.Table]:
        """At least one table, so that an empty export still has its columns."""
        waiting: list[Request] = []
        rows = 0
        for request in requests:
            if rows >= ROWS_AT_ONCE:
                yield self._answer(waiting)
                waiting, rows = [], 0
            waiting.append(request)
            rows += request.k + len(request.events)
        yield self._answer(waiting)

    def of_everyone(self, k: int) -> Iterator[pa.Table]:
        """Stored users take the fast path, unless they are in the test or have posted events."""
        models, template = self.snapshot.models, parse_request({"user_id": "-", "k": k})
        known = models.user_ids()
        posted = pa.array(self._service.posted_users(self.snapshot), known.type)
        apart = pc.is_in(known, posted).to_numpy(zero_copy_only=False)
        if self.test:
            apart = apart | [self.test.arm(user_id) is not None for user_id in known.to_pylist()]

        if not apart.all():
            model_variant = models.choose(*self._choice)
            batches = models.user_batches(k, model_variant)
            work = partial(_lists_of_users, models, k, model_variant)
            parts = ((users, apart[users.start : users.stop]) for users in batches)
            yield from parallel_map(self._service.workspace, work, parts)
            if not apart.any():
                return
        users = known.filter(apart).to_pylist()
        yield from self.of_requests(template.model_copy(update={"user_id": u}) for u in users)

    def record(self) -> int:
        """If so asked, count those answered as exposed. Call it once their lists are delivered."""
        if self.test and self._exposures:
            Exposures(self._service.workspace, self.test).record_all(self._exposures)
        return len(self._exposures)

    def _answer(self, requests: list[Request]) -> pa.Table:
        served = self._service.answer(self.snapshot, requests, *self._choice)
        if self._record:
            self._exposures += served.exposures
        return served.table()

    def read_requests(self, file: Path, k: int) -> Iterator[Request]:
        """One JSON request a line. Those that name no `k` get this one."""
        try:
            lines = file.open(encoding="utf-8-sig")
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}.") from None
        with lines:
            try:
                for number, line in enumerate(lines, 1):
                    if line.strip():
                        yield self._read_request(line, k, f"{file}, line {number}")
            except UnicodeDecodeError:
                raise InputError(f"{file} is not JSON Lines in UTF-8.") from None

    def _read_request(self, line: str, k: int, place: str) -> Request:
        try:
            request = Request.model_validate_json(line)
            self.snapshot.models.check(request)
        except ValidationError as error:
            raise InputError(f"{place}: {explain(error)}") from None
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        if "k" not in request.model_fields_set:
            request.k = k
        return request


def _lists_of_users(
    models: Recommender, k: int, model_variant: ModelVariant, part: tuple[range, Flags]
) -> pa.Table:
    users, left_out = part
    answers = models.recommend_users(users, k, model_variant)
    return (
        answers.table().filter(~left_out[answers.request_index])
        if left_out.any()
        else answers.table()
    )


def parse_request(given: object, place: str = "Bad request") -> Request:
    try:
        return Request.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error)}") from None
