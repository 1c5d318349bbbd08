"""Who was shown a test's lists, and since when."""

from collections.abc import Iterable
from contextlib import closing
from datetime import datetime
from itertools import islice

import pyarrow as pa

from okaeri.serving.ab_test import ABTest
from okaeri.serving.sqlite import Store
from okaeri.workspace import Workspace


class Exposures(Store):
    # One row a user, however many answers they get: the file grows with users, not traffic.
    schema = """
        create table exposures (
            user_id text primary key, first_at text not null, answers integer not null
        ) without rowid"""
    synchronous = "normal"

    def __init__(self, workspace: Workspace, test: ABTest, patience: float = 30) -> None:
        super().__init__(test.folder(workspace) / "exposures.sqlite", patience)

    def record(self, exposures: Iterable[tuple[str, datetime]]) -> None:
        with self.transaction(write=True) as connection:
            connection.executemany(
                "insert into exposures values (?, ?, 1) on conflict do update "
                "set first_at = min(first_at, excluded.first_at), answers = answers + 1",
                [(user_id, str(timestamp)) for user_id, timestamp in exposures],
            )

    def record_all(self, exposures: Iterable[tuple[str, datetime]]) -> None:
        """A whole export, a little at a time, so that the service never waits long to write."""
        exposures = iter(exposures)
        with closing(self):
            while some := list(islice(exposures, 2_000)):
                self.record(some)

    def table(self) -> pa.Table:
        """user_id, first_at"""
        schema = pa.schema({"user_id": pa.string(), "first_at": pa.string()})
        batches = []
        if self.exists():
            with self.transaction() as connection:
                cursor = connection.execute("select user_id, first_at from exposures")
                while rows := cursor.fetchmany(100_000):
                    batches.append(pa.record_batch(list(zip(*rows, strict=True)), schema))
        return pa.Table.from_batches(batches, schema)
