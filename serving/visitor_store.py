"""The base of the stores whose rows belong to visitors: exposures, logins and recorded lists."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from okaeri.serving.sqlite import Store


def in_batches[Row](rows: Iterable[Row], size: int = 2_000) -> Iterator[list[Row]]:
    """The rows in lists that are small enough for one short transaction."""
    rows = iter(rows)
    while some := list(islice(rows, size)):
        yield some


class VisitorStore(Store):
    """A store of one table, which is read in bulk and erased by visitor."""

    name: str
    columns: tuple[str, ...]
    """The text columns that `table` returns."""
    synchronous = "normal"

    def select(self, query: str, *values: object) -> list[Any]:
        """The first column of the query's rows."""
        if not self.exists():
            return []
        with self.transaction() as connection:
            return [row[0] for row in connection.execute(query, values)]

    def table(self) -> pa.Table:
        return self.stream().read_all()

    def stream(self, where: str = "true", *values: object) -> pa.RecordBatchReader:
        """The rows that meet a condition, read a batch at a time."""
        schema = pa.schema(dict.fromkeys(self.columns, pa.string()))
        query = f"select {', '.join(self.columns)} from {self.name} where {where}"

        def batches() -> Iterator[pa.RecordBatch]:
            if self.exists():
                with self.transaction() as connection:
                    cursor = connection.execute(query, values)
                    while rows := cursor.fetchmany(100_000):
                        yield pa.record_batch(list(zip(*rows, strict=True)), schema)

        return pa.RecordBatchReader.from_batches(schema, batches())

    def erase_visitors(self, ids: list[str]) -> int:
        """Delete and count the rows that hold one of these logins or cookies."""
        erased = 0
        if "anonymous_id" in self.columns and self.exists():
            for some in in_batches(ids):
                marks = ", ".join("?" * len(some))
                with self.transaction(write=True) as connection:
                    query = f"delete from {self.name} where anonymous_id in ({marks})"
                    erased += connection.execute(query, some).rowcount
        return erased + self.erase(self.name, ids)

    def delete(self) -> None:
        """Delete the store with all its rows."""
        self.close()
        for file in self.file.parent.glob(f"{self.file.stem}.*"):
            file.unlink()
