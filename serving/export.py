"""Lists for many requests or for every user, a table at a time, all from one version."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from okaeri.errors import InputError
from okaeri.models.core.catalogue import ItemCatalogue
from okaeri.models.core.ragged import Flags
from okaeri.models.core.recommendations import Recommendations
from okaeri.models.core.request import Request
from okaeri.models.core.state import microseconds
from okaeri.serving.answers import with_list_columns
from okaeri.serving.event_store import EventStore
from okaeri.serving.participants import Exposure, Participants
from okaeri.serving.recorded_lists import RecordedLists, ServedList, new_recommendation_id
from okaeri.serving.service import RecommendationService
from okaeri.serving.shared.replica import share_exposures
from okaeri.serving.visitors import as_datetime, unexported_from
from okaeri.tasks.runtime.parallel import local_threads, parallel_map, thread_map

ROWS_AT_ONCE = 100_000


class Export:
    """One run of `okaeri recommend`, or one call of the Python `Recommender`."""

    def __init__(
        self,
        service: RecommendationService,
        model: str | None,
        variant: str | None,
        record: bool = False,
        columns: Sequence[str] = (),
    ) -> None:
        self._service, self._choice, self._record = service, (model, variant), record
        self.snapshot = service.current()
        self._model_variant = self.snapshot.models.choose(model, variant)
        self.test = service.running_test(self.snapshot)
        if model or variant:
            if record and self.test:
                raise InputError(
                    "During an A/B test, only its own lists can be recorded. Name no model."
                )
            self.test = None
        self._columns = _item_columns(self.snapshot.models.catalogue, columns)
        self._lists: list[Iterable[ServedList]] = []
        self._exposures: list[Exposure] = []

    def check(self, request: Request, place: str) -> Request:
        """The request as it will be answered. An error begins with `place`."""
        try:
            return self._service.check(self.snapshot, request)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None

    def of_requests(self, requests: Iterable[Request]) -> Iterator[pa.Table]:
        """The lists for checked requests. There is always a table, so that columns are known."""
        waiting: list[Request] = []
        rows = 0
        for request in requests:
            if rows >= ROWS_AT_ONCE:
                yield self._answer(waiting)
                waiting, rows = [], 0
            waiting.append(request)
            rows += request.k + len(request.events)
        yield self._answer(waiting)

    def of_everyone(self, template: Request) -> Iterator[pa.Table]:
        """The lists that this checked request gives with the id of each user of the version."""
        known = self.snapshot.models.user_ids()
        apart = self._need_requests(template, known)
        if not apart.all():
            yield from self._of_stored_users(template, apart)
            if not apart.any():
                return
        users = known.filter(apart).to_pylist()
        yield from self.of_requests(template.model_copy(update={"user_id": u}) for u in users)

    def record(self) -> int:
        """If so asked, record the lists, and return how many were exposures in the A/B test.

        Call it once the lists are delivered.
        """
        workspace = self._service.workspace
        if self.test and self._exposures:
            with closing(Participants(workspace, self.test)) as participants:
                participants.record(self._exposures)
            share_exposures(workspace, self.test, self._exposures)
        with closing(RecordedLists(workspace)) as recorded:
            recorded.add(chain.from_iterable(self._lists))
        return len(self._exposures)

    def _need_requests(self, template: Request, users: pa.Array) -> Flags:
        """Which users cannot take the fast path, which knows only what the version stores."""
        if template.item_id or (self.test and self.test.covers(template.placement)):
            return np.ones(len(users), bool)
        since = as_datetime(min(unexported_from(self.snapshot.models.state)))
        with closing(EventStore(self._service.workspace)) as store:
            posted = store.user_ids(since)
        person = self.snapshot.models.state.person
        posted = pa.array([*posted, *map(person, posted)], users.type)
        return pc.is_in(users, posted).to_numpy(zero_copy_only=False)

    def _of_stored_users(self, template: Request, left_out: Flags) -> Iterator[pa.Table]:
        workspace, models = self._service.workspace, self.snapshot.models
        rules, now = self.snapshot.rules(template.placement), workspace.now()
        _, live = self._service.complete(self.snapshot, [])
        work: Callable[[range], Recommendations] = partial(
            models.recommend_users,
            k=template.k,
            chosen=self._model_variant,
            placement=rules.kind,
            rules=partial(rules.apply, present=microseconds(now)),
            live=live,
            timestamp=microseconds(now) if live else 0,
        )
        depth = int(rules.depth(np.array(template.k)))
        batches = models.user_batches(depth, self._model_variant, rules.kind)
        # Live counts stay on this machine.
        mapped = (
            partial(thread_map, local_threads(workspace))
            if live
            else partial(parallel_map, workspace)
        )
        for users, answers in zip(batches, mapped(work, batches), strict=True):
            wanted = ~left_out[users.start : users.stop]
            ids = [new_recommendation_id() for _ in users] if self._record else None
            placements = [template.placement] * len(users)
            rows = with_list_columns(answers.table(), answers.request_index, placements, ids)
            if ids:
                self._lists.append(self._records(answers, ids, wanted, template.placement, now))
            yield self._with_columns(
                rows if wanted.all() else rows.filter(wanted[answers.request_index])
            )

    def _records(
        self, answers: Recommendations, ids: list[str], wanted: Flags, placement: str, now: datetime
    ) -> Iterator[ServedList]:
        """It is lazy, so that a long export waits in memory as arrays."""
        users, version = answers.user_ids.to_pylist(), self.snapshot.version
        for at, items in enumerate(answers.lists()):
            if wanted[at]:
                item_ids = [item["item_id"] for item in items]
                yield ServedList(ids[at], now, users[at], None, placement, None, version, item_ids)

    def _answer(self, requests: list[Request]) -> pa.Table:
        served = self._service.answer(self.snapshot, requests, *self._choice)
        if self._record:
            self._lists.append(list(served.records()))
            self._exposures += filter(None, served.exposures)
        return self._with_columns(served.table(self._record))

    def _with_columns(self, rows: pa.Table) -> pa.Table:
        if self._columns:
            item = pc.index_in(rows["item_id"], self.snapshot.models.catalogue.ids)
            for name, cells in self._columns.items():
                own_name = f"item_{name}" if name in rows.column_names else name
                rows = rows.append_column(own_name, cells.take(item))
        return rows


def _item_columns(catalogue: ItemCatalogue, names: Sequence[str]) -> dict[str, pa.ChunkedArray]:
    """Each named attribute as text, with a `|` between several values."""
    columns = {}
    for name in names:
        if name not in catalogue.attributes:
            raise InputError(
                f"columns: the items have no attribute {name!r}; "
                f"they have {', '.join(catalogue.attributes)}."
            )
        cells = catalogue.items[name]
        if pa.types.is_nested(cells.type):
            cells = pc.binary_join(cells.cast(pa.list_(pa.string())), "|")
        columns[name] = cells
    return columns
